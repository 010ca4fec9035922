/* log/cleaner.c: one pass of compaction. It learns the keys of the dirty segments, then rewrites
 * the log from its start, a group of neighbouring segments into one. The groups are swapped in
 * oldest first, so that a pass which stops anywhere has never dropped a tombstone or a marker while
 * something that it cancels remains. */
#include "log/cleaner.h"

#include "base/logger.h"
#include "log/abort_index.h"
#include "log/cursor.h"
#include "log/flush.h"
#include "log/sieve.h"
#include "log/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

enum { PACE_BYTES = 1024 * 1024, WRITE_BYTES = 256 * 1024 };
#define RETRY_AFTER_MS (10 * MINUTE_MS)
#define RETRY_FOR_ROOM_MS (10 * SECOND_MS)

static int64_t first_dirty_offset(const struct log *log) {
    return MAX(log->first_dirty_offset, log->start_offset);
}

/* The closed segments below the last stable offset, up to the first dirty one that is too young. */
static size_t count_cleanable(const struct log *log, int64_t high_watermark, int64_t wall_ms) {
    int64_t stable_offset = log_last_stable_offset(log, high_watermark);
    int64_t lag_ms = log->config.min_compaction_lag_ms;
    size_t count = 0;
    for (; count + 1 < log->segments.count && log_segment_limit(log, count) <= stable_offset;
         count++) {
        const struct segment *segment = log->segments.items[count];
        if (lag_ms > 0 && segment->summary.end_offset > first_dirty_offset(log) &&
            wall_ms - segment_age_timestamp(segment) < lag_ms)
            break;
    }
    return count;
}

struct log_dirtiness log_dirtiness(const struct log *log, int64_t high_watermark, int64_t wall_ms) {
    if (!log->config.compacts || log->is_being_cleaned || log->is_retired || log->has_failed ||
        wall_ms < log->clean_again_ms)
        return (struct log_dirtiness){0};
    int64_t total_bytes = 0, dirty_bytes = 0;
    bool is_overdue = false;
    for (size_t i = count_cleanable(log, high_watermark, wall_ms); i > 0; i--) {
        const struct segment *segment = log->segments.items[i - 1];
        const struct segment_summary *summary = &segment->summary;
        total_bytes += summary->size_bytes;
        is_overdue |= summary->delete_horizon_ms <= wall_ms;
        if (summary->end_offset > first_dirty_offset(log) && summary->size_bytes > 0) {
            int64_t since_ms =
                summary->first_timestamp >= 0 ? summary->first_timestamp : segment->modified_ms;
            dirty_bytes += summary->size_bytes;
            is_overdue |= log->has_unfinished_cleaning ||
                          wall_ms - since_ms > log->config.max_compaction_lag_ms;
        }
    }
    double ratio = dirty_bytes > 0 ? (double)dirty_bytes / (double)total_bytes : 0;
    return (struct log_dirtiness){
        .is_due = is_overdue || (dirty_bytes > 0 && ratio >= log->config.min_cleanable_dirty_ratio),
        .ratio = ratio,
    };
}

/* A segment as it was when the pass began. */
struct source {
    struct segment *segment;
    struct segment_summary summary;
    int32_t index_bytes;
    int64_t modified_ms;
};

struct pass {
    struct log *log;
    const struct cleaner_options *options;
    struct log_config config;
    struct directory directory;
    ARRAY(struct source) sources; /* The whole log; only the first `cleanable_count` are changed. */
    size_t cleanable_count;
    struct sieve sieve;
    struct producers kept; /* Of the transactional batches that have been kept so far. */
    int64_t generation;
    bool is_abandoned, met_damage;
    size_t unpaced_bytes;
    int64_t old_bytes, new_bytes;

    /* The segment being written. */
    struct segment *cleaned;
    struct descriptor *descriptor;
    struct buffer unwritten;
};

static void pace(struct pass *pass, size_t bytes) {
    pass->unpaced_bytes += bytes;
    if (pass->unpaced_bytes < PACE_BYTES)
        return;
    const struct cleaner_options *options = pass->options;
    if (options->pace && !options->pace(options->context, pass->unpaced_bytes))
        pass->is_abandoned = true;
    pass->unpaced_bytes = 0;
}

