/* log/retention.c: segments go in three steps. The start offset passes them, a checkpoint records
 * that together with the producers that wrote them, and only then are their files removed. */
#include "log/retention.h"

#include "base/logger.h"
#include "log/state.h"

#include <inttypes.h>

void log_advance_start_offset(struct log *log, int64_t offset) {
    ASSERT(offset <= log_end_offset(log));
    if (offset <= log->tiered_start_offset)
        return;
    log->tiered_start_offset = offset;
    log->start_offset = MAX(log->start_offset, offset);
    epochs_drop_front(&log->epochs, offset, log_end_offset(log));
}

/* A timestamp in the future must not keep a segment on disk until then (KAFKA-20609). */
static bool is_locally_old(const struct log *log, const struct segment *segment, int64_t wall_ms) {
    int64_t timestamp = segment_age_timestamp(segment);
    return log->config.local_retention_ms >= 0 &&
           wall_ms - (timestamp > wall_ms ? segment->modified_ms : timestamp) >
               log->config.local_retention_ms;
}

/* Whatever its age, a segment stays until the tier has it. */
static const char *reason_to_leave_to_tier(const struct log *log, size_t number, int64_t size_bytes,
                                           int64_t wall_ms) {
    const struct segment *segment = log->segments.items[number];
    int64_t limit_bytes = log->config.local_retention_bytes;
    if (log_segment_limit(log, number) > log->tiered_end_offset)
        return NULL;
    if (limit_bytes >= 0 && size_bytes - segment->summary.size_bytes >= limit_bytes)
        return "local.retention.bytes";
    return is_locally_old(log, segment, wall_ms) ? "local.retention.ms" : NULL;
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
    if (config->tiering == TIERED)
        return reason_to_leave_to_tier(log, number, size_bytes, wall_ms);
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

static bool tiering_waits_for_roll(const struct log *log, int64_t wall_ms) {
    const struct segment *active = log_active_segment(log);
    return log->config.tiering == TIERED && active->summary.size_bytes > 0 &&
           (is_locally_old(log, active, wall_ms) ||
            (log->config.local_retention_bytes == 0 && log->segments.count == 1));
}

static bool is_roll_awaited(const struct log *log, int64_t wall_ms) {
    return compaction_waits_for_roll(log, wall_ms) || tiering_waits_for_roll(log, wall_ms);
}

bool log_retention_is_due(const struct log *log, int64_t wall_ms) {
    return reason_to_delete(log, 0, log->size_bytes, wall_ms) || is_roll_awaited(log, wall_ms);
}

struct deletion {
    struct directory directory;
    ARRAY(int64_t) base_offsets;
    int64_t size_bytes, start_offset;
    const char *reason;
    bool is_by_retention; /* And not only because the start offset has passed them. */
};

static bool detach_expired(struct log *log, int64_t high_watermark, int64_t wall_ms,
                           struct deletion *deletion, struct err *err) {
    size_t count = 0;
    for (int64_t left = log->size_bytes; count < log->segments.count; count++) {
        const char *reason = reason_to_delete(log, count, left, wall_ms);
        if (!reason || log_segment_limit(log, count) > high_watermark)
            break;
        deletion->reason = reason;
        deletion->is_by_retention = log_segment_limit(log, count) > log->start_offset;
        left -= log->segments.items[count]->summary.size_bytes;
    }
    /* On a full disk a roll may fail, and the closed segments must go all the same. */
    if ((count == log->segments.count || is_roll_awaited(log, wall_ms)) &&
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
    log->start_offset = MAX(log->start_offset, log->segments.items[0]->summary.base_offset);
    if (log->config.tiering != TIERED && deletion->is_by_retention)
        log_advance_start_offset(log, log->start_offset);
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
    LOG_INFO("%s: deleted %zu segment(s) of %" PRId64 " bytes, by %s; its files start at offset "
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
    partition_mutex_lock(log->mutex);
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
