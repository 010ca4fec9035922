/* log/read.c: from an offset to a range of a file, by the cheapest of three ways.
 *
 *   1. Among the latest batches, whose positions are in memory: no system call.
 *   2. In the page cache: the index, and a small read or two to find the exact boundaries.
 *   3. Anywhere, on a worker: the same, but it may load the index, checks what it has not seen
 *      before, and reads ahead so that the next few reads are of the second kind. */
#include "log/read.h"

#include "log/abort_index.h"
#include "log/cursor.h"
#include "log/index_load.h"

#include <fcntl.h>
#include <inttypes.h>

enum {
    MAX_TAIL_BYTES = 64 * 1024 * 1024, /* Further back, even new data may have left the cache. */
    MAX_LOCKED_READS = 6,
    READS_AHEAD = 7,
    MAX_BYTES_AHEAD = 8 * 1024 * 1024,
    READ_IN_STEP_BYTES = 128 * 1024, /* The kernel ignores what exceeds its own read-ahead. */
};

/* All that is needed to walk a segment without the mutex. */
struct walk {
    struct cursor cursor;
    struct descriptor *descriptor;
    int max_reads;
    bool has_shortcut;
    struct index_entry shortcut; /* A batch that the range will reach, if it has any. */
    struct place start, end;     /* The result. */
};

void log_range_release(struct log_range *range) {
    shared_unref(range->descriptor);
    ARRAY_FREE(&range->aborts);
    *range = (struct log_range){0};
}

/* The segment to look in, or NULL if `result` is already the answer. */
static struct segment *begin(const struct log *log, const struct log_query *query,
                             struct log_range *range, enum log_read_result *result,
                             struct err *err) {
    *range = (struct log_range){.next_offset = query->offset};
    *result = LOG_READ_FAILED;
    if (!log_check_not_retired(log, err))
        return NULL;
    if (query->offset < log->start_offset || query->offset > log_end_offset(log)) {
        fail(err, OFFSET_OUT_OF_RANGE,
             "offset %" PRId64 " is outside the log, which runs from %" PRId64 " to %" PRId64,
             query->offset, log->start_offset, log_end_offset(log));
        return NULL;
    }
    *result = LOG_READ_DONE;
    if (query->offset >= query->upper_offset ||
        (query->max_bytes < BATCH_HEADER_BYTES && !query->at_least_one))
        return NULL;
    struct segment *segment = log_find_segment(log, query->offset);
    if (!segment)
        range->next_offset = MIN(log_end_offset(log), query->upper_offset);
    return segment;
}

static bool fits(const struct log_query *query, struct place start, struct place from,
                 struct place to) {
    return to.offset <= query->upper_offset &&
           (to.position - start.position <= query->max_bytes ||
            (query->at_least_one && from.position == start.position));
}

/* Takes the descriptor. */
static void set_range(struct log_range *range, const struct log_query *query,
                      struct descriptor *descriptor, struct place start, struct place end) {
    range->next_offset = MAX(query->offset, MIN(end.offset, query->upper_offset));
    if (end.position == start.position) {
        shared_unref(descriptor);
        return;
    }
    range->descriptor = descriptor;
    range->position = start.position;
    range->size_bytes = end.position - start.position;
}

static struct place recent_place(const struct log *log, int64_t number) {
    const struct segment *active = log_active_segment(log);
    if (number == log->recent->count)
        return segment_end(active);
    size_t slot = (size_t)number % RECENT_BATCHES;
    return (struct place){active->summary.base_offset + log->recent->slots[slot].relative_offset,
                          log->recent->slots[slot].position};
}

static bool find_recent(const struct log *log, const struct log_query *query, struct place *start,
                        struct place *end) {
    int64_t count = log->recent ? log->recent->count : 0, number = count - 1;
    int64_t oldest = MAX(count - RECENT_BATCHES, 0);
    while (number >= oldest && recent_place(log, number).offset > query->offset)
        number--;
    if (number < oldest)
        return false;
    *start = *end = recent_place(log, number);
    for (number++; number <= count && fits(query, *start, *end, recent_place(log, number));
         number++)
        *end = recent_place(log, number);
    return start->position >= log_active_segment(log)->tail.position;
}

/* Puts the cursor as close before the offset as memory allows, and not before `known`. It will go
 * no further than `limit`. */
static void walk_plan(struct walk *walk, const struct segment *segment,
                      const struct log_query *query, struct place known, int32_t limit) {
    const struct index *index = &segment->indexes[OFFSET_INDEX];
    int64_t base_offset = segment->summary.base_offset;
    struct cursor *cursor = &walk->cursor;
    cursor_open(cursor, walk->descriptor->fd, &segment->summary);
    cursor->size_bytes = limit;
    if (segment->resume.offset <= query->offset && segment->resume.position > known.position)
        known = segment->resume;
    cursor_seek(cursor, known);
    struct index_entry entry;
    if (index_floor(index, query->offset - base_offset, INT64_MAX, &entry) &&
        entry.value > known.position)
        cursor_seek_entry(cursor, entry);

    int32_t position = cursor->next.position;
    cursor->checked_until = segment_checked_until(segment, position);
    int64_t reach =
        MIN((int64_t)position + query->max_bytes, MIN(cursor->checked_until, limit - 1));
    walk->has_shortcut =

        index_floor(index, query->upper_offset - 1 - base_offset, reach, &walk->shortcut);
}

