/* log/log.c: the upkeep and the questions that need no disk. */
#include "log/log.h"

#include "log/flush.h"
#include "log/replicate.h"
#include "log/retention.h"
#include "log/state.h"

#include <errno.h>

/* What goes unused for a whole period is released. */
#define AGING_PERIOD_MS (30 * SECOND_MS)
/* A checkpoint costs several fsyncs, and saves a recovery from reading what it covers. It is
 * written when a period ends with this much to cover, and for less once the log has gone quiet. */
#define BUSY_CHECKPOINT_BYTES (64 * MIB)
#define IDLE_CHECKPOINT_BYTES (128 * KIB)
/* Entries stay in memory until they are saved. */
enum { IDLE_UNSAVED_ABORT_BYTES = 256 };
/* A high watermark that is saved late only shows a restarted leader's consumers less at first. */
enum { HIGH_WATERMARK_PERIODS = 20 };

void log_close(struct log *log) {
    if (!log)
        return;
    for (size_t i = 0; i < log->segments.count; i++)
        segment_remove(log->segments.items[i]);
    ARRAY_FREE(&log->segments);
    producers_free(&log->producers);
    ARRAY_FREE(&log->holds);
    log_expire_newcomers(log, INT64_MAX);
    epochs_free(&log->epochs);
    mutex_destroy(&log->files_mutex);
    mutex_destroy(&log->removal_mutex);
    free(log->recent);
    for (size_t i = 0; i < log->old_paths.count; i++)
        free(log->old_paths.items[i]);
    ARRAY_FREE(&log->old_paths);
    free(log->path);
    free(log);
}

void log_retire(struct log *log) {
    log->is_retired = true;
    for (size_t i = 0; i < log->segments.count; i++)
        segment_release_descriptor(log->segments.items[i]);
}

void log_set_config(struct log *log, const struct log_config *config) {
    log->config = *config;
    if (config->tiering != NOT_TIERED)
        return;
    log->tiered_end_offset = 0;
    log_advance_start_offset(log, log->start_offset);
}

bool log_check_not_retired(const struct log *log, struct err *err) {
    return !log->is_retired || fail(err, UNKNOWN_TOPIC_OR_PARTITION, "the topic has been deleted");
}

bool log_check_writable(const struct log *log, struct err *err) {
    return log_check_not_retired(log, err) &&
           (!log->has_failed ||
            fail(err, KAFKA_STORAGE_ERROR,
                 "%s takes no more writes after a failure of its disk; mend that and restart",
                 log->path));
}