typedef bool batch_step(struct pass *pass, struct batch *batch, struct err *err);

/* Locked. */
static bool is_overtaken(const struct pass *pass) {
    return pass->log->is_retired || pass->log->generation != pass->generation;
}

/* By retention, since the pass began; then so are all before it. */
static bool is_removed(struct pass *pass, const struct source *source) {
    partition_mutex_lock(pass->log->mutex);
    bool result = source->segment->is_removed;
    pass->is_abandoned |= is_overtaken(pass);
    mutex_unlock(pass->log->mutex);
    return result;
}

static bool each_batch(struct pass *pass, const struct source *source, batch_step *step,
                       struct err *err) {
    struct file_name name = file_name_of(source->summary.base_offset, LOG_SUFFIX);
    if (pass->is_abandoned || source->summary.size_bytes == 0)
        return true;
    int fd = directory_open(&pass->directory, name.text, O_RDONLY, err);
    if (fd < 0)
        return is_removed(pass, source);
    struct cursor cursor;
    cursor_open(&cursor, fd, &source->summary);
    bool ok = true;
    for (struct batch batch; ok && !pass->is_abandoned && !cursor_is_done(&cursor);) {
        if (!cursor_next(&cursor, &batch, err)) {
            ok = cursor_blame(&cursor, pass->directory.path, err);
            pass->met_damage = true;
            break;
        }
        pace(pass, (size_t)batch.size_bytes);
        ok = step(pass, &batch, err) ||
             err_prefix(err, "compacting %s/%s", pass->directory.path, name.text);
    }
    cursor_close(&cursor);
    file_close(fd);
    return ok;
}

static bool learn_transactions(struct pass *pass, struct batch *batch, struct err *err) {
    (void)err;
    sieve_learn_transactions(&pass->sieve, batch);
    return true;
}

static bool learn_keys(struct pass *pass, struct batch *batch, struct err *err) {
    return sieve_learn_keys(&pass->sieve, batch, err);
}

/* A transaction's marker may be anywhere after its batches, the active segment included. */
static bool learn(struct pass *pass, struct err *err) {
    struct sieve *sieve = &pass->sieve;
    const struct source *sources = pass->sources.items;
    for (size_t i = 0; i < pass->sources.count; i++)
        if (sources[i].summary.has_transactions &&
            !each_batch(pass, &sources[i], learn_transactions, err))
            return false;
    size_t count = 0;
    for (; count < pass->cleanable_count && !sieve->is_full; count++) {
        if (sources[count].summary.size_bytes > 0)
            sieve->end_offset = sources[count].summary.end_offset;
        if (sources[count].summary.end_offset > sieve->dirty_offset &&
            !each_batch(pass, &sources[count], learn_keys, err))
            return false;
    }
    pass->cleanable_count = count;
    return true;
}

static bool write_out(struct pass *pass, struct err *err) {
    struct buffer *unwritten = &pass->unwritten;
    int64_t position = pass->cleaned->summary.size_bytes - (int64_t)unwritten->size;
    if (!file_write_at(pass->descriptor->fd, position, unwritten->data, unwritten->size, err))
        return false;
    pace(pass, unwritten->size);
    unwritten->size = 0;
    return true;
}

static bool filter_batch(struct pass *pass, struct batch *batch, struct err *err) {
    struct segment_summary *summary = &pass->cleaned->summary;
    bool was_overdue =
        batch_has(batch, BATCH_DELETE_HORIZON) && batch->base_timestamp <= pass->sieve.wall_ms;
    if (!sieve_filter(&pass->sieve, batch, err))
        return false;
    if (batch->size_bytes == 0)
        return true;
    if (batch->size_bytes > INT32_MAX - summary->size_bytes)
        return fail(err, KAFKA_STORAGE_ERROR, "the result would be larger than a segment can be");
    int64_t horizon_ms = summary->delete_horizon_ms;
    segment_add_batch(pass->cleaned, batch, pass->config.index_interval_bytes);
    if (batch_has(batch, BATCH_TRANSACTIONAL))
        abort_index_follow(&pass->kept, batch, 0, pass->cleaned, NULL);
    /* A marker that has had to stay beyond its horizon must not make the log due for ever. */
    if (was_overdue && batch_has(batch, BATCH_CONTROL))
        summary->delete_horizon_ms = horizon_ms;
    buffer_append(&pass->unwritten, batch->data, (size_t)batch->size_bytes);
    return pass->unwritten.size < WRITE_BYTES || write_out(pass, err);
}

