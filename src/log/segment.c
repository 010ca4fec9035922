#include "log/segment.h"

#include <fcntl.h>

static void segment_destroy(void *value) {
    struct segment *segment = value;
    segment_release_descriptor(segment);
    for (int kind = 0; kind < INDEX_KINDS; kind++)
        buffer_free(&segment->indexes[kind].entries);
    free(segment);
}

struct segment *segment_new(int64_t base_offset, int64_t wall_ms) {
    struct segment *segment = NEW(struct segment);
    shared_init(&segment->shared, segment_destroy);
    segment->summary = (struct segment_summary){
        .base_offset = base_offset,
        .end_offset = base_offset,
        .indexed_timestamp = NO_TIMESTAMP,
        .first_timestamp = NO_TIMESTAMP,
        .max_timestamp = NO_TIMESTAMP,
        .max_timestamp_offset = base_offset,
        .delete_horizon_ms = NO_DELETE_HORIZON,
        .first_aborted_offset = INT64_MAX,
    };
    for (enum index_kind kind = 0; kind < INDEX_KINDS; kind++)
        segment->indexes[kind] = (struct index){
            .kind = kind, .saved_bytes = kind == ABORT_INDEX ? 0 : -1, .base_offset = base_offset};
    segment->modified_ms = wall_ms;
    segment->checked[0] = (struct span){0, INT32_MAX};
    segment_cool(segment);
    return segment;
}

static void index_max_timestamp(struct segment *segment) {
    struct segment_summary *summary = &segment->summary;
    if (summary->max_timestamp <= summary->indexed_timestamp)
        return;
    int32_t relative_offset = (int32_t)(summary->max_timestamp_offset - summary->base_offset);
    index_append(&segment->indexes[TIME_INDEX],
                 (struct index_entry){relative_offset, summary->max_timestamp});
    summary->indexed_timestamp = summary->max_timestamp;
}

void segment_add_batch(struct segment *segment, const struct batch *batch,
                       int32_t index_interval_bytes) {
    struct segment_summary *summary = &segment->summary;
    int64_t last_offset = batch_last_offset(batch);
    if (summary->size_bytes == 0)
        summary->first_timestamp = batch->max_timestamp;
    if (batch->max_timestamp > summary->max_timestamp) {
        summary->max_timestamp = batch->max_timestamp;
        summary->max_timestamp_offset = last_offset;
    }
    if (summary->size_bytes - summary->indexed_position > index_interval_bytes) {
        int32_t relative_offset = (int32_t)(last_offset - summary->base_offset);
        index_append(&segment->indexes[OFFSET_INDEX],
                     (struct index_entry){relative_offset, summary->size_bytes});
        summary->indexed_position = summary->size_bytes;
        index_max_timestamp(segment);
    }
    if (batch_has(batch, BATCH_DELETE_HORIZON))
        summary->delete_horizon_ms = MIN(summary->delete_horizon_ms, batch->base_timestamp);
    summary->has_gaps |= batch->base_offset != summary->end_offset;
    summary->has_transactions |= batch_has(batch, BATCH_TRANSACTIONAL);
    summary->end_offset = last_offset + 1;
    summary->size_bytes += batch->size_bytes;
}

void segment_add_abort(struct segment *segment, const struct aborted_transaction *aborted) {
    struct segment_summary *summary = &segment->summary;
    abort_entry_write(&segment->indexes[ABORT_INDEX].entries, aborted);
    summary->first_aborted_offset = MIN(summary->first_aborted_offset, aborted->first_offset);
}

void segment_forget_aborts(struct segment *segment) {
    struct index *index = &segment->indexes[ABORT_INDEX];
    buffer_free(&index->entries);
    *index = (struct index){ABORT_INDEX, .saved_bytes = -1, .base_offset = index->base_offset};
    segment->summary.first_aborted_offset = INT64_MAX;
}

void segment_seal(struct segment *segment) { index_max_timestamp(segment); }

