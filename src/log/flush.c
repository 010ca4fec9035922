/* log/flush.c: a flush is planned under the partition's mutex, run without it, and committed under
 * it again. Data reaches the disk before anything that speaks of it, and the checkpoint goes last.
 */
#include "log/flush.h"

#include "log/checkpoint.h"
#include "log/identity.h"
#include "os/pool.h"

#include <fcntl.h>
#include <unistd.h>

/* From this many logs on, syncing a whole file system is quicker than syncing their files. */
enum { MANY_LOGS = 100 };

/* While `files_mutex` is held no segment leaves the log, so these need no references. */
struct unsynced_segment {
    struct segment *segment;
    struct descriptor *descriptor; /* NULL if it has to be opened. */
    int64_t base_offset;
    int32_t size_bytes;
};

struct unsaved_index {
    struct index *index;
    struct index_update update;
};

struct flush {
    struct log *log;
    enum durability durability; /* UNSYNCED when syncfs() comes before and after. */
    struct directory directory;
    struct arena arena;

    int64_t end_offset, unflushed_since_ms;
    struct start_offsets start;
    bool moves_start;
    ARRAY(struct unsynced_segment) segments;
    bool syncs_names, syncs_identity;
    bool sync_failed;

    bool checkpoints;
    int64_t covered_bytes, high_watermark;
    struct snapshot old_snapshots[3];
    struct fallbacks fallbacks;
    ARRAY(struct unsaved_index) indexes;
    struct buffer snapshot, epochs, checkpoint;
};

static bool checkpoint_is_stale(const struct log *log) {
    return log->wants_checkpoint || log->recovery_point != log_end_offset(log) ||
           log->saved_high_watermark != log->high_watermark;
}

static void plan_checkpoint(struct flush *flush) {
    struct log *log = flush->log;
    for (size_t i = 0; i < log->segments.count; i++) {
        struct segment *segment = log->segments.items[i];
        for (struct index *index = segment->indexes; index < segment->indexes + INDEX_KINDS;
             index++)
            if (!index_is_saved(index))
                ARRAY_PUSH(&flush->indexes,
                           (struct unsaved_index){index, index_plan_update(index, &flush->arena)});
    }
    if (table_count(&log->producers.by_id) > 0)
        producers_encode(&log->producers, &flush->snapshot);
    epochs_format(&log->epochs, &flush->epochs);
    flush->fallbacks =
        fallbacks_choose(log->snapshot, log->fallbacks, log->high_watermark, flush->end_offset);
    checkpoint_format(log, flush->fallbacks, &flush->checkpoint);
    flush->covered_bytes = log->bytes_since_checkpoint;
    flush->high_watermark = log->high_watermark;
    flush->old_snapshots[0] = log->snapshot;
    memcpy(flush->old_snapshots + 1, log->fallbacks.items, sizeof(log->fallbacks.items));
    log->wants_checkpoint = false;
}

static bool plan(struct flush *flush, bool forces_checkpoint, struct err *err) {
    struct log *log = flush->log;
    if (!log_check_writable(log, err))
        return false;
    flush->end_offset = log_end_offset(log);
    flush->start = (struct start_offsets){log->start_offset, log->tiered_start_offset};
    flush->moves_start = !log_start_is_saved(log);
    flush->checkpoints = forces_checkpoint ? checkpoint_is_stale(log) : log->wants_checkpoint;
    flush->syncs_names = log->has_unsynced_names;
    flush->syncs_identity =
        !log->has_synced_identity && (flush->end_offset > 0 || flush->checkpoints);
    bool needs_directory =
        flush->checkpoints || flush->syncs_names || flush->syncs_identity || flush->moves_start;
    for (size_t i = log->segments.count; i > 0; i--) {
        struct segment *segment = log->segments.items[i - 1];
        if (segment->synced_bytes < segment->summary.size_bytes) {
            ARRAY_PUSH(&flush->segments,
                       (struct unsynced_segment){segment, shared_ref(segment->descriptor),
                                                 segment->summary.base_offset,
                                                 segment->summary.size_bytes});
            needs_directory |= !segment->descriptor;
        }
        if (segment->summary.base_offset < log->flushed_offset)
            break;
    }
    if (needs_directory && !directory_pin(&flush->directory, err))
        return false;
    if (flush->checkpoints)
        plan_checkpoint(flush);
    flush->unflushed_since_ms = log->unflushed_since_ms;
    log->unflushed_since_ms = INT64_MAX;
    log->has_unsynced_names = false;
    return true;
}

/* After a failed fsync the kernel may call the pages clean, and a second one would succeed without
 * writing them. So that failure, unlike one to open the file, is final. */
static bool sync_file(struct flush *flush, const char *name, const struct descriptor *descriptor,
                      struct err *err) {
    int fd = descriptor ? descriptor->fd : directory_open(&flush->directory, name, O_RDONLY, err);
    if (fd < 0)
        return false;
    flush->sync_failed = !file_sync(fd, err);
    if (!descriptor)
        file_close(fd);
    return !flush->sync_failed || directory_blame(&flush->directory, name, err);
}

