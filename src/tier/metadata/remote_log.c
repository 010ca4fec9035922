#include "tier/metadata/remote_log.h"

#include <inttypes.h>

struct segment_key {
    int64_t end_offset;
    struct uuid id;
};

struct remote_segment *remote_segment_new(int32_t epoch_count) {
    ASSERT(epoch_count >= 0);
    struct remote_segment *segment =
        memory_zeroed(1, sizeof(*segment) + (size_t)epoch_count * sizeof(struct epoch_start));
    shared_init(&segment->shared, free);
    segment->epoch_count = epoch_count;
    return segment;
}

struct remote_segment *remote_segment_copy(const struct remote_segment *segment) {
    struct remote_segment *copy = remote_segment_new(segment->epoch_count);
    /* Other threads may be changing the count of references, which comes first. */
    size_t skipped = sizeof(struct shared);
    memcpy((char *)copy + skipped, (const char *)segment + skipped,
           sizeof(*segment) - skipped + (size_t)segment->epoch_count * sizeof(struct epoch_start));
    return copy;
}

bool remote_segment_check(const struct remote_segment *segment, struct err *err) {
    if (segment->start_offset < 0 || segment->end_offset < segment->start_offset ||
        segment->end_offset == INT64_MAX)
        return fail(err, INVALID_RECORD, "a segment cannot run from offset %" PRId64 " to %" PRId64,
                    segment->start_offset, segment->end_offset);
    if (segment->size_bytes < 0)
        return fail(err, INVALID_RECORD, "a segment cannot have %d bytes", segment->size_bytes);
    if (segment->epoch_count < 1 || segment->epochs[0].start_offset != segment->start_offset)
        return fail(err, INVALID_RECORD, "the segment has no leader epoch for its first offset");
    for (int32_t i = 1; i < segment->epoch_count; i++) {
        struct epoch_start before = segment->epochs[i - 1], epoch = segment->epochs[i];
        if (epoch.leader_epoch <= before.leader_epoch || epoch.start_offset < before.start_offset)
            return fail(
                err, INVALID_RECORD,
                "the segment's leader epoch %d at offset %" PRId64 " cannot follow %d at %" PRId64,
                epoch.leader_epoch, epoch.start_offset, before.leader_epoch, before.start_offset);
    }
    return true;
}

const char *remote_state_name(enum remote_state state) {
    static const char *const names[] = {"COPY_SEGMENT_STARTED", "COPY_SEGMENT_FINISHED",
                                        "DELETE_SEGMENT_STARTED", "DELETE_SEGMENT_FINISHED"};
    ASSERT((size_t)state < COUNT_OF(names));
    return names[state];
}

static int compare_segment(const void *key, const void *value) {
    const struct segment_key *wanted = key;
    const struct remote_segment *segment = value;
    int order = COMPARE(wanted->end_offset, segment->end_offset);
    return order ? order : uuid_compare(wanted->id, segment->id);
}

struct tree_cursor remote_log_seek(const struct remote_log *log, int64_t offset) {
    return tree_seek(&log->segments, compare_segment, &(struct segment_key){.end_offset = offset});
}

const struct remote_segment *remote_log_find(const struct remote_log *log, int64_t end_offset,
                                             struct uuid id) {
    return tree_find(&log->segments, compare_segment, &(struct segment_key){end_offset, id});
}

void remote_log_put_take(struct remote_log *log, const struct remote_segment *segment) {
    struct segment_key key = {segment->end_offset, segment->id};
    log->widest_span = MAX(log->widest_span, segment->end_offset - segment->start_offset);
    tree_put_take(&log->segments, compare_segment, &key, segment);
}

void remote_log_remove(struct remote_log *log, const struct remote_segment *segment) {
    struct segment_key key = {segment->end_offset, segment->id};
    tree_remove(&log->segments, compare_segment, &key);
}

struct remote_log remote_log_copy(const struct remote_log *log) {
    return (struct remote_log){tree_copy(&log->segments), log->deleted_until, log->widest_span};
}

void remote_log_free(struct remote_log *log) {
    tree_free(&log->segments);
    log->deleted_until = log->widest_span = 0;
}