size_t log_count_segments_below(const struct log *log, int64_t offset) {
    size_t low = 0, high = log->segments.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (log->segments.items[middle]->summary.end_offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct segment *log_find_segment(const struct log *log, int64_t offset) {
    size_t low = log_count_segments_below(log, offset);
    while (low < log->segments.count && log->segments.items[low]->summary.size_bytes == 0)
        low++;
    return low < log->segments.count ? log->segments.items[low] : NULL;
}

struct descriptor *log_open_segment(struct log *log, struct segment *segment, struct err *err) {
    struct descriptor *descriptor = segment_open(segment, log->path, log->budget, err);
    log->is_damaged |= !descriptor && errno == ENOENT;
    return descriptor;
}

void log_forget_recent_batches(struct log *log) {
    free(log->recent);
    log->recent = NULL;
}

static void age(struct log *log) {
    const struct segment *active = log_active_segment(log);
    bool is_idle = active->next_tail.position == active->summary.size_bytes;
    if (is_idle)
        log_forget_recent_batches(log);
    if (log->bytes_since_checkpoint >= (is_idle ? IDLE_CHECKPOINT_BYTES : BUSY_CHECKPOINT_BYTES))
        log->wants_checkpoint = true;
    const struct index *aborts = &active->indexes[ABORT_INDEX];
    if (is_idle && index_size_bytes(aborts) - aborts->saved_bytes > IDLE_UNSAVED_ABORT_BYTES)
        log->wants_checkpoint = true;
    if (log->high_watermark != log->saved_high_watermark &&
        ++log->unsaved_periods >= HIGH_WATERMARK_PERIODS)
        log->wants_checkpoint = true;
    for (size_t i = 0; i < log->segments.count; i++)
        segment_age(log->segments.items[i]);
}

unsigned log_tick(struct log *log, int64_t wall_ms) {
    if (log->is_retired)
        return 0;
    if (wall_ms < log->aged_ms || wall_ms - log->aged_ms >= AGING_PERIOD_MS) {
        log->aged_ms = wall_ms;
        age(log);
    }
    int64_t expiration_ms = log->config.producer_id_expiration_ms;
    if (wall_ms < log->expired_ms ||
        wall_ms - log->expired_ms >= MIN(expiration_ms / 8, AGING_PERIOD_MS)) {
        log->expired_ms = wall_ms;
        producers_expire(&log->producers, wall_ms - expiration_ms);
        log_expire_newcomers(log, wall_ms - expiration_ms);
    }
    if (log->has_failed)
        return 0;
    bool flush_is_due =
        log->wants_checkpoint || !log_start_is_saved(log) || log_flush_deadline_ms(log) <= wall_ms;
    return (flush_is_due ? LOG_FLUSH_DUE : 0U) |
           (log_retention_is_due(log, wall_ms) ? LOG_RETENTION_DUE : 0U);
}

int64_t log_start_offset(const struct log *log) { return log->tiered_start_offset; }

int64_t log_end_offset(const struct log *log) {
    return log_active_segment(log)->summary.end_offset;
}

int64_t log_last_stable_offset(const struct log *log, int64_t high_watermark) {
    int64_t unstable_offset = MIN(producers_first_open_offset(&log->producers),
                                  holds_first_offset(&log->holds, high_watermark));
    return MIN(MAX(unstable_offset, log->tiered_start_offset), high_watermark);
}

int64_t log_size_bytes(const struct log *log) { return log->size_bytes; }

bool log_has_failed(const struct log *log) { return log->has_failed; }

bool log_is_damaged(const struct log *log) { return log->is_damaged; }

void log_note_high_watermark(struct log *log, int64_t high_watermark) {
    log->high_watermark = MIN(high_watermark, log_end_offset(log));
    holds_release(&log->holds, log->high_watermark);
}

int64_t log_saved_high_watermark(const struct log *log) {
    return MIN(MAX(log->saved_high_watermark, log->start_offset), log_end_offset(log));
}

int32_t log_last_batch_epoch(const struct log *log) {
    return epochs_of_offset(&log->epochs, log_end_offset(log) - 1);
}

void log_begin_epoch(struct log *log, int32_t leader_epoch) {
    epochs_assign(&log->epochs, leader_epoch, log_end_offset(log));
}

int32_t log_epoch_of_offset(const struct log *log, int64_t offset) {
    return epochs_of_offset(&log->epochs, offset);
}

struct epoch_end log_epoch_end(const struct log *log, int32_t leader_epoch) {
    return epochs_end(&log->epochs, leader_epoch, log_end_offset(log));
}

struct producer_summary *log_list_producers(const struct log *log, struct arena *arena,
                                            int32_t *count) {
    struct producer_summary *summaries =
        ARENA_ARRAY(arena, struct producer_summary, table_count(&log->producers.by_id));
    *count = 0;
    TABLE_EACH(&log->producers.by_id, struct producer, producer, entry) {
        const struct producer_batch *last = producer_last_batch(producer);
        summaries[(*count)++] = (struct producer_summary){
            .producer_id = producer->id,
            .producer_epoch = producer->epoch,
            .last_sequence = last ? last->last_sequence : NO_SEQUENCE,
            .last_timestamp = producer->last_timestamp,
            .coordinator_epoch = producer->coordinator_epoch,
            .transaction_start_offset = producer->transaction_start_offset,
        };
    }
    return summaries;
}
