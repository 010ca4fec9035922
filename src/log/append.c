/* log/append.c: adding batches at the end: a leader's own, and those that a follower copies. */
#include "log/replicate.h"

#include "log/abort_index.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static bool start_segment(struct log *log, int64_t base_offset, int64_t wall_ms, struct err *err) {
    struct segment *old = log_active_segment(log);
    segment_release_descriptor(old); /* So that its share of the budget goes to the new one. */
    struct segment *segment = segment_new(base_offset, wall_ms);
    struct descriptor *descriptor = segment_open(segment, log->path, log->budget, err);
    if (!descriptor) {
        segment_remove(segment);
        return false;
    }
    shared_unref(descriptor);
    segment_seal(old);
    ARRAY_PUSH(&log->segments, segment);
    log_forget_recent_batches(log);
    log->rolled_ms = wall_ms;
    log->has_unsynced_names = log->wants_checkpoint = true;
    return true;
}

bool log_roll(struct log *log, int64_t wall_ms, struct err *err) {
    ASSERT(log_active_segment(log)->summary.size_bytes > 0);
    return start_segment(log, log_end_offset(log), wall_ms, err);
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

/* `summary` is the active segment's, or what it is about to be. */
static bool must_roll(const struct log *log, const struct segment_summary *summary,
                      const struct batch *batch, int64_t last_offset, int64_t wall_ms) {
    const struct segment *segment = log_active_segment(log);
    if (summary->size_bytes == 0)
        return false;
    int64_t age_ms = summary->first_timestamp >= 0
                         ? add_saturating(batch->max_timestamp, -summary->first_timestamp)
                         : wall_ms - log->rolled_ms;
    return summary->size_bytes > log->config.segment_bytes - batch->size_bytes ||
           age_ms > max_segment_age_ms(log) || last_offset - summary->base_offset > INT32_MAX ||
           index_is_full(&segment->indexes[OFFSET_INDEX], log->config.segment_index_bytes) ||
           index_is_full(&segment->indexes[TIME_INDEX], log->config.segment_index_bytes) ||
           (summary->first_aborted_offset < INT64_MAX &&
            index_is_full(&segment->indexes[ABORT_INDEX], log->config.segment_index_bytes));
}

static bool write_batches(struct log *log, const struct iovec *pieces, int count, struct err *err) {
    struct segment *segment = log_active_segment(log);
    log->has_unsynced_names |= !segment->has_file;
    struct descriptor *descriptor = log_open_segment(log, segment, err);
    if (!descriptor)
        return false;
    int32_t position = segment->summary.size_bytes;
    bool ok = file_write_pieces_at(descriptor->fd, position, pieces, count, err);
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

/* Takes account of a batch that has been written. */
static void add_batch(struct log *log, const struct batch *batch, int64_t wall_ms) {
    struct segment *segment = log_active_segment(log);
    note_recent_batch(log, &segment->summary);
    epochs_note_batch(&log->epochs, batch, segment->summary.end_offset);
    segment_add_batch(segment, batch, log->config.index_interval_bytes);
    segment->modified_ms = wall_ms;
    if (batch->producer_id >= 0)
        abort_index_follow(&log->producers, batch, wall_ms, segment, &log->holds);
    log->size_bytes += batch->size_bytes;
    log->bytes_since_checkpoint += batch->size_bytes;
    log->unflushed_since_ms = MIN(log->unflushed_since_ms, wall_ms);
}

static struct log_appended describe_offsets(const struct log *log, int64_t base_offset,
                                            int64_t last_offset) {
    int64_t unflushed = last_offset + 1 - log->flushed_offset;
    bool awaits_flush =
        unflushed > 0 && (unflushed >= log->config.flush_messages || log->config.flush_ms == 0);
    return (struct log_appended){
        .base_offset = base_offset,
        .last_offset = last_offset,
        .log_append_time = NO_TIMESTAMP,
        .awaits_flush = awaits_flush,
        .wants_flush = awaits_flush || log->wants_checkpoint,
    };
}

static struct log_appended describe_append(const struct log *log, const struct batch *batch,
                                           int64_t last_offset, int64_t timestamp) {
    struct log_appended appended =
        describe_offsets(log, last_offset - batch->last_offset_delta, last_offset);
    if (batch_has(batch, BATCH_LOG_APPEND_TIME))
        appended.log_append_time = timestamp;
    return appended;
}

/* As must_roll() needs it, of a batch that has yet to be written. */
static void foresee_batch(struct segment_summary *summary, const struct batch *batch) {
    if (summary->size_bytes == 0)
        summary->first_timestamp = batch->max_timestamp;
    summary->size_bytes += batch->size_bytes;
    summary->end_offset = batch_last_offset(batch) + 1;
}

/* Whether producers_check() is sure to pass the batch once `last` has passed and been applied. */
static bool carries_on(const struct batch *last, const struct batch *batch) {
    return batch->producer_id == last->producer_id &&
           !((batch->attributes | last->attributes) & BATCH_TRANSACTIONAL) &&
           (batch->producer_id < 0 ||
            (batch->producer_epoch == last->producer_epoch && last->base_sequence >= 0 &&
             batch->base_sequence == sequence_add(batch_last_sequence(last), 1)));
}

/* Stamps the first batch, which the active segment has room for, and those that may join it. */
static int stamp_run(const struct log *log, struct batch *batches, int count, int64_t wall_ms,
                     struct iovec *pieces) {
    struct segment_summary summary = log_active_segment(log)->summary;
    int32_t leader_epoch = MAX(epochs_latest(&log->epochs), 0);
    for (int i = 0; i < count; i++) {
        struct batch *batch = &batches[i];
        if (i > 0 && (!carries_on(batch - 1, batch) ||
                      must_roll(log, &summary, batch, summary.end_offset + batch->last_offset_delta,
                                wall_ms)))
            return i;
        batch_stamp(batch, summary.end_offset, leader_epoch);
        foresee_batch(&summary, batch);
        pieces[i] = (struct iovec){(void *)batch->data, (size_t)batch->size_bytes};
    }
    return count;
}

static bool make_room(struct log *log, const struct batch *batch, int64_t wall_ms,
                      struct err *err) {
    if (batch->size_bytes > log->config.segment_bytes)
        return fail(err, RECORD_LIST_TOO_LARGE, "the batch is %d bytes, but segment.bytes is %d",
                    batch->size_bytes, log->config.segment_bytes);
    int64_t last_offset = log_end_offset(log) + batch->last_offset_delta;
    return !must_roll(log, &log_active_segment(log)->summary, batch, last_offset, wall_ms) ||
           log_roll(log, wall_ms, err);
}

int log_append_run(struct log *log, struct batch *batches, int count, int64_t wall_ms,
                   struct log_appended *appended, struct err *err) {
    ASSERT(count > 0 && count <= LOG_MAX_RUN);
    const struct producer_batch *original;
    if (!log_check_writable(log, err) || !producers_check(&log->producers, batches, &original, err))
        return 0;
    if (original) {
        *appended = describe_append(log, batches, original->last_offset, original->timestamp);
        appended->is_duplicate = true;
        return 1;
    }
    if (!make_room(log, batches, wall_ms, err))
        return 0;
    struct iovec pieces[LOG_MAX_RUN];
    count = stamp_run(log, batches, count, wall_ms, pieces);
    if (!write_batches(log, pieces, count, err))
        return 0;
    for (int i = 0; i < count; i++) {
        const struct batch *batch = &batches[i];
        add_batch(log, batch, wall_ms);
        appended[i] = describe_append(log, batch, batch_last_offset(batch), batch->max_timestamp);
    }
    return count;
}

bool log_append(struct log *log, struct batch *batch, int64_t wall_ms,
                struct log_appended *appended, struct err *err) {
    return log_append_run(log, batch, 1, wall_ms, appended, err) > 0;
}

/* Copied batches that lie side by side and go to the active segment, until they are written. */
struct run {
    struct bytes batches;
    struct segment_summary summary; /* Its size, end offset and first timestamp count them in. */
    int32_t last_epoch;
};

static void run_begin(struct run *run, const struct log *log) {
    *run = (struct run){.summary = log_active_segment(log)->summary,
                        .last_epoch = log_last_batch_epoch(log)};
}

static void run_add(struct run *run, const struct batch *batch) {
    if (run->batches.size == 0)
        run->batches.data = batch->data;
    run->batches.size += (size_t)batch->size_bytes;
    foresee_batch(&run->summary, batch);
    run->last_epoch = batch->leader_epoch;
}

static bool run_write(struct run *run, struct log *log, int64_t wall_ms, struct err *err) {
    struct bytes batches = run->batches;
    if (batches.size > 0 &&
        !write_batches(log, &(struct iovec){(void *)batches.data, batches.size}, 1, err))
        return false;
    struct batch batch;
    for (size_t at = 0; at < batches.size; at += (size_t)batch.size_bytes) {
        ASSERT(batch_parse_header(batches.data + at, &batch, err));
        batch.data = batches.data + at;
        add_batch(log, &batch, wall_ms);
    }
    run_begin(run, log);
    return true;
}

static bool check_copied(const struct run *run, const struct batch *batch, struct err *err) {
    if (batch->base_offset < run->summary.end_offset)
        return fail(err, OFFSET_OUT_OF_RANGE,
                    "a batch starts at offset %" PRId64 ", but the log ends at %" PRId64,
                    batch->base_offset, run->summary.end_offset);
    if (batch->leader_epoch < run->last_epoch)
        return fail(err, OFFSET_OUT_OF_RANGE,
                    "the batch at offset %" PRId64 " has leader epoch %d, but follows one of %d",
                    batch->base_offset, batch->leader_epoch, run->last_epoch);
    return true;
}

/* Before the first gap. It is on disk by the time that the gap has been flushed. */
static bool create_gaps_file(struct log *log, struct err *err) {
    struct directory directory = directory_at(log->path);
    int fd = directory_open(&directory, GAPS_FILE, O_WRONLY | O_CREAT, err);
    file_close(fd);
    if (fd >= 0)
        log->has_gaps_file = log->has_unsynced_names = log->wants_checkpoint = true;
    return fd >= 0;
}

/* See LEAP_OFFSETS. */
static bool leap(struct log *log, int64_t offset, int64_t wall_ms, struct err *err) {
    if (log_active_segment(log)->summary.size_bytes > 0 && !log_roll(log, wall_ms, err))
        return false;
    struct descriptor *descriptor = log_open_segment(log, log_active_segment(log), err);
    shared_unref(descriptor);
    return descriptor && start_segment(log, offset, wall_ms, err);
}

static bool copy_batch(struct log *log, struct run *run, const struct batch *batch, int64_t wall_ms,
                       struct err *err) {
    if (batch->base_offset < 0 || batch->base_offset > INT64_MAX / 2 ||
        batch->last_offset_delta < 0 || batch->last_offset_delta >= LEAP_OFFSETS)
        return fail(err, CORRUPT_MESSAGE,
                    "no batch can start at offset %" PRId64 " and span %d more", batch->base_offset,
                    batch->last_offset_delta);
    int64_t last_offset = batch_last_offset(batch),
            gap = batch->base_offset - run->summary.end_offset;
    if (last_offset < run->summary.end_offset)
        return run_write(run, log, wall_ms, err);
    if (!check_copied(run, batch, err) ||
        (gap > 0 && !log->has_gaps_file && !create_gaps_file(log, err)))
        return false;
    if (gap >= LEAP_OFFSETS || must_roll(log, &run->summary, batch, last_offset, wall_ms)) {
        if (!run_write(run, log, wall_ms, err) ||
            !(gap >= LEAP_OFFSETS ? leap(log, batch->base_offset, wall_ms, err)
                                  : log_roll(log, wall_ms, err)))
            return false;
        run_begin(run, log);
    }
    run_add(run, batch);
    return true;
}

bool log_append_copied(struct log *log, struct bytes batches, int64_t wall_ms,
                       struct log_appended *appended, struct err *err) {
    int64_t base_offset = log_end_offset(log);
    struct run run;
    run_begin(&run, log);
    bool ok = log_check_writable(log, err);
    for (struct batch batch; ok && batches.size > 0;)
        if ((ok = batch_parse(batches, &batch, err) && copy_batch(log, &run, &batch, wall_ms, err)))
            batches = (struct bytes){batches.data + batch.size_bytes,
                                     batches.size - (size_t)batch.size_bytes};
    /* What precedes a batch that was refused is good. */
    if (ok || err->code != KAFKA_STORAGE_ERROR)
        ok = run_write(&run, log, wall_ms, err) && ok;
    *appended = describe_offsets(log, base_offset, log_end_offset(log) - 1);
    return ok;
}
