#include "log/cursor.h"

#include "log/checkpoint.h"
#include "protocol/crc.h"

#include <inttypes.h>

enum {
    MAX_READ_AHEAD_BYTES = 256 * 1024,
    /* A length above this could be damage, and gets no buffer until its CRC has been checked. */
    MAX_BELIEVED_BYTES = 4 * 1024 * 1024,
};

void cursor_open(struct cursor *cursor, int fd, const struct segment_summary *summary) {
    memset(cursor, 0, offsetof(struct cursor, small));
    cursor->fd = fd;
    cursor->base_offset = summary->base_offset;
    cursor->end_offset = summary->end_offset;
    cursor->size_bytes = summary->size_bytes;
    cursor->allows_gaps = summary->has_gaps;
    cursor_seek(cursor, (struct place){summary->base_offset, 0});
}

void cursor_close(struct cursor *cursor) { buffer_free(&cursor->large); }

void cursor_seek(struct cursor *cursor, struct place place) {
    cursor->next = place;
    cursor->indexed_last_offset = -1;
}

void cursor_seek_entry(struct cursor *cursor, struct index_entry entry) {
    cursor->next = (struct place){cursor->base_offset, (int32_t)entry.value};
    cursor->indexed_last_offset = cursor->base_offset + entry.relative_offset;
}

/* Reads start small, so that a short walk is cheap, and grow while whole batches are wanted. After
 * a very large batch the next may be as large, and reading ahead would only read it twice. */
const uint8_t *cursor_view(struct cursor *cursor, int32_t position, int32_t size, struct err *err) {
    ASSERT(position >= 0 && size > 0 && size <= cursor->size_bytes - position);
    int32_t skipped = position - cursor->window_position;
    if (skipped >= 0 && size <= cursor->window_size - skipped)
        return cursor->window + skipped;
    int32_t wanted = sizeof(cursor->small);
    if (position >= cursor->checked_until && cursor->window_size <= MAX_READ_AHEAD_BYTES)
        wanted = MAX(wanted, MIN(cursor->window_size * 4, MAX_READ_AHEAD_BYTES));
    wanted = MIN(MAX(wanted, size), cursor->size_bytes - position);
    uint8_t *window = (size_t)wanted <= sizeof(cursor->small)
                          ? cursor->small
                          : buffer_reserve(&cursor->large, (size_t)wanted);
    cursor->window_size = 0;
    cursor->read_count++;
    if (!file_read_at(cursor->fd, position, window, (size_t)wanted, err))
        return NULL;
    cursor->window = window;
    cursor->window_position = position;
    cursor->window_size = wanted;
    return window;
}

bool cursor_extend_crc(struct cursor *cursor, struct span span, uint32_t *crc, struct err *err) {
    while (span.start < span.end) {
        int32_t size = MIN(span.end - span.start, MAX_READ_AHEAD_BYTES);
        const uint8_t *data = cursor_view(cursor, span.start, size, err);
        if (!data)
            return false;
        *crc = crc32c_extend(*crc, data, (size_t)size);
        span.start += size;
    }
    return true;
}

static bool fail_misplaced(const struct batch *batch, struct err *err) {
    return fail(err, CORRUPT_MESSAGE,
                "a batch of offsets %" PRId64 " to %" PRId64 " does not belong there",
                batch->base_offset, batch_last_offset(batch));
}

/* The CRC does not cover the base offset, so only its neighbours and the index vouch for it. */
static bool check_offsets(const struct cursor *cursor, const struct batch *batch, struct err *err) {
    int64_t last_offset = batch_last_offset(batch);
    bool is_in_order = batch->base_offset == cursor->next.offset ||
                       (cursor->allows_gaps && batch->base_offset > cursor->next.offset);
    if (cursor->indexed_last_offset >= 0)
        is_in_order = last_offset == cursor->indexed_last_offset;
    if (!is_in_order || batch->last_offset_delta < 0 ||
        last_offset - cursor->base_offset > INT32_MAX)
        return fail_misplaced(batch, err);
    return true;
}

/* A batch after a gap has only what follows it to vouch for its offset. It is at fault if it
 * reaches into that, and would have fitted before it. */
static bool check_gap(const struct cursor *cursor, const struct batch *batch, struct err *err) {
    int32_t position = cursor->next.position + batch->size_bytes;
    if (batch->base_offset == cursor->next.offset || cursor->indexed_last_offset >= 0 ||
        cursor->end_offset < 0)
        return true;
    int64_t limit = cursor->end_offset;
    if (cursor->size_bytes - position >= BATCH_HEADER_BYTES) {
        uint8_t header[sizeof(int64_t)];
        int32_t skipped = position - cursor->window_position;
        if (cursor->window_size - skipped >= (int32_t)sizeof(header))
            memcpy(header, cursor->window + skipped, sizeof(header));
        else if (!file_read_at(cursor->fd, position, header, sizeof(header), err))
            return false;
        if (load_i64(header) > cursor->next.offset + batch->last_offset_delta)
            limit = MIN(limit, load_i64(header));
    }
    return batch_last_offset(batch) < limit || fail_misplaced(batch, err);
}

static bool read_whole(struct cursor *cursor, struct batch *batch, struct err *err) {
    int32_t position = cursor->next.position;
    if (batch->size_bytes > MAX_BELIEVED_BYTES) {
        uint32_t crc = 0;
        struct span covered = {position + BATCH_CRC_START, position + batch->size_bytes};
        if (!cursor_extend_crc(cursor, covered, &crc, err))
            return false;
        if (crc != batch->crc)
            return fail(err, CORRUPT_MESSAGE, "the batch's bytes do not match its CRC");
    }
    batch->data = cursor_view(cursor, position, batch->size_bytes, err);
    return batch->data && batch_check_crc(batch, err);
}

bool cursor_next(struct cursor *cursor, struct batch *batch, struct err *err) {
    int32_t position = cursor->next.position, left = cursor->size_bytes - position;
    if (left < BATCH_HEADER_BYTES)
        return fail(err, CORRUPT_MESSAGE, "%d bytes are too few for a batch", left);
    const uint8_t *header = cursor_view(cursor, position, BATCH_HEADER_BYTES, err);
    if (!header || !batch_parse_header(header, batch, err))
        return false;
    if (batch->size_bytes > left)
        return fail(err, CORRUPT_MESSAGE, "the batch claims %d bytes, but only %d are left",
                    batch->size_bytes, left);
    if (!check_offsets(cursor, batch, err) ||
        (position >= cursor->checked_until &&
         !(read_whole(cursor, batch, err) && check_gap(cursor, batch, err))))
        return false;
    cursor_seek(cursor, (struct place){batch_last_offset(batch) + 1, position + batch->size_bytes});
    return true;
}

bool cursor_blame(const struct cursor *cursor, const char *folder, struct err *err) {
    struct file_name name = file_name_of(cursor->base_offset, LOG_SUFFIX);
    if (err->code != CORRUPT_MESSAGE)
        return err_prefix(err, "%s/%s", folder, name.text);
    struct err cause = *err;
    return fail(err, CORRUPT_MESSAGE,
                "%s/%s is damaged at position %d: %s. Stop the node, then restore the file, or "
                "give up the rest of it: truncate it to %d bytes and remove " CHECKPOINT_FILE
                " beside it",
                folder, name.text, cursor->next.position, cause.message, cursor->next.position);
}