/* Skips to the first batch that reaches the offset, then takes batches while they fit. Once there
 * is something to return, damage only ends the range. */
static enum log_read_result walk_run(struct walk *walk, const struct log_query *query,
                                     struct err *err) {
    struct cursor *cursor = &walk->cursor;
    walk->start = walk->end = cursor->next;
    while (!cursor_is_done(cursor)) {
        if (cursor->read_count >= walk->max_reads)
            return LOG_READ_COLD;
        bool is_empty = walk->end.position == walk->start.position;
        int32_t position = cursor->next.position;
        struct batch batch;
        if (!cursor_next(cursor, &batch, err))
            return is_empty ? LOG_READ_FAILED : LOG_READ_DONE;
        if (cursor->next.offset <= query->offset) {
            walk->start = walk->end = cursor->next;
            continue;
        }
        walk->end = (struct place){batch.base_offset, position};
        if (is_empty)
            walk->start = walk->end;
        if (!fits(query, walk->start, walk->end, cursor->next))
            break;
        walk->end = cursor->next;
        if (walk->has_shortcut && walk->shortcut.value > walk->end.position)
            cursor_seek_entry(cursor, walk->shortcut);
    }
    return LOG_READ_DONE;
}

static enum log_read_result read_cached(struct log *log, struct segment *segment,
                                        const struct log_query *query, struct log_range *range,
                                        struct err *err) {
    int64_t offset = MAX(query->offset, segment->summary.base_offset);
    bool is_in_window =
        offset >= segment->window_start.offset && offset < segment->window_end.offset;
    if (!is_in_window && offset < segment->tail.offset)
        return LOG_READ_COLD;
    struct walk walk;
    walk.max_reads = MAX_LOCKED_READS;
    if (!(walk.descriptor = log_open_segment(log, segment, err)))
        return LOG_READ_FAILED;
    int32_t size = segment->summary.size_bytes;
    int32_t limit = is_in_window ? segment->window_end.position : size;
    walk_plan(&walk, segment, query, is_in_window ? segment->window_start : segment->tail, limit);

    int32_t ahead = limit - walk.cursor.next.position;
    bool is_cached =
        is_in_window ? limit == size || ahead >= query->max_bytes : ahead <= MAX_TAIL_BYTES;
    enum log_read_result result = LOG_READ_COLD;
    if (is_cached && walk.cursor.checked_until >= limit)
        result = walk_run(&walk, query, err);
    if (result == LOG_READ_DONE && walk.start.position == limit && limit < size)
        result = LOG_READ_COLD; /* The offset is in a gap at the window's end. */
    cursor_close(&walk.cursor);
    if (result == LOG_READ_DONE) {
        segment->resume = walk.end;
        set_range(range, query, walk.descriptor, walk.start, walk.end);
        return result;
    }
    if (result == LOG_READ_FAILED) {
        cursor_blame(&walk.cursor, log->path, err);
        log->is_damaged = true;
    }
    shared_unref(walk.descriptor);
    return result;
}

static enum log_read_result read_warm(struct log *log, struct segment *segment,
                                      const struct log_query *query, struct log_range *range,
                                      struct err *err) {
    struct place start, end;
    if (!find_recent(log, query, &start, &end))
        return read_cached(log, segment, query, range, err);
    struct descriptor *descriptor = log_open_segment(log, segment, err);
    if (!descriptor)
        return LOG_READ_FAILED;
    set_range(range, query, descriptor, start, end);
    return LOG_READ_DONE;
}

static bool needs_aborts(const struct segment *segment, const struct log_query *query,
                         const struct log_range *range) {
    return query->lists_aborts && segment->summary.has_transactions && range->size_bytes > 0;
}

enum log_read_result log_read(struct log *log, const struct log_query *query,
                              struct log_range *range, struct err *err) {
    enum log_read_result result;
    struct segment *segment = begin(log, query, range, &result, err);
    if (!segment)
        return result;
    result = read_warm(log, segment, query, range, err);
    if (!needs_aborts(segment, query, range))
        return result;
    if (abort_index_search(log, query->offset, range->next_offset, &range->aborts)) {
        log_range_release(range);
        return LOG_READ_COLD;
    }
    aborts_sort_by_start(&range->aborts);
    return LOG_READ_DONE;
}

/* Asks for the span, and waits for its last byte. It is only a hint: sending the range finds any
 * error. */
static void read_in(struct cursor *cursor, struct span span) {
    span.end = MIN(span.end, cursor->checked_until); /* Checking has read the rest. */
    if (span.start >= span.end)
        return;
    for (int64_t position = span.start; position < span.end; position += READ_IN_STEP_BYTES)
        posix_fadvise(cursor->fd, position, MIN(span.end - position, READ_IN_STEP_BYTES),
                      POSIX_FADV_WILLNEED);
    uint8_t byte;
    struct err ignored;
    (void)!file_read_at(cursor->fd, span.end - 1, &byte, 1, &ignored);
}

