#include "log/tiering.h"

#include "log/abort_index.h"

enum log_tiering log_tiering(const struct log *log) { return log->config.tiering; }

int64_t log_local_start_offset(const struct log *log) { return log->start_offset; }

int64_t log_tiered_end_offset(const struct log *log) {
    return log->config.tiering == NOT_TIERED ? -1 : MAX(log->tiered_end_offset, log->start_offset);
}

struct log_outline log_outline(const struct log *log, struct arena *arena) {
    size_t count = log->epochs.starts.count;
    return (struct log_outline){
        .start_offset = log->tiered_start_offset,
        .local_start_offset = log->start_offset,
        .end_offset = log_end_offset(log),
        .epochs = arena_copy(arena, log->epochs.starts.items, count * sizeof(struct epoch_start)),
        .epoch_count = count,
        .generation = log->generation,
    };
}

bool log_is_uncut_since(const struct log *log, const struct log_outline *outline) {
    return outline->generation == log->generation;
}

void log_note_tiered(struct log *log, int64_t tiered_end_offset) {
    if (log->config.tiering != NOT_TIERED)
        log->tiered_end_offset = tiered_end_offset;
}

struct log_sizes log_sizes_from(const struct log *log, int64_t offset) {
    struct log_sizes sizes = {0};
    for (size_t i = log->segments.count; i > 0; i--) {
        const struct segment_summary *summary = &log->segments.items[i - 1]->summary;
        if (summary->end_offset <= offset)
            break;
        sizes.closed_bytes += i < log->segments.count ? summary->size_bytes : 0;
        sizes.later_bytes += summary->base_offset >= offset ? summary->size_bytes : 0;
    }
    return sizes;
}

bool log_find_closed(struct log *log, int64_t offset, int64_t upper_offset,
                     struct closed_segment *closed, struct err *err) {
    *closed = (struct closed_segment){0};
    struct segment *segment = log_find_segment(log, offset);
    if (!segment || segment == log_active_segment(log) ||
        segment->summary.end_offset > upper_offset)
        return true;
    closed->summary = segment->summary;
    closed->age_timestamp = segment_age_timestamp(segment);
    closed->later_bytes = log_sizes_from(log, segment->summary.end_offset).later_bytes;
    return log_check_not_retired(log, err) &&
           (closed->descriptor = log_open_segment(log, segment, err));
}

bool log_list_aborts(struct log *log, const struct log_outline *outline,
                     struct closed_segment *closed, struct err *err) {
    const struct segment_summary *summary = &closed->summary;
    if (!summary->has_transactions)
        return true;
    partition_mutex_lock(log->mutex);
    bool ok = abort_index_search_cold(log, summary->base_offset, summary->end_offset,
                                      &closed->aborts, err);
    if (ok && !(log_is_uncut_since(log, outline) &&
                log->segments.items[0]->summary.base_offset <= summary->base_offset))
        ok = fail(err, OFFSET_OUT_OF_RANGE, "the segment has been deleted or cut");
    mutex_unlock(log->mutex);
    return ok;
}

void log_note_damage(struct log *log) { log->is_damaged = true; }
