/* log/truncate.c: cutting off the end of a log. What is to be left is worked out while readers
 * carry on, put in place in one step under the partition's mutex, and then made true of the files
 * as trim.h describes. Flushes, retention and compaction's swaps wait meanwhile. */
#include "log/replicate.h"

#include "base/logger.h"
#include "log/cursor.h"
#include "log/index_load.h"
#include "log/retention.h"
#include "log/tiering.h"
#include "log/trim.h"

#include <errno.h>
#include <inttypes.h>

struct truncation {
    struct log *log;
    struct directory directory;
    int64_t offset, wall_ms;
    bool keeps_tier; /* What is only there stays part of the log, as far as it is below the cut. */
    struct log_history *history; /* For one that starts afresh after what is tiered; else NULL. */

    size_t kept_count;     /* Of the segments. */
    struct segment *front; /* Takes the place of the last that is kept; NULL if none is. */
    int64_t first_cut_offset;

    struct producers writers;   /* Those that have a batch cut. */
    ARRAY(struct batch) firsts; /* The header of the first such batch of each. */
    struct producers earlier;   /* As of the cut. */
};

/* Only a control batch comes with its bytes. */
typedef void header_visitor(struct truncation *truncation, const struct batch *batch,
                            struct place end);

/* Unlocked. Visits a segment's batches that end from `from` to below `to`. */
static bool walk_segment(struct truncation *truncation, struct segment *segment, int64_t from,
                         int64_t to, header_visitor *visit, struct err *err) {
    struct log *log = truncation->log;
    struct cursor cursor;
    partition_mutex_lock(log->mutex);
    int64_t skipped = from - segment->summary.base_offset;
    struct descriptor *descriptor = NULL;
    if (log_check_not_retired(log, err) &&
        (skipped <= 0 || log_load_indexes_holding_files(log, segment, err)) &&
        (descriptor = log_open_segment(log, segment, err))) {
        cursor_open(&cursor, descriptor->fd, &segment->summary);
        struct index_entry entry;
        if (index_floor(&segment->indexes[OFFSET_INDEX], skipped, INT64_MAX, &entry))
            cursor_seek_entry(&cursor, entry);
        cursor.checked_until = segment_checked_until(segment, cursor.next.position);
    }
    mutex_unlock(log->mutex);
    if (!descriptor)
        return false;

    bool ok = true;
    for (struct batch batch; ok && !cursor_is_done(&cursor) && cursor.next.offset < to;) {
        int32_t position = cursor.next.position;
        ok = cursor_next(&cursor, &batch, err) &&
             (!batch_has(&batch, BATCH_CONTROL) ||
              (batch.data = cursor_view(&cursor, position, batch.size_bytes, err)));
        if (ok && cursor.next.offset > from && cursor.next.offset <= to)
            visit(truncation, &batch, cursor.next);
    }
    cursor_close(&cursor);
    shared_unref(descriptor);
    if (ok)
        return true;
    partition_mutex_lock(log->mutex);
    log->is_damaged = true;
    mutex_unlock(log->mutex);
    return cursor_blame(&cursor, truncation->directory.path, err);
}

/* With `files_mutex` held and nothing appended, the segments and their sizes stay as they are. */
static bool walk(struct truncation *truncation, int64_t from, int64_t to, header_visitor *visit,
                 struct err *err) {
    const struct log *log = truncation->log;
    for (size_t i = 0; from < to && i < log->segments.count; i++) {
        struct segment *segment = log->segments.items[i];
        const struct segment_summary *summary = &segment->summary;
        if (summary->size_bytes > 0 && summary->end_offset > from && summary->base_offset < to &&
            !walk_segment(truncation, segment, from, to, visit, err))
            return false;
    }
    return true;
}

static void note_cut(struct truncation *truncation, const struct batch *batch, struct place end) {
    (void)end;
    truncation->first_cut_offset = MIN(truncation->first_cut_offset, batch->base_offset);
    if (batch->producer_id < 0 || producers_find(&truncation->writers, batch->producer_id))
        return;
    producers_apply(&truncation->writers, batch, 0);
    ARRAY_PUSH(&truncation->firsts, *batch);
}

static void note_kept(struct truncation *truncation, const struct batch *batch, struct place end) {
    struct segment_summary *summary = &truncation->front->summary;
    summary->end_offset = end.offset;
    summary->size_bytes = end.position;
    if (batch->max_timestamp > summary->max_timestamp) {
        summary->max_timestamp = batch->max_timestamp;
        summary->max_timestamp_offset = batch_last_offset(batch);
    }
}

static void replay(struct truncation *truncation, const struct batch *batch, struct place end) {
    (void)end;
    if (producers_find(&truncation->writers, batch->producer_id))
        producers_apply(&truncation->earlier, batch, 0);
}

