/* log/search.c: reading batches into memory, and finding records by their timestamps. */
#include "log/read.h"

#include "log/index_load.h"
#include "protocol/record.h"

/* A scan's reads grow, so that one that ends early has not read much. */
enum { FIRST_READ_BYTES = 16 * 1024, MAX_READ_BYTES = 1024 * 1024 };

static bool was_truncated(struct log *log, int64_t generation) {
    partition_mutex_lock(log->mutex);
    bool result = log->generation != generation;
    mutex_unlock(log->mutex);
    return result;
}

static bool visit_range(const struct log_range *range, const uint8_t *data, log_visitor *visit,
                        void *context, const bool *is_done, struct err *err) {
    struct batch batch;
    for (int32_t at = 0; at < range->size_bytes && !*is_done; at += batch.size_bytes)
        if (!batch_parse((struct bytes){data + at, (size_t)(range->size_bytes - at)}, &batch,
                         err) ||
            !visit(context, &batch, err))
            return false;
    return true;
}

static bool scan_until(struct log *log, int64_t offset, int64_t upper_offset, log_visitor *visit,
                       void *context, const bool *is_done, struct err *err) {
    struct log_query query = {.offset = offset,
                              .upper_offset = upper_offset,
                              .max_bytes = FIRST_READ_BYTES,
                              .at_least_one = true};
    struct buffer buffer = {0};
    bool ok = true;
    while (ok && !*is_done) {
        partition_mutex_lock(log->mutex);
        query.offset = MAX(query.offset, log->start_offset);
        int64_t generation = log->generation;
        bool is_at_end = query.offset >= MIN(upper_offset, log_end_offset(log));
        mutex_unlock(log->mutex);
        if (is_at_end)
            break;
        struct log_range range;
        if (!log_read_cold(log, &query, &range, err)) {
            ok = err->code == OFFSET_OUT_OF_RANGE; /* Retention or truncation has just passed us. */
            continue;
        }
        if (range.size_bytes == 0)
            break;
        uint8_t *data = buffer_reserve(&buffer, (size_t)range.size_bytes);
        bool is_read =
            file_read_at(range.descriptor->fd, range.position, data, (size_t)range.size_bytes, err);
        shared_unref(range.descriptor);
        if (was_truncated(log, generation))
            continue;
        ok = is_read && visit_range(&range, data, visit, context, is_done, err);
        query.offset = range.next_offset;
        query.max_bytes = MIN(query.max_bytes * 4, MAX_READ_BYTES);
    }
    buffer_free(&buffer);
    return ok;
}

bool log_scan(struct log *log, int64_t offset, int64_t upper_offset, log_visitor *visit,
              void *context, struct err *err) {
    return scan_until(log, offset, upper_offset, visit, context, &(bool){false}, err);
}

/* Looks for the first record that reaches `goal`, and meanwhile keeps the best from `least` up. */
struct search {
    struct log *log;
    struct workspace *workspace;
    int64_t start_offset, upper_offset;
    int64_t least, goal;
    bool is_done;
    bool met_emptied_batch; /* Whose timestamp, which the index has too, is no record's. */
    struct log_match match;
};

static bool search_batch(void *context, const struct batch *batch, struct err *err) {
    struct search *search = context;
    if (batch->max_timestamp < search->least)
        return true;
    search->met_emptied_batch |= batch->record_count == 0;
    struct record_reader reader;
    if (!record_reader_open(&reader, batch, search->workspace, err))
        return false;
    for (struct record record; record_reader_next(&reader, &record);) {
        if (record.offset < search->start_offset || record.timestamp < search->least)
            continue;
        search->match = (struct log_match){record.offset, record.timestamp, batch->leader_epoch};
        if ((search->is_done = record.timestamp >= search->goal))
            return true;
        search->least = record.timestamp + 1;
    }
    return record_reader_finish(&reader, err);
}

/* Searches what a segment holds, from the last entry of its time index that rules out all before
 * it. If compaction has replaced the segment meanwhile, that entry may speak of a record that is
 * gone, which leaves the answer as good as it was when the search began. */