static bool write_group(struct pass *pass, const struct source *group, size_t count,
                        const char *name, struct err *err) {
    for (size_t i = 0; i < count; i++)
        if (!each_batch(pass, &group[i], filter_batch, err))
            return false;
    if (pass->is_abandoned)
        return true;
    /* Records without timestamps age by the file's, which compaction must not renew. */
    int64_t modified_ms = pass->cleaned->modified_ms;
    struct timespec modified = {modified_ms / SECOND_MS, modified_ms % SECOND_MS * 1000000};
    bool ok = write_out(pass, err);
    futimens(pass->descriptor->fd, (struct timespec[]){modified, modified});
    segment_seal(pass->cleaned);
    segment_cool(pass->cleaned);
    return (ok && file_sync(pass->descriptor->fd, err)) ||
           directory_blame(&pass->directory, name, err);
}

static bool swap_group(struct pass *pass, const struct source *group, size_t count, bool *is_done,
                       struct err *err) {
    struct segment **old = NEW_ARRAY(struct segment *, count);
    int64_t old_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        old[i] = group[i].segment;
        old_bytes += group[i].summary.size_bytes;
    }
    bool ok = swap_segments(pass->log, pass->generation, &pass->directory, old, count,
                            pass->cleaned, pass->descriptor, is_done, err);
    if (*is_done) {
        pass->old_bytes += old_bytes;
        pass->new_bytes += pass->cleaned->summary.size_bytes;
    }
    free(old);
    return ok;
}

static bool clean_group(struct pass *pass, const struct source *group, size_t count, bool *is_done,
                        struct err *err) {
    int64_t base_offset = group[0].summary.base_offset;
    struct file_name name = file_name_of(base_offset, CLEANED_SUFFIX);
    int fd = directory_open(&pass->directory, name.text, O_RDWR | O_CREAT | O_TRUNC, err);
    if (fd < 0)
        return false;
    pass->descriptor = descriptor_take(fd);
    pass->cleaned = segment_new(base_offset, group[count - 1].modified_ms);
    bool ok = write_group(pass, group, count, name.text, err) &&
              (pass->is_abandoned || swap_group(pass, group, count, is_done, err));
    struct err ignored; /* Recovery removes it too. */
    if (!ok || !*is_done)
        (void)!directory_remove(&pass->directory, name.text, &ignored);
    shared_unref(pass->cleaned);
    shared_unref(pass->descriptor);
    return ok;
}

/* As many segments as would make one, even if nothing were removed. */
static size_t count_group(const struct pass *pass, size_t first) {
    const struct source *sources = pass->sources.items;
    int64_t size_bytes = sources[first].summary.size_bytes,
            index_bytes = sources[first].index_bytes;
    size_t next = first + 1;
    for (; next < pass->cleanable_count; next++) {
        size_bytes += sources[next].summary.size_bytes;
        index_bytes += sources[next].index_bytes;
        if (size_bytes > pass->config.segment_bytes ||
            index_bytes > pass->config.segment_index_bytes ||
            sources[next].summary.end_offset - sources[first].summary.base_offset > INT32_MAX)
            break;
    }
    return next - first;
}

static bool run(struct pass *pass, struct err *err) {
    /* Recovery takes a gap above the recovery point for a loss, and reads producers from batches
     * above their snapshot, so only what a checkpoint covers may be cleaned. */
    if (!log_checkpoint(pass->log, err) || !learn(pass, err))
        return false;
    for (size_t first = 0; first < pass->cleanable_count && !pass->is_abandoned;) {
        const struct source *group = &pass->sources.items[first];
        if (is_removed(pass, group) || pass->is_abandoned) {
            producers_free(&pass->kept);
            first++;
            continue;
        }
        size_t count = count_group(pass, first);
        bool is_done =
            false; /* If not, retention has taken its front, and the rest is done again. */
        if (!clean_group(pass, group, count, &is_done, err))
            return false;
        producers_expire(&pass->kept, 0);
        first += is_done ? count : 0;
    }
    return true;
}