/* What the segment holds below the offset, found from the last entries of its indexes. */
static bool find_front(struct truncation *truncation, struct segment *segment, struct err *err) {
    struct log *log = truncation->log;
    partition_mutex_lock(log->mutex);
    bool ok = log_load_indexes_holding_files(log, segment, err);
    struct segment *front = ok ? segment_new_front(segment, truncation->offset) : NULL;
    mutex_unlock(log->mutex);
    if (!(truncation->front = front))
        return false;
    struct segment_summary *summary = &front->summary;
    struct index_entry last = {0};
    (void)!index_floor(&front->indexes[OFFSET_INDEX], INT64_MAX, INT64_MAX, &last);
    int64_t from = summary->base_offset + last.relative_offset;
    if (segment->summary.max_timestamp_offset >= truncation->offset)
        from = MIN(from, summary->max_timestamp_offset);
    summary->size_bytes = 0;
    if (!walk_segment(truncation, segment, from, truncation->offset, note_kept, err))
        return false;
    front->synced_bytes = MIN(front->synced_bytes, summary->size_bytes);
    segment_cool(front);
    return true;
}

static void keep_nothing(struct truncation *truncation) {
    shared_unref(truncation->front);
    truncation->front = NULL;
}

static bool find_what_is_kept(struct truncation *truncation, struct err *err) {
    const struct log *log = truncation->log;
    for (size_t count = log->segments.count; count > 0; count--) {
        struct segment *segment = log->segments.items[count - 1];
        if (segment->summary.base_offset >= truncation->offset || segment->summary.size_bytes == 0)
            continue;
        if (!find_front(truncation, segment, err))
            return false;
        if (truncation->front->summary.size_bytes > 0) {
            truncation->kept_count = count;
            break;
        }
        keep_nothing(truncation);
    }
    return true;
}

/* Replays the log from a snapshot, which is the last one below the high watermark at worst, unless
 * the cut is below that too. */
static bool find_earlier_producers(struct truncation *truncation, struct err *err) {
    if (truncation->firsts.count == 0)
        return true;
    struct snapshot snapshot = snapshot_before(
        truncation->log->snapshot, truncation->log->fallbacks, truncation->first_cut_offset);
    if (snapshot.has_file &&
        !snapshot_read(&truncation->directory, snapshot.offset, &truncation->earlier, err)) {
        LOG_WARN("%s/%s is unreadable (%s); reading the producers from the log instead",
                 truncation->directory.path, file_name_of(snapshot.offset, SNAPSHOT_SUFFIX).text,
                 err->message);
        snapshot.offset = 0;
    }
    if (snapshot.offset < truncation->log->segments.items[0]->summary.base_offset)
        producers_close_transactions(&truncation->earlier);
    return walk(truncation, snapshot.offset, truncation->offset, replay, err);
}

/* Locked. The log goes on from an empty segment, whose files trim_files() makes. */
static void start_at(struct truncation *truncation, int64_t offset) {
    struct log *log = truncation->log;
    keep_nothing(truncation);
    truncation->kept_count = 1;
    truncation->front = segment_new(offset, truncation->wall_ms);
    truncation->front->has_file = true;
    for (int kind = 0; kind < INDEX_KINDS; kind++)
        truncation->front->indexes[kind].saved_bytes = 0;
    if (truncation->history) {
        epochs_free(&log->epochs);
        for (size_t i = 0; i < truncation->history->epoch_count; i++)
            epochs_assign(&log->epochs, truncation->history->epochs[i].leader_epoch,
                          truncation->history->epochs[i].start_offset);
        log->tiered_start_offset = truncation->history->start_offset;
        epochs_drop_front(&log->epochs, log->tiered_start_offset, offset);
    } else if (!truncation->keeps_tier || offset <= log->tiered_start_offset) {
        epochs_free(&log->epochs);
        log->tiered_start_offset = offset;
    }
    log->start_offset = log->flushed_offset = offset;
    log->saved_start = (struct start_offsets){offset, log->tiered_start_offset};
    log->high_watermark = offset;
    log->rolled_ms = truncation->wall_ms;
}

/* Locked. */
static void cut_in_memory(struct truncation *truncation, bool is_afresh) {
    struct log *log = truncation->log;
    int64_t open_offset = producers_first_open_offset(&log->producers);
    if (is_afresh) {
        producers_free(&log->producers);
        if (truncation->history)
            producers_move(&log->producers, &truncation->history->producers);
        start_at(truncation, truncation->offset);
    } else {
        producers_rewind(&log->producers, &truncation->earlier, truncation->firsts.items,
                         truncation->firsts.count);
        if (!truncation->front || truncation->front->summary.end_offset < log->start_offset)
            start_at(truncation, MIN(log->start_offset, truncation->first_cut_offset));
    }
    while (log->segments.count >= truncation->kept_count) {
        struct segment *segment = log->segments.items[--log->segments.count];
        log->size_bytes -= segment->summary.size_bytes;
        segment_remove(segment);
    }
    ARRAY_PUSH(&log->segments, shared_ref(truncation->front));
    log->size_bytes += truncation->front->summary.size_bytes;

    int64_t end_offset = log_end_offset(log);
    epochs_drop_back(&log->epochs, end_offset);
    holds_cut(&log->holds, open_offset, is_afresh ? 0 : end_offset);
    log_forget_recent_batches(log);
    log->flushed_offset = MIN(log->flushed_offset, end_offset);
    log->high_watermark = MIN(log->high_watermark, end_offset);
    log->first_dirty_offset = MIN(log->first_dirty_offset, end_offset);
    log->tiered_end_offset = is_afresh ? 0 : MIN(log->tiered_end_offset, end_offset);
    log->generation++;
    log->is_being_truncated = log->wants_checkpoint = true;
}