/* The segment for a cold read, with enough of its index in memory. */
static struct segment *begin_cold(struct log *log, const struct log_query *query,
                                  struct log_range *range, enum log_read_result *result,
                                  struct err *err) {
    for (;;) {
        struct segment *segment = begin(log, query, range, result, err);
        if (!segment)
            return NULL;
        const struct index *index = &segment->indexes[OFFSET_INDEX];
        struct index_entry entry;
        if (index->dropped_bytes == 0 || query->offset >= segment->tail.offset ||
            index_floor(index, query->offset - segment->summary.base_offset, INT64_MAX, &entry))
            return segment;
        if (!log_load_index(log, segment, OFFSET_INDEX, err)) {
            *result = LOG_READ_FAILED;
            return NULL;
        }
    }
}

/* Where the window ends that reaches some reads beyond the range. */
static struct place walk_ahead(struct walk *walk, struct log *log, const struct segment *segment,
                               const struct log_query *query, struct place from) {
    struct log_query ahead = {
        .offset = from.offset,
        .upper_offset = INT64_MAX,
        .max_bytes = (int32_t)MIN((int64_t)query->max_bytes * READS_AHEAD, MAX_BYTES_AHEAD),
    };
    partition_mutex_lock(log->mutex);
    walk_plan(walk, segment, &ahead, from, segment->summary.size_bytes);
    mutex_unlock(log->mutex);
    struct err ignored; /* The read that gets there reports it. */
    struct place end = walk_run(walk, &ahead, &ignored) == LOG_READ_DONE ? walk->end : from;
    read_in(&walk->cursor, (struct span){from.position, end.position});
    cursor_close(&walk->cursor);
    return end;
}

/* Locked. Once a segment has been replaced, the indexes no longer speak of its batches. */
static enum log_read_result list_aborts_cold(struct log *log, const struct segment *segment,
                                             const struct log_query *query, struct log_range *range,
                                             struct err *err) {
    int64_t generation = log->generation;
    bool ok = abort_index_search_cold(log, query->offset, range->next_offset, &range->aborts, err);
    if (ok && !segment->is_removed && generation == log->generation) {
        aborts_sort_by_start(&range->aborts);
        return LOG_READ_DONE;
    }
    log_range_release(range);
    return ok ? LOG_READ_COLD : LOG_READ_FAILED;
}

/* Returns LOG_READ_COLD if the log changed under it. */
static enum log_read_result try_cold(struct log *log, const struct log_query *query,
                                     struct log_range *range, struct err *err) {
    struct walk walk = {.max_reads = INT32_MAX};
    enum log_read_result result;
    partition_mutex_lock(log->mutex);
    struct segment *segment = begin_cold(log, query, range, &result, err);
    if (!segment || !(walk.descriptor = log_open_segment(log, segment, err))) {
        mutex_unlock(log->mutex);
        return segment ? LOG_READ_FAILED : result;
    }
    shared_ref(segment);
    int64_t generation = log->generation;
    struct place first = {segment->summary.base_offset, 0};
    walk_plan(&walk, segment, query, query->offset >= segment->tail.offset ? segment->tail : first,
              segment->summary.size_bytes);
    bool is_steady = segment->resume.position > 0 && segment->resume.offset == query->offset;
    mutex_unlock(log->mutex);

    int32_t walked_from = walk.cursor.next.position;
    bool ok = walk_run(&walk, query, err) == LOG_READ_DONE;
    struct place start = walk.start, end = walk.end, window_end = end;
    if (ok)
        read_in(&walk.cursor, (struct span){start.position, end.position});
    cursor_close(&walk.cursor);
    if (ok && is_steady && end.position > start.position)
        window_end = walk_ahead(&walk, log, segment, query, end);

    partition_mutex_lock(log->mutex);
    if (generation != log->generation) {
        result = LOG_READ_COLD;
    } else if (ok) {
        segment_mark_checked(segment, (struct span){walked_from, window_end.position});
        segment->window_start = start;
        segment->window_end = window_end;
        segment->resume = end;
        set_range(range, query, shared_ref(walk.descriptor), start, end);
        if (needs_aborts(segment, query, range))
            result = list_aborts_cold(log, segment, query, range, err);
    } else {
        cursor_blame(&walk.cursor, log->path, err);
        log->is_damaged = true;
        result = LOG_READ_FAILED;
    }
    mutex_unlock(log->mutex);
    shared_unref(walk.descriptor);
    shared_unref(segment);
    return result;
}

bool log_read_cold(struct log *log, const struct log_query *query, struct log_range *range,
                   struct err *err) {
    enum log_read_result result = LOG_READ_COLD;
    while (result == LOG_READ_COLD)
        result = try_cold(log, query, range, err);
    return result == LOG_READ_DONE;
}
