/* log/log.c: appending, and the upkeep and questions that need no disk. */
#include "log/log.h"

#include "log/flush.h"
#include "log/state.h"

#include <inttypes.h>
#include <unistd.h>

/* What goes unused for a whole period is released. */
#define AGING_PERIOD_MS (30 * SECOND_MS)
/* A checkpoint costs several fsyncs, and saves a recovery from reading what it covers. It is
 * written when a period ends with this much to cover, and for less once the log has gone quiet. */
#define BUSY_CHECKPOINT_BYTES (64 * MIB)
#define IDLE_CHECKPOINT_BYTES (128 * KIB)

void log_close(struct log *log) {
    if (!log)
        return;
    for (size_t i = 0; i < log->segments.count; i++)
        segment_remove(log->segments.items[i]);
    ARRAY_FREE(&log->segments);
    producers_free(&log->producers);
    epochs_free(&log->epochs);
    mutex_destroy(&log->files_mutex);
    free(log->recent);
    free(log->path);
    free(log);
}

void log_retire(struct log *log) {
    log->is_retired = true;
    for (size_t i = 0; i < log->segments.count; i++)
        segment_release_descriptor(log->segments.items[i]);
}

void log_set_config(struct log *log, const struct log_config *config) { log->config = *config; }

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

struct segment *log_find_segment(const struct log *log, int64_t offset) {
    size_t low = 0, high = log->segments.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (log->segments.items[middle]->summary.end_offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    while (low < log->segments.count && log->segments.items[low]->summary.size_bytes == 0)
        low++;
    return low < log->segments.count ? log->segments.items[low] : NULL;
}

static void forget_recent_batches(struct log *log) {
    free(log->recent);
    log->recent = NULL;
}

bool log_roll(struct log *log, int64_t wall_ms, struct err *err) {
    struct segment *old = log_active_segment(log);
    ASSERT(old->summary.size_bytes > 0);
    segment_release_descriptor(old); /* So that its share of the budget goes to the new one. */
    struct segment *segment = segment_new(old->summary.end_offset, wall_ms);
    struct descriptor *descriptor = segment_open(segment, log->path, log->budget, err);
    if (!descriptor) {
        segment_remove(segment);
        return false;
    }
    shared_unref(descriptor);
    segment_seal(old);
    ARRAY_PUSH(&log->segments, segment);
    forget_recent_batches(log);
    log->rolled_ms = wall_ms;
    log->has_unsynced_names = log->wants_checkpoint = true;
    return true;
}

static int64_t max_segment_age_ms(const struct log *log) {
    const struct log_config *config = &log->config;
    int64_t age_ms = config->segment_ms;
    if (config->compacts)
        age_ms = MIN(age_ms, config->max_compaction_lag_ms);
    int64_t jitter_ms = MIN(config->segment_jitter_ms, config->segment_ms);
    if (jitter_ms <= 0)
        return age_ms;
    struct rng rng =
        rng_from_seed(log->jitter_seed + (uint64_t)log_active_segment(log)->summary.base_offset);
    return age_ms - (int64_t)rng_below(&rng, (uint64_t)jitter_ms);
}

static bool must_roll(const struct log *log, const struct batch *batch, int64_t wall_ms) {
    const struct segment *segment = log_active_segment(log);
    const struct segment_summary *summary = &segment->summary;
    if (summary->size_bytes == 0)
        return false;
    int64_t age_ms = summary->first_timestamp >= 0
                         ? add_saturating(batch->max_timestamp, -summary->first_timestamp)
                         : wall_ms - log->rolled_ms;
    return summary->size_bytes > log->config.segment_bytes - batch->size_bytes ||
           age_ms > max_segment_age_ms(log) ||
           summary->end_offset + batch->last_offset_delta - summary->base_offset > INT32_MAX ||
           index_is_full(&segment->indexes[OFFSET_INDEX], log->config.segment_index_bytes) ||
           index_is_full(&segment->indexes[TIME_INDEX], log->config.segment_index_bytes);
}

static bool write_batch(struct log *log, struct segment *segment, const struct batch *batch,
                        struct err *err) {
    log->has_unsynced_names |= !segment->has_file;
    struct descriptor *descriptor = segment_open(segment, log->path, log->budget, err);
    if (!descriptor)
        return false;
    int32_t position = segment->summary.size_bytes;
    bool ok = file_write_at(descriptor->fd, position, batch->data, (size_t)batch->size_bytes, err);
    if (!ok && ftruncate(descriptor->fd, position) != 0)
        log->has_failed = true;
    shared_unref(descriptor);
    return ok || err_prefix(err, "%s/%s", log->path,
                            file_name_of(segment->summary.base_offset, LOG_SUFFIX).text);
}

static void note_recent_batch(struct log *log, const struct segment_summary *before) {
    if (!log->recent)
        log->recent = NEW(struct recent_batches);
    int64_t slot = log->recent->count++ % RECENT_BATCHES;
    log->recent->slots[slot].relative_offset = (int32_t)(before->end_offset - before->base_offset);
    log->recent->slots[slot].position = before->size_bytes;
}

static struct log_appended describe_append(const struct log *log, const struct batch *batch,
                                           int64_t last_offset, int64_t timestamp) {
    int64_t unflushed = last_offset + 1 - log->flushed_offset;
    bool awaits_flush =
        unflushed > 0 && (unflushed >= log->config.flush_messages || log->config.flush_ms == 0);
    return (struct log_appended){
        .base_offset = last_offset - batch->last_offset_delta,
        .last_offset = last_offset,
        .log_append_time = batch_has(batch, BATCH_LOG_APPEND_TIME) ? timestamp : NO_TIMESTAMP,
        .awaits_flush = awaits_flush,
        .wants_flush = awaits_flush || log->wants_checkpoint,
    };
}

bool log_append(struct log *log, struct batch *batch, int64_t wall_ms,
                struct log_appended *appended, struct err *err) {
    const struct producer_batch *original;
    if (!log_check_writable(log, err) || !producers_check(&log->producers, batch, &original, err))
        return false;
    if (original) {
        *appended = describe_append(log, batch, original->last_offset, original->timestamp);
        appended->is_duplicate = true;
        return true;
    }
    if (batch->size_bytes > log->config.segment_bytes)
        return fail(err, RECORD_LIST_TOO_LARGE, "the batch is %d bytes, but segment.bytes is %d",
                    batch->size_bytes, log->config.segment_bytes);
    if (must_roll(log, batch, wall_ms) && !log_roll(log, wall_ms, err))
        return false;