static bool cut_on_disk(struct truncation *truncation, struct err *err) {
    struct log *log = truncation->log;
    struct arena arena = {0};
    struct checkpoint checkpoint;
    bool ok = log_checkpoint_holding_files(log, err) &&
              checkpoint_read(&truncation->directory, &arena, &checkpoint, err) &&
              trim_files(&truncation->directory, &checkpoint, err);
    arena_free(&arena);

    partition_mutex_lock(log->mutex);
    log->is_being_truncated = false;
    log->wants_checkpoint = true;
    ok = log_check_not_retired(log, err) && ok &&
         (truncation->front->summary.size_bytes == 0 || log_roll(log, truncation->wall_ms, err));
    mutex_unlock(log->mutex);
    ok = ok && log_checkpoint_holding_files(log, err);

    partition_mutex_lock(log->mutex);
    log->has_failed |= !ok; /* Only recovery can tell which of the two the folder holds. */
    mutex_unlock(log->mutex);
    return ok;
}

/* Locked. More than the files of two checkpoints take. */
static int64_t room_for_cut(const struct log *log) {
    return 64 * KIB + 512 * (int64_t)(log->segments.count + table_count(&log->producers.by_id));
}

static bool truncate_holding_files(struct truncation *truncation, struct err *err) {
    struct log *log = truncation->log;
    partition_mutex_lock(log->mutex);
    bool is_afresh = !truncation->keeps_tier || truncation->offset < log->start_offset;
    bool has_work = is_afresh || truncation->offset < log_end_offset(log);
    bool ok =
        log_check_writable(log, err) && (!has_work || directory_pin(&truncation->directory, err));
    int64_t room_bytes = room_for_cut(log);
    mutex_unlock(log->mutex);
    if (!ok || !has_work)
        return ok;
    /* Once it has begun, a failure is final. */
    if (!directory_check_room(&truncation->directory, room_bytes, err))
        return false;
    if (!is_afresh &&
        !(walk(truncation, truncation->offset, INT64_MAX, note_cut, err) &&
          find_what_is_kept(truncation, err) && find_earlier_producers(truncation, err)))
        return false;
    partition_mutex_lock(log->mutex);
    cut_in_memory(truncation, is_afresh);
    mutex_unlock(log->mutex);
    return cut_on_disk(truncation, err);
}

static bool truncate_log(struct log *log, int64_t offset, bool keeps_tier,
                         struct log_history *history, int64_t wall_ms, struct err *err) {
    if (offset < 0 || offset > INT64_MAX / 2)
        return fail(err, OFFSET_OUT_OF_RANGE, "no log can end at offset %" PRId64, offset);
    mutex_lock(&log->removal_mutex);
    mutex_lock(&log->files_mutex);
    struct truncation truncation = {.log = log,
                                    .directory = directory_at(log->path),
                                    .offset = offset,
                                    .wall_ms = wall_ms,
                                    .keeps_tier = keeps_tier,
                                    .history = history,
                                    .first_cut_offset = offset};
    bool ok = truncate_holding_files(&truncation, err);
    mutex_unlock(&log->files_mutex);
    mutex_unlock(&log->removal_mutex);
    shared_unref(truncation.front);
    producers_free(&truncation.writers);
    producers_free(&truncation.earlier);
    ARRAY_FREE(&truncation.firsts);
    directory_unpin(&truncation.directory);
    return ok;
}

bool log_truncate(struct log *log, int64_t offset, int64_t wall_ms, struct err *err) {
    return truncate_log(log, offset, true, NULL, wall_ms, err);
}

/* What fills the disk may be the very records that the leader has deleted. */
static void make_room_below(struct log *log, int64_t offset, int64_t wall_ms) {
    partition_mutex_lock(log->mutex);
    int64_t limit = log->high_watermark;
    bool is_obsolete = offset >= log_end_offset(log) && !log->has_failed;
    if (is_obsolete)
        log_advance_start_offset(log, limit);
    mutex_unlock(log->mutex);
    if (is_obsolete)
        (void)!log_enforce_retention(log, limit, wall_ms, &(struct err){0});
}

bool log_start_afresh(struct log *log, int64_t offset, int64_t wall_ms, struct err *err) {
    if (truncate_log(log, offset, false, NULL, wall_ms, err))
        return true;
    if (err->code == KAFKA_STORAGE_ERROR && errno_is_shortage(errno))
        make_room_below(log, offset, wall_ms);
    return false;
}

bool log_start_after(struct log *log, struct log_history *history, int64_t wall_ms,
                     struct err *err) {
    ASSERT(history->start_offset <= history->end_offset);
    return truncate_log(log, history->end_offset, false, history, wall_ms, err);
}
