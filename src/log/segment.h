/* log/segment.h: one N.log file, and what is known about it. The file is batches back to back,
 * exactly as they are fetched, with no header and no padding. Their offsets rise from N, leave gaps
 * only where compaction made them, and are less than 2^31 above N.
 *
 * Threads: hold the partition's mutex. A job keeps a reference so that it can look again later. */
#pragma once

#include "log/aborts.h"
#include "log/descriptor.h"
#include "log/index.h"
#include "protocol/batch.h"

#define NO_DELETE_HORIZON INT64_MAX

/* A new segment starts where the last one ends, even before a gap that a follower copies, so that
 * recovery can tell if the last one lost its tail. Only a gap of this size lies between segments,
 * and then an empty one comes before it. */
enum { LEAP_OFFSETS = 1 << 30 };

/* What reading every batch would tell, which the checkpoint stores so that nobody has to. */
struct segment_summary {
    int64_t base_offset;
    int64_t end_offset; /* After the last batch. */
    int32_t size_bytes;
    int32_t indexed_position;  /* Of the last entry in the offset index. */
    int64_t indexed_timestamp; /* Of the last entry in the time index. */
    int64_t first_timestamp;   /* The first batch's max timestamp. */
    int64_t max_timestamp, max_timestamp_offset;
    int64_t delete_horizon_ms;    /* The earliest. */
    int64_t first_aborted_offset; /* No entry of its N.txnindex starts below it; or INT64_MAX. */
    bool has_gaps, has_transactions;
};

/* A boundary between batches: all before it are below `offset`, and none after it is. */
struct place {
    int64_t offset;
    int32_t position;
};

struct span {
    int32_t start, end;
};

struct segment {
    struct shared shared;
    struct segment_summary summary;
    struct index indexes[INDEX_KINDS];
    int64_t modified_ms;
    int32_t synced_bytes;
    bool has_file;   /* A new log's first segment has none until it is appended to. */
    bool is_removed; /* From its log. */
    bool was_used;   /* Since segment_age() last ran. */

    /* Kept between uses. It is in the budget, unless `budget` is null: then the file is between two
     * names, and this is the only way to it. */
    struct descriptor *descriptor;
    struct descriptor_budget *budget;

    /* Taken to be in the page cache: from `tail` on, which was written lately, and the window that
     * a cold read brought in. The offset index is in memory for both. */
    struct place tail, next_tail, window_start, window_end;
    struct place resume; /* Where the last range that was read ended. */
    /* Batches that this process has lately written, or checked the CRCs of. */
    struct span checked[4];
};

/* An empty segment with no file. Release it with shared_unref(). */
NEVER_NULL struct segment *segment_new(int64_t base_offset, int64_t wall_ms);

static inline struct place segment_end(const struct segment *segment) {
    return (struct place){segment->summary.end_offset, segment->summary.size_bytes};
}

/* Takes account of a batch that is now at the end of the file. */
void segment_add_batch(struct segment *segment, const struct batch *batch,
                       int32_t index_interval_bytes);
void segment_add_abort(struct segment *segment, const struct aborted_transaction *aborted);
/* Before its aborts are added again. */
void segment_forget_aborts(struct segment *segment);
/* No more batches will come, so the time index gets its last entry. */
void segment_seal(struct segment *segment);
/* A segment for the same file that ends earlier, given all of the old one's indexes in memory. Its
 * largest timestamp is the indexed one, unless the old one's is before the end. */
NEVER_NULL struct segment *segment_new_front(const struct segment *whole, int64_t end_offset);
/* The time that retention and compaction lag go by. */
int64_t segment_age_timestamp(const struct segment *segment);

/* The open file, which is created if there is none, as a reference for the caller. */
MUST_USE struct descriptor *segment_open(struct segment *segment, const char *folder,
                                         struct descriptor_budget *budget, struct err *err);
void segment_release_descriptor(struct segment *segment);
/* Takes it out of use, and drops the log's reference. */
void segment_remove(struct segment *segment);

/* Nothing that the segment holds so far counts as being in the page cache. */
void segment_cool(struct segment *segment);
/* Called at intervals. Lets go of what was not used during the last one. */
void segment_age(struct segment *segment);

void segment_mark_checked(struct segment *segment, struct span span);
/* Where the checked run that includes `position` ends; the position itself if there is none. */
int32_t segment_checked_until(const struct segment *segment, int32_t position);
