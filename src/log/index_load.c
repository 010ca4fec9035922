#include "log/index_load.h"

#include "base/logger.h"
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

/* Holds both mutexes on entry and on return. */
static bool rebuild(struct log *log, struct segment *segment, enum index_kind kind,
                    const struct err *cause, struct err *err) {
    if (segment->is_removed || log->is_retired || segment->indexes[kind].dropped_bytes == 0)
        return true;
    struct descriptor *descriptor = log_open_segment(log, segment, err);
    if (!descriptor)
        return false;
    struct segment_summary summary = segment->summary;
    int32_t interval_bytes = log->config.index_interval_bytes;
    mutex_unlock(log->mutex);

    struct segment *rebuilt = segment_new(summary.base_offset, 0);
    bool ok = scan(log, descriptor->fd, &summary, interval_bytes, rebuilt, err);
    shared_unref(descriptor);
    if (ok)
        LOG_WARN("rebuilt the index %s/%s: %s", log->path,
                 index_file_name(kind, summary.base_offset).text, cause->message);

    mutex_lock(log->mutex);
    log->is_damaged |= !ok;
    if (ok) {
        segment_seal(rebuilt);
        index_repair_front(&segment->indexes[kind], &rebuilt->indexes[kind]);
        if (kind == TIME_INDEX)
            segment->summary.indexed_timestamp =
                MAX(segment->summary.indexed_timestamp, rebuilt->summary.indexed_timestamp);
        segment_mark_checked(segment, (struct span){0, summary.size_bytes});
        log->wants_checkpoint = true;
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
        mutex_lock(log->mutex);
        if (index->dropped_bytes == wanted.dropped_bytes &&
            index->dropped_crc == wanted.dropped_crc)
            index_restore_front(index, &front);
    } else if (holds_files) {
        mutex_lock(log->mutex);
        ok = rebuild(log, segment, kind, &cause, err);
    } else {
        mutex_lock(&log->files_mutex);
        mutex_lock(log->mutex);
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
        enum index_kind kind =
            segment->indexes[OFFSET_INDEX].dropped_bytes > 0 ? OFFSET_INDEX : TIME_INDEX;
        if (segment->indexes[kind].dropped_bytes == 0)
            return true;
        if (!log_check_not_retired(log, err) || !load(log, segment, kind, true, err))
            return false;
    }
}
