/* log/retention.c: segments go in three steps. The start offset passes them, a checkpoint records
 * that together with the producers that wrote them, and only then are their files removed. */
#include "log/retention.h"

#include "base/logger.h"
#include "log/state.h"

#include <inttypes.h>

void log_advance_start_offset(struct log *log, int64_t offset) {
    ASSERT(offset <= log_end_offset(log));
    if (offset <= log->start_offset)
        return;
    log->start_offset = offset;
    epochs_drop_front(&log->epochs, offset, log_end_offset(log));
}

/* Why the segment may go if those before it do, or NULL. `size_bytes` leaves those out. */
static const char *reason_to_delete(const struct log *log, size_t number, int64_t size_bytes,
                                    int64_t wall_ms) {
    const struct log_config *config = &log->config;
    const struct segment *segment = log->segments.items[number];
    bool is_active = segment == log_active_segment(log);
    if (is_active && segment->summary.size_bytes == 0)
        return NULL;
    if (log_segment_limit(log, number) <= log->start_offset)
        return "the log start offset";
    if (config->deletes && config->retention_bytes >= 0 &&
        size_bytes - segment->summary.size_bytes >= config->retention_bytes)
        return "retention.bytes";
    if (config->deletes && config->retention_ms >= 0 &&
        wall_ms - segment_age_timestamp(segment) > config->retention_ms)
        return "retention.ms";
    return NULL;
}

static bool compaction_waits_for_roll(const struct log *log, int64_t wall_ms) {
    const struct segment_summary *active = &log_active_segment(log)->summary;
    int64_t since_ms = active->first_timestamp >= 0 ? active->first_timestamp : log->rolled_ms;
    return log->config.compacts && active->size_bytes > 0 &&
           wall_ms - since_ms > log->config.max_compaction_lag_ms;
}

bool log_retention_is_due(const struct log *log, int64_t wall_ms) {
    return reason_to_delete(log, 0, log->size_bytes, wall_ms) ||
           compaction_waits_for_roll(log, wall_ms);
}

struct deletion {
    struct directory directory;
    ARRAY(int64_t) base_offsets;
    int64_t size_bytes, start_offset;
    const char *reason;
};

static bool detach_expired(struct log *log, int64_t high_watermark, int64_t wall_ms,
                           struct deletion *deletion, struct err *err) {
    size_t count = 0;
    for (int64_t left = log->size_bytes; count < log->segments.count; count++) {
        const char *reason = reason_to_delete(log, count, left, wall_ms);
        if (!reason || log_segment_limit(log, count) > high_watermark)
            break;
        deletion->reason = reason;
        left -= log->segments.items[count]->summary.size_bytes;
    }
    /* On a full disk a roll may fail, and the closed segments must go all the same. */
    if ((count == log->segments.count || compaction_waits_for_roll(log, wall_ms)) &&
        !log_roll(log, wall_ms, err) && (count = MIN(count, log->segments.count - 1)) == 0)
        return false;
    if (count == 0)
        return true;
    if (!directory_pin(&deletion->directory, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct segment *segment = log->segments.items[i];
        ARRAY_PUSH(&deletion->base_offsets, segment->summary.base_offset);
        deletion->size_bytes += segment->summary.size_bytes;
        segment_remove(segment);
    }
    ARRAY_REMOVE(&log->segments, 0, count);
    log->size_bytes -= deletion->size_bytes;
    log->wants_checkpoint = true;
    log_advance_start_offset(log, log->segments.items[0]->summary.base_offset);
    deletion->start_offset = log->start_offset;
    return true;
}

/* A checkpoint that fails for want of space must not keep us from making some: recovery accepts a
 * log whose oldest files are gone. But the next segment's name, which is then all that tells the
 * offset, has to be on disk first. */
static bool remove_files(const struct deletion *deletion, bool is_recorded, struct err *err) {
    if (!is_recorded && !directory_sync(&deletion->directory, err))
        return false;
    for (size_t i = 0; i < deletion->base_offsets.count; i++)
        if (!directory_remove_segment(&deletion->directory, deletion->base_offsets.items[i], err))
            return false;
    LOG_INFO("%s: deleted %zu segment(s) of %" PRId64 " bytes, by %s; the log starts at offset "
             "%" PRId64,
             deletion->directory.path, deletion->base_offsets.count, deletion->size_bytes,
             deletion->reason, deletion->start_offset);
    return true;
}

bool log_enforce_retention(struct log *log, int64_t high_watermark, int64_t wall_ms,
                           struct err *err) {
    mutex_lock(&log->removal_mutex);
    struct deletion deletion = {.directory = directory_at(log->path)};
    mutex_lock(&log->files_mutex);
    mutex_lock(log->mutex);
    bool ok = log_check_writable(log, err) &&
              detach_expired(log, high_watermark, wall_ms, &deletion, err);
    bool wants_checkpoint = log->wants_checkpoint;
    mutex_unlock(log->mutex);
    ok = ok && (!wants_checkpoint || log_checkpoint_holding_files(log, err));
    mutex_unlock(&log->files_mutex);

    if (deletion.base_offsets.count > 0)
        ok = remove_files(&deletion, ok, err) && ok;
    mutex_unlock(&log->removal_mutex);
    ARRAY_FREE(&deletion.base_offsets);
    directory_unpin(&deletion.directory);
    return ok;
}
