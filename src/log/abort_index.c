#include "log/abort_index.h"

#include "log/cursor.h"
#include "log/index_load.h"

#include <fcntl.h>

void abort_index_follow(struct producers *producers, const struct batch *batch, int64_t active_ms,
                        struct segment *segment, hold_array *holds) {
    struct ending ending = producers_apply(producers, batch, active_ms);
    if (ending.first_offset < 0)
        return;
    int64_t stable_offset = MIN(producers_first_open_offset(producers), batch->base_offset + 1);
    if (holds && ending.first_offset < stable_offset)
        holds_add(holds, (struct hold){ending.first_offset, batch->base_offset});
    if (segment && !ending.is_commit)
        segment_add_abort(segment,
                          &(struct aborted_transaction){batch->producer_id, ending.first_offset,
                                                        batch->base_offset, stable_offset});
}

struct segment *abort_index_search(const struct log *log, int64_t from, int64_t to,
                                   abort_array *out) {
    size_t old_count = out->count;
    for (size_t i = log_count_segments_below(log, from); i < log->segments.count; i++) {
        struct segment *segment = log->segments.items[i];
        const struct index *index = &segment->indexes[ABORT_INDEX];
        if (segment->summary.first_aborted_offset >= to)
            continue;
        if (index->dropped_bytes > 0 && from < segment->tail.offset) {
            out->count = old_count;
            return segment;
        }
        if (aborts_select(buffer_bytes(&index->entries), from, to, out))
            break;
    }
    return NULL;
}

bool abort_index_search_cold(struct log *log, int64_t from, int64_t to, abort_array *out,
                             struct err *err) {
    for (struct segment *segment; (segment = abort_index_search(log, from, to, out));)
        if (!log_check_not_retired(log, err) || !log_load_index(log, segment, ABORT_INDEX, err))
            return false;
    return true;
}

size_t abort_index_find_source(const struct log *log, size_t number, int64_t open_offset) {
    for (size_t i = number; i < log->segments.count; i++)
        open_offset = MIN(open_offset, log->segments.items[i]->summary.first_aborted_offset);
    return MIN(log_count_segments_below(log, open_offset), number);
}

/* Of most batches the header is enough. */
static bool next_batch(struct cursor *cursor, struct batch *batch, struct err *err) {
    struct place place = cursor->next;
    if (!cursor_next(cursor, batch, err))
        return false;
    if (!batch_has(batch, BATCH_CONTROL))
        return true;
    cursor_seek(cursor, place);
    cursor->checked_until = place.position;
    bool ok = cursor_next(cursor, batch, err);
    cursor->checked_until = INT32_MAX;
    return ok;
}

bool abort_index_replay(const struct directory *directory, const struct segment_summary *summary,
                        struct producers *producers, struct segment *rebuilt, hold_array *holds,
                        int64_t hold_offset, struct err *err) {
    if (!summary->has_transactions)
        return true;
    int fd = directory_open(directory, file_name_of(summary->base_offset, LOG_SUFFIX).text,
                            O_RDONLY, err);
    if (fd < 0)
        return false;
    struct cursor cursor;
    cursor_open(&cursor, fd, summary);
    cursor.checked_until = INT32_MAX;
    bool ok = true;
    for (struct batch batch; ok && !cursor_is_done(&cursor);) {
        ok = next_batch(&cursor, &batch, err) || cursor_blame(&cursor, directory->path, err);
        if (ok && batch_has(&batch, BATCH_TRANSACTIONAL))
            abort_index_follow(producers, &batch, 0, rebuilt,
                               batch.base_offset >= hold_offset ? holds : NULL);
    }
    producers_expire(producers, 0);
    cursor_close(&cursor);
    file_close(fd);
    return ok;
}
