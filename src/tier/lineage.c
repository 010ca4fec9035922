#include "tier/lineage.h"

static int compare_epoch(const void *epoch, const void *start) {
    return COMPARE(*(const int32_t *)epoch, ((const struct epoch_start *)start)->leader_epoch);
}

/* Where the epoch ends in the log, or -1. */
static int64_t end_in_log(const struct log_outline *outline, int32_t epoch) {
    const struct epoch_start *found =
        outline->epoch_count > 0
            ? bsearch(&epoch, outline->epochs, outline->epoch_count, sizeof(*found), compare_epoch)
            : NULL;
    if (!found)
        return -1;
    return found + 1 < outline->epochs + outline->epoch_count ? found[1].start_offset
                                                              : outline->end_offset;
}

static int64_t end_in_segment(const struct remote_segment *segment, int32_t place) {
    return place + 1 < segment->epoch_count ? segment->epochs[place + 1].start_offset
                                            : segment->end_offset + 1;
}

/* The segment's start, if none of it is part of the log. */
static int64_t shared_end(const struct remote_segment *segment, const struct log_outline *outline) {
    for (int32_t i = segment->state == REMOTE_COPY_FINISHED ? segment->epoch_count - 1 : -1; i >= 0;
         i--) {
        int64_t end =
            MIN(end_in_segment(segment, i), end_in_log(outline, segment->epochs[i].leader_epoch));
        if (end > segment->epochs[i].start_offset)
            return end;
    }
    return segment->start_offset;
}

struct stretch lineage_find(const struct remote_log *remote, const struct log_outline *outline,
                            int64_t offset) {
    struct tree_cursor cursor = remote_log_seek(remote, offset);
    for (const struct remote_segment *segment;
         (segment = tree_next(&cursor)) && segment->end_offset - remote->widest_span <= offset;) {
        int64_t end = segment->start_offset <= offset ? shared_end(segment, outline) : offset;
        if (end > offset)
            return (struct stretch){segment, end};
    }
    return (struct stretch){0};
}

int64_t lineage_reach(const struct remote_log *remote, const struct log_outline *outline,
                      int64_t offset) {
    for (struct stretch next; (next = lineage_find(remote, outline, offset)).segment;)
        offset = next.end_offset;
    return offset;
}

int64_t lineage_first_offset(const struct remote_log *remote, const struct log_outline *outline) {
    int64_t first = outline->local_start_offset;
    struct tree_cursor cursor = remote_log_seek(remote, outline->start_offset);
    for (const struct remote_segment *segment;
         first > outline->start_offset && (segment = tree_next(&cursor));) {
        int64_t start = MAX(segment->start_offset, outline->start_offset);
        if (start < first && shared_end(segment, outline) > start)
            first = start;
    }
    return first;
}

const struct remote_segment *lineage_find_by_epoch(const struct remote_log *remote,
                                                   int32_t leader_epoch, int64_t end_offset) {
    struct log_outline outline = {
        .end_offset = end_offset, .epochs = &(struct epoch_start){leader_epoch}, .epoch_count = 1};
    return lineage_find(remote, &outline, end_offset - 1).segment;
}

static int32_t last_epoch(const struct remote_segment *segment) {
    return segment->epochs[segment->epoch_count - 1].leader_epoch;
}

const struct remote_segment *lineage_find_latest(const struct remote_log *remote) {
    const struct remote_segment *latest = NULL;
    TREE_EACH(&remote->segments, struct remote_segment, segment) {
        if (segment->state == REMOTE_COPY_FINISHED &&
            (!latest || last_epoch(segment) >= last_epoch(latest)))
            latest = segment;
    }
    return latest;
}

struct remote_segment *lineage_new_segment(const struct epoch_start *epochs, size_t epoch_count,
                                           int64_t start_offset, int64_t last_offset) {
    size_t first = 0, end = 0;
    while (end < epoch_count && epochs[end].start_offset <= last_offset)
        end++;
    while (first + 1 < end && epochs[first + 1].start_offset <= start_offset)
        first++;
    if (end == 0)
        return NULL;
    struct remote_segment *segment = remote_segment_new((int32_t)(end - first));
    memcpy(segment->epochs, epochs + first, (end - first) * sizeof(*epochs));
    segment->start_offset = segment->epochs[0].start_offset = start_offset;
    segment->end_offset = last_offset;
    return segment;
}

/* Segments may overlap, and then only a share of one's bytes counts. */
static int64_t bytes_from(struct stretch stretch, int64_t offset) {
    const struct remote_segment *segment = stretch.segment;
    int64_t span = segment->end_offset + 1 - segment->start_offset,
            used = stretch.end_offset - offset;
    return used == span ? segment->size_bytes
                        : (int64_t)((double)segment->size_bytes * (double)used / (double)span);
}

int64_t lineage_expire(const struct remote_log *remote, const struct log_outline *outline,
                       struct retention retention) {
    int64_t total_bytes = retention.untiered_bytes, offset = outline->start_offset;
    struct stretch next;
    for (; retention.max_bytes >= 0 && (next = lineage_find(remote, outline, offset)).segment;
         offset = next.end_offset)
        total_bytes += bytes_from(next, offset);
    for (offset = outline->start_offset; (next = lineage_find(remote, outline, offset)).segment;
         offset = next.end_offset) {
        int64_t timestamp =
            next.segment->max_timestamp >= 0 ? next.segment->max_timestamp : next.segment->event_ms;
        total_bytes -= bytes_from(next, offset);
        if (!(retention.max_bytes >= 0 && total_bytes >= retention.max_bytes) &&
            !(retention.max_age_ms >= 0 && retention.wall_ms - timestamp > retention.max_age_ms))
            break;
    }
    return offset;
}
