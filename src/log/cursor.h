/* log/cursor.h: walks the batches of a segment file, and trusts nothing in them that it has not
 * checked. It needs no lock, since what it reads is never written again, though it may be cut. */
#pragma once

#include "log/segment.h"

struct cursor {
    int fd;
    int64_t base_offset;
    int64_t end_offset; /* Or -1 if it is not known, and then gaps are believed. */
    int32_t size_bytes; /* It reads no further. */
    bool allows_gaps;
    /* Of batches before this position only the header is read. The rest are read whole, and their
     * CRCs checked. */
    int32_t checked_until;
    struct place next;           /* Where the next batch is; after a failure, the bad one. */
    int64_t indexed_last_offset; /* What the index says of the next batch, or -1. */
    int read_count;

    const uint8_t *window;
    int32_t window_position, window_size;
    struct buffer large;
    uint8_t small[8 * 1024]; /* Holds the headers between two index entries. */
};

/* Starts at the first batch, reading batches whole. */
void cursor_open(struct cursor *cursor, int fd, const struct segment_summary *summary);
void cursor_close(struct cursor *cursor);
void cursor_seek(struct cursor *cursor, struct place place);
void cursor_seek_entry(struct cursor *cursor, struct index_entry entry);

static inline bool cursor_is_done(const struct cursor *cursor) {
    return cursor->next.position >= cursor->size_bytes;
}

/* The batch's bytes last until the cursor is next used. Fails with CORRUPT_MESSAGE for damage, and
 * with KAFKA_STORAGE_ERROR if the file cannot be read. */
MUST_USE bool cursor_next(struct cursor *cursor, struct batch *batch, struct err *err);
/* Any bytes below the cursor's size, for as long; NULL on failure. */
MUST_USE const uint8_t *cursor_view(struct cursor *cursor, int32_t position, int32_t size,
                                    struct err *err);
/* The CRC of any range, read in pieces. */
MUST_USE bool cursor_extend_crc(struct cursor *cursor, struct span span, uint32_t *crc,
                                struct err *err);

/* Adds to a failure of cursor_next() the file, the position and, for damage, what the operator can
 * do. Returns false. */
bool cursor_blame(const struct cursor *cursor, const char *folder, struct err *err);
