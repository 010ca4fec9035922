#include "log/index_load.h"

#include "base/logger.h"
#include "log/abort_index.h"
#include "log/cursor.h"

#include <errno.h>
#include <fcntl.h>

static bool scan(const struct log *log, int fd, const struct segment_summary *summary,
                 int32_t index_interval_bytes, struct segment *rebuilt, struct err *err) {
    struct cursor cursor;
    cursor_open(&cursor, fd, summary);
    bool ok = true;
    for (struct batch batch; ok && !cursor_is_done(&cursor);) {
        ok = cursor_next(&cursor, &batch, err) || cursor_blame(&cursor, log->path, err);
        if (ok)
            segment_add_batch(rebuilt, &batch, index_interval_bytes);
    }
    cursor_close(&cursor);
    return ok;
}

/* All three hold both mutexes on entry and on return, and let go of the partition's meanwhile. */

static bool rebuild_sparse(struct log *log, struct segment *segment, struct segment *rebuilt,
                           struct err *err) {
    struct descriptor *descriptor = log_open_segment(log, segment, err);
    if (!descriptor)
        return false;
    struct segment_summary summary = segment->summary;
    int32_t interval_bytes = log->config.index_interval_bytes;
    mutex_unlock(log->mutex);
    bool ok = scan(log, descriptor->fd, &summary, interval_bytes, rebuilt, err);
    shared_unref(descriptor);
    partition_mutex_lock(log->mutex);
    log->is_damaged |= !ok;
    if (ok)
        segment_mark_checked(segment, (struct span){0, summary.size_bytes});
    segment_seal(rebuilt);
    return ok;
}

static bool rebuild_aborts(struct log *log, const struct segment *segment, struct segment *rebuilt,
                           struct err *err) {
    size_t number = log_count_segments_below(log, segment->summary.base_offset);
    struct directory directory = directory_at(log->path);
    struct producers producers = {0};
    bool ok = directory_pin(&directory, err);
    for (size_t i =
             abort_index_find_source(log, number, producers_first_open_offset(&log->producers));
         ok && i <= number; i++) {
        struct segment_summary summary = log->segments.items[i]->summary;
        mutex_unlock(log->mutex);
        ok = abort_index_replay(&directory, &summary, &producers, i == number ? rebuilt : NULL,
                                NULL, 0, err);
        partition_mutex_lock(log->mutex);
        log->is_damaged |= !ok && err->code == CORRUPT_MESSAGE;
    }
    producers_free(&producers);
    directory_unpin(&directory);
    return ok;
}

static bool rebuild(struct log *log, struct segment *segment, enum index_kind kind,
                    const struct err *cause, struct err *err) {
    if (segment->is_removed || log->is_retired || segment->indexes[kind].dropped_bytes == 0)
        return true;
    struct segment_summary *summary = &segment->summary;
    struct segment *rebuilt = segment_new(summary->base_offset, 0);
    bool ok = (kind == ABORT_INDEX ? rebuild_aborts(log, segment, rebuilt, err)
                                   : rebuild_sparse(log, segment, rebuilt, err));
    if (ok) {
        index_repair_front(&segment->indexes[kind], &rebuilt->indexes[kind]);
        if (kind == TIME_INDEX)
            summary->indexed_timestamp =
                MAX(summary->indexed_timestamp, rebuilt->summary.indexed_timestamp);
        summary->first_aborted_offset =
            MIN(summary->first_aborted_offset, rebuilt->summary.first_aborted_offset);
        log->wants_checkpoint = true;
        mutex_unlock(log->mutex);
        LOG_WARN("rebuilt the index %s/%s: %s", log->path,
                 index_file_name(kind, rebuilt->summary.base_offset).text, cause->message);
        partition_mutex_lock(log->mutex);
    }
    shared_unref(rebuilt);
    return ok;
}

static bool load(struct log *log, struct segment *segment, enum index_kind kind, bool holds_files,
                 struct err *err) {
    struct index *index = &segment->indexes[kind];
    const struct index wanted = *index;
    struct directory directory = directory_at(log->path);
    struct err cause;
    int fd = directory_open(&directory, index_file_name(kind, segment->summary.base_offset).text,
                            O_RDONLY, &cause);
    if (fd < 0 && errno != ENOENT) {
        *err = cause;
        return false;
    }
    shared_ref(segment);
    mutex_unlock(log->mutex);

    struct buffer front = {0};
    bool is_whole = fd >= 0 && index_read_front(&wanted, fd, &front, &cause), ok = true;
    file_close(fd);
    if (is_whole) {
        partition_mutex_lock(log->mutex);
        if (index->dropped_bytes == wanted.dropped_bytes &&
            index->dropped_crc == wanted.dropped_crc)
            index_restore_front(index, &front);
    } else if (holds_files) {
        partition_mutex_lock(log->mutex);
        ok = rebuild(log, segment, kind, &cause, err);
    } else {
        mutex_lock(&log->files_mutex);
        partition_mutex_lock(log->mutex);
        ok = rebuild(log, segment, kind, &cause, err);
        mutex_unlock(&log->files_mutex);
    }
    buffer_free(&front);
    shared_unref(segment);
    return ok;
}

bool log_load_index(struct log *log, struct segment *segment, enum index_kind kind,
                    struct err *err) {
    return load(log, segment, kind, false, err);
}

bool log_load_indexes_holding_files(struct log *log, struct segment *segment, struct err *err) {
    for (;;) {
        enum index_kind kind = 0;
        while (kind < INDEX_KINDS && segment->indexes[kind].dropped_bytes == 0)
            kind++;
        if (kind == INDEX_KINDS)
            return true;
        if (!log_check_not_retired(log, err) || !load(log, segment, kind, true, err))
            return false;
    }
}