static bool sync_names(struct flush *flush, struct err *err) {
    flush->sync_failed = !directory_sync(&flush->directory, err);
    return !flush->sync_failed;
}

static bool sync_data(struct flush *flush, struct err *err) {
    if (flush->durability == UNSYNCED)
        return true;
    for (size_t i = flush->segments.count; i > 0; i--) {
        const struct unsynced_segment *unsynced = &flush->segments.items[i - 1];
        if (!sync_file(flush, file_name_of(unsynced->base_offset, LOG_SUFFIX).text,
                       unsynced->descriptor, err))
            return false;
    }
    if (flush->syncs_identity &&
        !(sync_file(flush, TOPIC_ID_FILE, NULL, err) && sync_file(flush, "..", NULL, err)))
        return false;
    return !(flush->syncs_names || flush->syncs_identity) || sync_names(flush, err);
}

static void commit_data(struct flush *flush, bool succeeded) {
    struct log *log = flush->log;
    if (!succeeded) {
        log->unflushed_since_ms = MIN(log->unflushed_since_ms, flush->unflushed_since_ms);
        log->has_unsynced_names |= flush->syncs_names;
        return;
    }
    for (size_t i = 0; i < flush->segments.count; i++)
        flush->segments.items[i].segment->synced_bytes = flush->segments.items[i].size_bytes;
    log->flushed_offset = flush->end_offset;
    log->has_synced_identity |= flush->syncs_identity;
}

static bool write_start_offset(struct flush *flush, struct err *err) {
    return identity_write_start_offsets(&flush->directory, flush->start, err) &&
           sync_names(flush, err);
}

static struct snapshot new_snapshot(const struct flush *flush) {
    return (struct snapshot){flush->end_offset, flush->snapshot.size > 0};
}

static bool remove_old_snapshots(const struct flush *flush, struct err *err) {
    for (size_t i = 0; i < COUNT_OF(flush->old_snapshots); i++) {
        struct snapshot old = flush->old_snapshots[i];
        if (old.has_file && !snapshot_is_file(new_snapshot(flush), old.offset) &&
            !fallbacks_have_file(flush->fallbacks, old.offset) &&
            !directory_remove(&flush->directory, file_name_of(old.offset, SNAPSHOT_SUFFIX).text,
                              err))
            return false;
    }
    return true;
}

static bool write_snapshot(struct flush *flush, struct err *err) {
    return flush->snapshot.size == 0 ||
           (directory_replace(&flush->directory,
                              file_name_of(flush->end_offset, SNAPSHOT_SUFFIX).text,
                              buffer_bytes(&flush->snapshot), flush->durability, err) &&
            (flush->durability == UNSYNCED || sync_names(flush, err)));
}

static bool write_checkpoint(struct flush *flush, struct err *err) {
    const struct directory *directory = &flush->directory;
    enum durability durability = flush->durability;
    for (size_t i = 0; i < flush->indexes.count; i++)
        if (!index_write_update(&flush->indexes.items[i].update, directory, durability, err))
            return false;
    if (!directory_replace(directory, EPOCHS_FILE, buffer_bytes(&flush->epochs), durability, err) ||
        !directory_replace(directory, CHECKPOINT_FILE, buffer_bytes(&flush->checkpoint), durability,
                           err) ||
        !(durability == UNSYNCED || sync_names(flush, err)))
        return false;
    return remove_old_snapshots(flush, err);
}

static void commit_files(struct flush *flush, bool succeeded) {
    struct log *log = flush->log;
    log->has_failed |= flush->sync_failed;
    if (!succeeded) {
        log->wants_checkpoint |= flush->checkpoints;
        return;
    }
    log->saved_start = flush->start;
    if (!flush->checkpoints)
        return;
    for (size_t i = 0; i < flush->indexes.count; i++)
        index_commit_update(flush->indexes.items[i].index, &flush->indexes.items[i].update);
    log->recovery_point = flush->end_offset;
    log->saved_high_watermark = flush->high_watermark;
    log->unsaved_periods = 0;
    log->snapshot = new_snapshot(flush);
    log->fallbacks = flush->fallbacks;
    log->bytes_since_checkpoint -= flush->covered_bytes;
}

static void release(struct flush *flush) {
    for (size_t i = 0; i < flush->segments.count; i++)
        shared_unref(flush->segments.items[i].descriptor);
    ARRAY_FREE(&flush->segments);
    ARRAY_FREE(&flush->indexes);
    buffer_free(&flush->snapshot);
    buffer_free(&flush->epochs);
    buffer_free(&flush->checkpoint);
    arena_free(&flush->arena);
    directory_unpin(&flush->directory);
}