    struct segment *segment = log_active_segment(log);
    batch_stamp(batch, segment->summary.end_offset, MAX(epochs_latest(&log->epochs), 0));
    if (!write_batch(log, segment, batch, err))
        return false;
    note_recent_batch(log, &segment->summary);
    segment_add_batch(segment, batch, log->config.index_interval_bytes);
    segment->modified_ms = wall_ms;
    epochs_assign(&log->epochs, batch->leader_epoch, batch->base_offset);
    producers_apply(&log->producers, batch, wall_ms);
    log->size_bytes += batch->size_bytes;
    log->bytes_since_checkpoint += batch->size_bytes;
    log->unflushed_since_ms = MIN(log->unflushed_since_ms, wall_ms);
    *appended = describe_append(log, batch, batch_last_offset(batch), batch->max_timestamp);
    return true;
}

static void age(struct log *log) {
    const struct segment *active = log_active_segment(log);
    bool is_idle = active->next_tail.position == active->summary.size_bytes;
    if (is_idle)
        forget_recent_batches(log);
    if (log->bytes_since_checkpoint >= (is_idle ? IDLE_CHECKPOINT_BYTES : BUSY_CHECKPOINT_BYTES))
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
    }
    if (log->has_failed)
        return 0;
    bool flush_is_due = log->wants_checkpoint || log->saved_start_offset < log->start_offset ||
                        log_flush_deadline_ms(log) <= wall_ms;
    return (flush_is_due ? LOG_FLUSH_DUE : 0U) |
           (log_retention_is_due(log, wall_ms) ? LOG_RETENTION_DUE : 0U);
}

int64_t log_start_offset(const struct log *log) { return log->start_offset; }

int64_t log_end_offset(const struct log *log) {
    return log_active_segment(log)->summary.end_offset;
}

int64_t log_last_stable_offset(const struct log *log, int64_t high_watermark) {
    int64_t first_open = MAX(producers_first_open_offset(&log->producers), log->start_offset);
    return MIN(first_open, high_watermark);
}

int64_t log_size_bytes(const struct log *log) { return log->size_bytes; }

bool log_has_failed(const struct log *log) { return log->has_failed; }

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