static int32_t largest_index_bytes(const struct segment *segment) {
    int32_t size_bytes = 0;
    for (int kind = 0; kind < INDEX_KINDS; kind++)
        size_bytes = MAX(size_bytes, index_size_bytes(&segment->indexes[kind]));
    return size_bytes;
}

/* Leaves `cleanable_count` at 0 if there is nothing to do. */
static bool plan(struct pass *pass, struct err *err) {
    struct log *log = pass->log;
    const struct cleaner_options *options = pass->options;
    if (!log_check_writable(log, err))
        return false;
    size_t count = count_cleanable(log, options->high_watermark, options->wall_ms);
    if (!log->config.compacts || log->is_being_cleaned || count == 0)
        return true;
    if (!directory_pin(&pass->directory, err))
        return false;
    log->is_being_cleaned = true;
    pass->generation = log->generation;
    pass->cleanable_count = count;
    pass->config = log->config;
    for (size_t i = 0; i < log->segments.count; i++) {
        struct segment *segment = log->segments.items[i];
        ARRAY_PUSH(&pass->sources, (struct source){
                                       .segment = shared_ref(segment),
                                       .summary = segment->summary,
                                       .index_bytes = largest_index_bytes(segment),
                                       .modified_ms = segment->modified_ms,
                                   });
    }
    pass->sieve = (struct sieve){
        .wall_ms = options->wall_ms,
        .delete_retention_ms = log->config.delete_retention_ms,
        .dirty_offset = first_dirty_offset(log),
        .mapped_offset = log_segment_limit(log, count - 1),
        .keys = {.max_bytes = options->max_map_bytes, .seed = options->hash_seed},
    };
    sieve_note_producers(&pass->sieve, &log->producers);
    return true;
}

static bool commit(struct pass *pass, bool succeeded, bool lacked_room) {
    struct log *log = pass->log;
    log->is_being_cleaned = false;
    pass->is_abandoned |= is_overtaken(pass);
    if (pass->is_abandoned && (succeeded || is_overtaken(pass)))
        return true;
    if (!succeeded) {
        log->is_damaged |= pass->met_damage;
        log->clean_again_ms =
            pass->options->wall_ms + (lacked_room ? RETRY_FOR_ROOM_MS : RETRY_AFTER_MS);
        return false;
    }
    log->first_dirty_offset = MAX(log->first_dirty_offset, pass->sieve.mapped_offset);
    log->has_unfinished_cleaning = pass->sieve.is_full;
    log->wants_checkpoint = true;
    return true;
}

bool log_clean(struct log *log, const struct cleaner_options *options, struct err *err) {
    partition_mutex_lock(log->mutex);
    struct pass pass = {.log = log, .options = options, .directory = directory_at(log->path)};
    bool ok = plan(&pass, err);
    mutex_unlock(log->mutex);
    if (pass.cleanable_count == 0)
        return ok;

    errno = 0;
    ok = run(&pass, err);
    bool lacked_room = errno_is_shortage(errno);
    partition_mutex_lock(log->mutex);
    ok = commit(&pass, ok, lacked_room);
    mutex_unlock(log->mutex);
    if (ok && !pass.is_abandoned)
        LOG_INFO("%s: compacted up to offset %" PRId64 ", from %" PRId64 " bytes to %" PRId64
                 "; removed %" PRId64 " records, with %zu keys in %zu bytes of memory%s",
                 pass.directory.path, pass.sieve.mapped_offset, pass.old_bytes, pass.new_bytes,
                 pass.sieve.removed_records, pass.sieve.keys.key_count,
                 key_map_size_bytes(&pass.sieve.keys),
                 pass.sieve.is_full ? ", which was all that fitted" : "");
    for (size_t i = 0; i < pass.sources.count; i++)
        shared_unref(pass.sources.items[i].segment);
    ARRAY_FREE(&pass.sources);
    sieve_free(&pass.sieve);
    producers_free(&pass.kept);
    buffer_free(&pass.unwritten);
    directory_unpin(&pass.directory);
    return ok;
}