static bool search_segment(struct search *search, const struct segment_summary *summary,
                           struct err *err) {
    struct log *log = search->log;
    int64_t from = summary->base_offset;
    struct segment *segment = NULL;
    bool ok = true;
    partition_mutex_lock(log->mutex);
    while (ok && (ok = log_check_not_retired(log, err)) &&
           (segment = log_find_segment(log, from)) &&
           segment->indexes[TIME_INDEX].dropped_bytes > 0)
        ok = log_load_index(log, segment, TIME_INDEX, err);
    struct index_entry entry;
    if (ok && segment && segment->summary.base_offset == from &&
        index_floor(&segment->indexes[TIME_INDEX], search->upper_offset - 1 - from, search->goal,
                    &entry))
        from += entry.relative_offset;
    mutex_unlock(log->mutex);
    return ok && scan_until(log, from, MIN(summary->end_offset, search->upper_offset), search_batch,
                            search, &search->is_done, err);
}

typedef ARRAY(struct segment_summary) summary_array;

/* Returns the segments that may hold a match. */
static summary_array search_begin(struct search *search, struct log *log, int64_t least,
                                  int64_t upper_offset) {
    summary_array summaries = {0};
    *search = (struct search){.log = log,
                              .workspace = workspace_new(),
                              .upper_offset = upper_offset,
                              .least = least,
                              .match = {-1, NO_TIMESTAMP, NO_EPOCH}};
    partition_mutex_lock(log->mutex);
    search->start_offset = log->start_offset;
    for (size_t i = 0; i < log->segments.count; i++) {
        const struct segment_summary *summary = &log->segments.items[i]->summary;
        if (summary->max_timestamp >= least && summary->end_offset > log->start_offset &&
            summary->base_offset < upper_offset)
            ARRAY_PUSH(&summaries, *summary);
    }
    mutex_unlock(log->mutex);
    return summaries;
}

bool log_find_timestamp(struct log *log, int64_t timestamp, int64_t upper_offset,
                        struct log_match *match, struct err *err) {
    struct search search;
    summary_array summaries = search_begin(&search, log, timestamp, upper_offset);
    search.goal = timestamp;
    bool ok = true;
    for (size_t i = 0; ok && !search.is_done && i < summaries.count; i++)
        ok = search_segment(&search, &summaries.items[i], err);
    *match = search.match;
    workspace_free(search.workspace);
    ARRAY_FREE(&summaries);
    return ok;
}

static int compare_latest_first(const void *first, const void *second) {
    const struct segment_summary *a = first, *b = second;
    return a->max_timestamp != b->max_timestamp ? COMPARE(b->max_timestamp, a->max_timestamp)
                                                : COMPARE(a->base_offset, b->base_offset);
}

/* The first segment tried has the answer, unless its largest timestamp is out of bounds. */
bool log_find_max_timestamp(struct log *log, int64_t upper_offset, struct log_match *match,
                            struct err *err) {
    struct search search;
    summary_array summaries = search_begin(&search, log, 0, upper_offset);
    ARRAY_SORT(&summaries, compare_latest_first);
    bool ok = true;
    for (size_t i = 0; ok && i < summaries.count; i++) {
        const struct segment_summary *summary = &summaries.items[i];
        bool wins_ties = summary->end_offset <= search.match.offset;
        if (summary->max_timestamp < search.match.timestamp ||
            (summary->max_timestamp == search.match.timestamp && !wins_ties))
            break;
        search.least = search.match.timestamp + (wins_ties ? 0 : 1);
        search.goal = summary->max_timestamp;
        search.is_done = search.met_emptied_batch = false;
        ok = search_segment(&search, summary, err);
        if (ok && !search.is_done && search.met_emptied_batch) { /* Again, without the index. */
            wins_ties = summary->base_offset <= search.match.offset;
            search.least = search.match.timestamp + (wins_ties ? 0 : 1);
            ok = scan_until(log, summary->base_offset, MIN(summary->end_offset, upper_offset),
                            search_batch, &search, &search.is_done, err);
        }
    }
    *match = search.match;
    workspace_free(search.workspace);
    ARRAY_FREE(&summaries);
    return ok;
}