struct segment *segment_new_front(const struct segment *whole, int64_t end_offset) {
    struct segment *front = segment_new(whole->summary.base_offset, whole->modified_ms);
    struct segment_summary *summary = &front->summary;
    *summary = whole->summary;
    for (int kind = 0; kind < INDEX_KINDS; kind++)
        index_copy_front(&front->indexes[kind], &whole->indexes[kind],
                         end_offset - summary->base_offset);
    struct index_entry position = {0, 0}, time = {0, NO_TIMESTAMP};
    (void)!index_floor(&front->indexes[OFFSET_INDEX], INT64_MAX, INT64_MAX, &position);
    (void)!index_floor(&front->indexes[TIME_INDEX], INT64_MAX, INT64_MAX, &time);
    summary->indexed_position = (int32_t)position.value;
    summary->indexed_timestamp = time.value;
    if (summary->max_timestamp_offset >= end_offset) {
        summary->max_timestamp = time.value;
        summary->max_timestamp_offset = summary->base_offset + time.relative_offset;
    }
    front->has_file = true;
    front->synced_bytes = whole->synced_bytes;
    memcpy(front->checked, whole->checked, sizeof(front->checked));
    return front;
}

int64_t segment_age_timestamp(const struct segment *segment) {
    int64_t timestamp = segment->summary.max_timestamp;
    return timestamp >= 0 ? timestamp : segment->modified_ms;
}

struct descriptor *segment_open(struct segment *segment, const char *folder,
                                struct descriptor_budget *budget, struct err *err) {
    segment->was_used = true;
    if (segment->descriptor)
        return shared_ref(segment->descriptor);
    struct directory directory = directory_at(folder);
    struct file_name name = file_name_of(segment->summary.base_offset, LOG_SUFFIX);
    int flags = O_RDWR | (segment->has_file ? 0 : O_CREAT | O_EXCL);
    int fd = directory_open(&directory, name.text, flags, err);
    if (fd < 0)
        return NULL;
    segment->has_file = true;
    struct descriptor *descriptor = descriptor_take(fd);
    if (descriptor_budget_claim(budget)) {
        segment->descriptor = shared_ref(descriptor);
        segment->budget = budget;
    }
    return descriptor;
}

void segment_release_descriptor(struct segment *segment) {
    if (segment->budget)
        descriptor_budget_return(segment->budget);
    shared_unref(segment->descriptor);
    segment->descriptor = NULL;
    segment->budget = NULL;
}

void segment_remove(struct segment *segment) {
    segment->is_removed = true;
    segment_release_descriptor(segment);
    shared_unref(segment);
}

static void forget_window(struct segment *segment) {
    segment->resume = (struct place){segment->summary.base_offset, 0};
    segment->window_start = segment->window_end = segment->resume;
}

void segment_cool(struct segment *segment) {
    segment->tail = segment->next_tail = segment_end(segment);
    forget_window(segment);
}

/* What has left the page cache comes back from a disk, which may have changed it. */
static void forget_checks_before(struct segment *segment, int32_t position) {
    for (struct span *span = segment->checked; span < segment->checked + COUNT_OF(segment->checked);
         span++)
        *span = span->end > position ? (struct span){MAX(span->start, position), span->end}
                                     : (struct span){0};
}

void segment_age(struct segment *segment) {
    bool is_being_read = segment->window_end.position > segment->window_start.position;
    segment->tail = segment->next_tail;
    segment->next_tail = segment_end(segment);
    segment->window_start = segment->window_end;
    forget_checks_before(segment, segment->tail.position);
    if (!is_being_read) {
        int64_t cooled = segment->tail.offset - segment->summary.base_offset;
        index_drop_front(&segment->indexes[OFFSET_INDEX], cooled);
        index_drop_front(&segment->indexes[ABORT_INDEX], cooled);
        index_drop_front(&segment->indexes[TIME_INDEX], INT64_MAX);
    }
    if (!segment->was_used && segment->budget)
        segment_release_descriptor(segment);
    segment->was_used = false;
}

/* Runs that touch are merged. When there are too many the shortest is forgotten, which only means
 * that it may be checked again. */
void segment_mark_checked(struct segment *segment, struct span span) {
    struct span *shortest = &segment->checked[0];
    for (size_t i = 0; i < COUNT_OF(segment->checked); i++) {
        struct span *other = &segment->checked[i];
        if (other->start <= span.end && span.start <= other->end) {
            span = (struct span){MIN(span.start, other->start), MAX(span.end, other->end)};
            *other = (struct span){0};
        }
        if (other->end - other->start < shortest->end - shortest->start)
            shortest = other;
    }
    *shortest = span;
}

int32_t segment_checked_until(const struct segment *segment, int32_t position) {
    for (size_t i = 0; i < COUNT_OF(segment->checked); i++)
        if (segment->checked[i].start <= position && position < segment->checked[i].end)
            return segment->checked[i].end;
    return position;
}