static bool flush_holding_files(struct log *log, bool forces_checkpoint, enum durability durability,
                                struct err *err) {
    struct flush flush = {
        .log = log, .durability = durability, .directory = directory_at(log->path)};
    partition_mutex_lock(log->mutex);
    bool ok = plan(&flush, forces_checkpoint, err);
    mutex_unlock(log->mutex);
    if (ok) {
        /* Recovery removes the segments below the start offset unread, so their producers go
         * before it. They may never have been synced, and until it is on disk recovery could cut
         * the log there, so until then nothing after them counts as flushed. */
        bool moves_start = flush.moves_start;
        ok = sync_data(&flush, err) &&
             (!moves_start || (write_snapshot(&flush, err) && write_start_offset(&flush, err)));
        partition_mutex_lock(log->mutex);
        commit_data(&flush, ok);
        mutex_unlock(log->mutex);

        ok = ok && (moves_start || write_snapshot(&flush, err)) &&
             (!flush.checkpoints || write_checkpoint(&flush, err));
        partition_mutex_lock(log->mutex);
        commit_files(&flush, ok);
        if (!ok && log->is_retired) /* Its folder may be gone, which is no fault of the disk. */
            ok = log_check_not_retired(log, err);
        mutex_unlock(log->mutex);
    }
    release(&flush);
    return ok;
}

static bool flush_log(struct log *log, bool forces_checkpoint, enum durability durability,
                      struct err *err) {
    mutex_lock(&log->files_mutex);
    bool ok = flush_holding_files(log, forces_checkpoint, durability, err);
    mutex_unlock(&log->files_mutex);
    return ok;
}

bool log_flush(struct log *log, struct err *err) { return flush_log(log, false, SYNCED, err); }

bool log_checkpoint(struct log *log, struct err *err) { return flush_log(log, true, SYNCED, err); }

bool log_checkpoint_holding_files(struct log *log, struct err *err) {
    return flush_holding_files(log, true, SYNCED, err);
}

int64_t log_flushed_offset(const struct log *log) { return log->flushed_offset; }

bool log_start_is_saved(const struct log *log) {
    return log->saved_start.local >= log->start_offset &&
           log->saved_start.tiered >= log->tiered_start_offset;
}

int64_t log_flush_deadline_ms(const struct log *log) {
    return add_saturating(log->unflushed_since_ms, log->config.flush_ms);
}

struct shutdown {
    ARRAY(struct log *) logs;
    ARRAY(int) file_systems; /* A descriptor in each. */
    enum durability durability;
    atomic_bool has_failed;
    struct err *err;
};

static bool open_file_systems(struct shutdown *shutdown, struct err *err) {
    ARRAY(dev_t) devices = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < shutdown->logs.count; i++) {
        struct directory directory = directory_at(shutdown->logs.items[i]->path);
        struct stat status;
        ok = directory_stat(&directory, ".", &status, err);
        size_t known = 0;
        while (ok && known < devices.count && devices.items[known] != status.st_dev)
            known++;
        if (ok && known == devices.count && (ok = directory_pin(&directory, err))) {
            ARRAY_PUSH(&devices, status.st_dev);
            ARRAY_PUSH(&shutdown->file_systems, directory.fd);
        }
    }
    ARRAY_FREE(&devices);
    return ok;
}

static bool sync_file_systems(const struct shutdown *shutdown, struct err *err) {
    for (size_t i = 0; i < shutdown->file_systems.count; i++)
        if (syncfs(shutdown->file_systems.items[i]) != 0)
            return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot sync a data folder's file system");
    return true;
}

static void checkpoint_one(void *context, size_t number) {
    struct shutdown *shutdown = context;
    struct err err;
    if (!flush_log(shutdown->logs.items[number], true, shutdown->durability, &err) &&
        !atomic_exchange(&shutdown->has_failed, true))
        *shutdown->err = err;
}

bool log_checkpoint_all(struct log *const *logs, size_t count, int max_threads, struct err *err) {
    struct shutdown shutdown = {.durability = SYNCED, .err = err};
    for (size_t i = 0; i < count; i++) {
        struct log *log = logs[i];
        if (!log->is_retired && !log->has_failed &&
            (checkpoint_is_stale(log) || !log_start_is_saved(log)))
            ARRAY_PUSH(&shutdown.logs, log);
    }
    /* If this fails, each log's own fsync finds out whether its files are among those lost. */
    if (shutdown.logs.count >= MANY_LOGS && open_file_systems(&shutdown, err) &&
        sync_file_systems(&shutdown, err))
        shutdown.durability = UNSYNCED;
    parallel_each(shutdown.logs.count, max_threads, checkpoint_one, &shutdown);
    bool ok = shutdown.durability == SYNCED || sync_file_systems(&shutdown, err);
    for (size_t i = 0; i < shutdown.file_systems.count; i++)
        file_close(shutdown.file_systems.items[i]);
    ARRAY_FREE(&shutdown.file_systems);
    ARRAY_FREE(&shutdown.logs);
    return ok && !shutdown.has_failed;
}
