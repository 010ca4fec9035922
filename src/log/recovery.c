/* log/recovery.c: opening a log. There is one way to do it, whether the last run ended cleanly, by
 * kill -9 or with the power, or was Kafka's: believe the checkpoint as far as it goes, and read and
 * check every batch after that. */
#include "log/log.h"

#include "base/logger.h"
#include "base/text.h"
#include "log/abort_index.h"
#include "log/checkpoint.h"
#include "log/identity.h"
#include "log/repair.h"
#include "log/swap.h"
#include "log/trim.h"
#include "protocol/crc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define MAX_EPOCHS_BYTES (64 * MIB)

struct recovery {
    struct log *log;
    struct directory directory;
    struct arena arena;
    int64_t wall_ms;

    ARRAY(int64_t) segments, snapshots; /* The offsets in their names, rising. */
    bool has_start_file, has_epochs_file, has_checkpoint;
    struct checkpoint checkpoint; /* Empty unless there is one. */
    /* The first transactional batch that was read though the snapshot is past it, or INT64_MAX. */
    int64_t unfollowed_offset;
};

static bool is_listed(const struct folder_listing *listing, const char *name) {
    return listing->count > 0 && bsearch(&name, listing->names, listing->count, sizeof(name),
                                         text_compare_indirect) != NULL;
}

static bool claim_folder(const struct directory *directory, struct uuid topic_id,
                         bool *is_rewritten, struct err *err) {
    struct uuid found;
    if (!identity_read_topic_id(directory, &found, err))
        return false;
    if ((*is_rewritten = uuid_is_zero(found)))
        return identity_write_topic_id(directory, topic_id, err);
    if (!uuid_equal(found, topic_id))
        return fail(err, INCONSISTENT_TOPIC_ID,
                    "%s holds the data of the topic with id %s, but this topic's id is %s",
                    directory->path, uuid_format(found).text, uuid_format(topic_id).text);
    return true;
}

/* An unreadable one is removed, lest it be read again when it no longer matches. */
static bool load_checkpoint(struct recovery *recovery, struct err *err) {
    recovery->has_checkpoint =
        checkpoint_read(&recovery->directory, &recovery->arena, &recovery->checkpoint, err);
    if (recovery->has_checkpoint || err->code == KAFKA_STORAGE_ERROR)
        return recovery->has_checkpoint;
    LOG_WARN("%s; reading the whole log instead", err->message);
    recovery->checkpoint = (struct checkpoint){0};
    recovery->log->wants_checkpoint = true;
    return directory_remove(&recovery->directory, CHECKPOINT_FILE, err);
}

static bool finish_truncation(struct recovery *recovery, struct err *err) {
    const struct directory *directory = &recovery->directory;
    LOG_INFO("%s: finishing an interrupted truncation to offset %" PRId64, directory->path,
             recovery->checkpoint.recovery_point);
    recovery->checkpoint.is_truncation = false;
    /* A process that was killed may have left the checkpoint's name unsynced. */
    return directory_sync(directory, err) && trim_files(directory, &recovery->checkpoint, err) &&
           checkpoint_write(directory, &recovery->checkpoint, err) &&
           directory_sync(directory, err);
}

/* Finishes or removes what a crash interrupted, and notes the files that are left. */
static bool survey_files(struct recovery *recovery, struct err *err) {
    const struct directory *directory = &recovery->directory;
    struct folder_listing listing;
    if (!folder_list(directory->path, &recovery->arena, &listing, err) ||
        (is_listed(&listing, CHECKPOINT_FILE) && !load_checkpoint(recovery, err)))
        return false;
    if (recovery->checkpoint.is_truncation &&
        !(finish_truncation(recovery, err) &&
          folder_list(directory->path, &recovery->arena, &listing, err)))
        return false;
    recovery->has_start_file = is_listed(&listing, START_OFFSET_FILE);
    recovery->has_epochs_file = is_listed(&listing, EPOCHS_FILE);
    recovery->log->has_gaps_file = is_listed(&listing, GAPS_FILE);
    for (size_t i = 0; i < listing.count; i++) {
        struct swap swap;
        if (!swap_parse_name(listing.names[i], &swap))
            continue;
        if (!swap_finish(directory, &listing, swap,
                         recovery->has_checkpoint ? &recovery->checkpoint : NULL, err) ||
            !folder_list(directory->path, &recovery->arena, &listing, err))
            return false;
        recovery->log->wants_checkpoint = true;
        break; /* There is never a second. */
    }
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.names[i];
        int64_t offset;
        const char *suffix = file_name_parse(name, &offset);
        if (text_equal(suffix, LOG_SUFFIX))
            ARRAY_PUSH(&recovery->segments, offset);
        else if (text_equal(suffix, SNAPSHOT_SUFFIX))
            ARRAY_PUSH(&recovery->snapshots, offset);
        else if (suffix && text_ends_with(suffix, ".swap"))
            return fail(err, CORRUPT_MESSAGE,
                        "%s/%s is from a compaction that Kafka did not finish; start Kafka on this "
                        "folder once and stop it cleanly",
                        directory->path, name);
        else if ((text_equal(suffix, CLEANED_SUFFIX) || text_ends_with(name, TEMPORARY_SUFFIX)) &&
                 !directory_remove(directory, name, err))
            return false;
    }
    return true;
}

/* Reads the start offset, and removes the segments that retention did not get to. */
static bool load_start_offset(struct recovery *recovery, struct err *err) {
    struct log *log = recovery->log;
    if (recovery->has_start_file &&
        !identity_read_start_offsets(&recovery->directory, &log->saved_start, err))
        return false;
    log->start_offset = log->saved_start.local;
    /* A process that was killed may have left the file's name unsynced. */
    if (log->start_offset > recovery->checkpoint.start_offset &&
        !directory_sync(&recovery->directory, err))
        return false;
    size_t count = 0;
    while (count + 1 < recovery->segments.count &&
           recovery->segments.items[count + 1] <= log->start_offset)
        count++;
    if (count == 0)
        return true;
    for (size_t i = 0; i < count; i++)
        if (!directory_remove_segment(&recovery->directory, recovery->segments.items[i], err))
            return false;
    ARRAY_REMOVE(&recovery->segments, 0, count);
    return true;
}

/* The oldest segments may be gone, as when an operator makes room by hand. No other may. */
static bool check_none_missing(struct recovery *recovery, struct err *err) {
    const int64_t *files = recovery->segments.items;
    size_t count = recovery->segments.count, next = 0;
    for (int32_t i = 0; i < recovery->checkpoint.segment_count; i++) {
        const struct checkpoint_segment *saved = &recovery->checkpoint.segments[i];
        while (next < count && files[next] < saved->base_offset)
            next++;
        if (next < count && files[next] == saved->base_offset)
            continue;
        struct file_name name = file_name_of(saved->base_offset, LOG_SUFFIX);
        if (next > 0 || count == 0)
            return fail(
                err, CORRUPT_MESSAGE,
                "%s/%s is missing. Restore it, or give up its records by removing " CHECKPOINT_FILE
                " beside it",
                recovery->log->path, name.text);
        if (saved->end_offset > recovery->log->start_offset)
            LOG_WARN("%s/%s is missing, so the log starts at offset %" PRId64, recovery->log->path,
                     name.text, files[0]);
        recovery->log->wants_checkpoint = true;
    }
    return true;
}

/* Takes the newest snapshot that is whole and not above `max_offset`. */
static bool load_producers(struct recovery *recovery, int64_t max_offset, struct err *err) {
    struct log *log = recovery->log;
    bool is_known_empty = recovery->has_checkpoint && recovery->checkpoint.producer_count == 0;
    log->snapshot = (struct snapshot){is_known_empty ? recovery->checkpoint.recovery_point : 0};
    for (size_t i = recovery->snapshots.count; i > 0 && !log->snapshot.has_file; i--) {
        int64_t offset = recovery->snapshots.items[i - 1];
        if (offset > max_offset || (is_known_empty && offset <= log->snapshot.offset))
            continue;
        if (snapshot_read(&recovery->directory, offset, &log->producers, err))
            log->snapshot = (struct snapshot){offset, true};
        else if (err->code == KAFKA_STORAGE_ERROR)
            return false;
        else
            LOG_WARN("%s/%s is damaged (%s); reading the producers from the log instead", log->path,
                     file_name_of(offset, SNAPSHOT_SUFFIX).text, err->message);
    }
    if (recovery->segments.count > 0 && log->snapshot.offset < recovery->segments.items[0])
        producers_close_transactions(&log->producers);
    const struct checkpoint *checkpoint = &recovery->checkpoint;
    if (snapshot_is_file(log->snapshot, checkpoint->recovery_point))
        for (int32_t i = 0; i < checkpoint->producer_count; i++)
            producers_set_active(&log->producers, checkpoint->producers[i].id,
                                 checkpoint->producers[i].active_ms);
    return true;
}

/* Their contents are checked when they are loaded. */
static bool has_its_indexes(const struct recovery *recovery,
                            const struct checkpoint_segment *saved) {
    const int32_t sizes[INDEX_KINDS] = {saved->offset_index_bytes, saved->time_index_bytes,
                                        saved->abort_index_bytes};
    bool has_all = !saved->has_transactions || saved->abort_index_bytes >= 0;
    for (enum index_kind kind = 0; kind < INDEX_KINDS; kind++) {
        if (kind == ABORT_INDEX && sizes[kind] <= 0)
            continue;
        struct file_name name = index_file_name(kind, saved->base_offset);
        struct stat status;
        struct err err;
        bool exists = directory_stat(&recovery->directory, name.text, &status, &err);
        if (exists && status.st_size >= sizes[kind])
            continue;
        LOG_WARN("rebuilding the index %s/%s, which is %s", recovery->log->path, name.text,
                 exists ? "too short" : "missing");
        has_all = false;
    }
    return has_all;
}

static struct repair repair_after(const struct recovery *recovery, size_t number) {
    return (struct repair){.directory = &recovery->directory,
                           .wall_ms = recovery->wall_ms,
                           .later_segments = recovery->segments.items + number + 1,
                           .later_count = recovery->segments.count - number - 1};
}

/* Whether the bytes at this offset are known to have been on disk. Even with the checkpoint gone,
 * the next segment's index tells, since it is written only after this segment has been synced. */
static bool was_synced(const struct recovery *recovery, size_t number, int64_t offset) {
    struct stat status;
    struct err ignored;
    return offset < recovery->checkpoint.recovery_point ||
           (number + 1 < recovery->segments.count &&
            directory_stat(&recovery->directory,
                           index_file_name(OFFSET_INDEX, recovery->segments.items[number + 1]).text,
                           &status, &ignored));
}

/* Reads the batches that the segment does not know of yet. */
static bool scan_segment(struct recovery *recovery, size_t number, struct segment *segment,
                         int32_t file_bytes, struct err *err) {
    struct log *log = recovery->log;
    struct file_name name = file_name_of(segment->summary.base_offset, LOG_SUFFIX);
    int fd = directory_open(&recovery->directory, name.text, O_RDWR, err);
    if (fd < 0)
        return false;
    struct cursor cursor;
    cursor_open(&cursor, fd, &segment->summary);
    cursor_seek(&cursor, segment_end(segment));
    cursor.size_bytes = file_bytes;
    cursor.end_offset = -1;
    bool ok = true;
    for (struct batch batch; ok && !cursor_is_done(&cursor);) {
        /* Our compaction stays below the recovery point, but a leader's need not. */
        bool is_covered = cursor.next.offset < recovery->checkpoint.recovery_point;
        cursor.allows_gaps = is_covered || !recovery->has_checkpoint || log->has_gaps_file;
        if (!(ok = cursor_next(&cursor, &batch, err)))
            break;
        if (!is_covered)
            epochs_note_batch(&log->epochs, &batch, segment->summary.end_offset);
        segment_add_batch(segment, &batch, log->config.index_interval_bytes);
        if (batch.base_offset >= log->snapshot.offset)
            abort_index_follow(&log->producers, &batch, segment->modified_ms, segment,
                               is_covered ? NULL : &log->holds);
        else if (batch_has(&batch, BATCH_TRANSACTIONAL))
            recovery->unfollowed_offset = MIN(recovery->unfollowed_offset, batch.base_offset);
        log->bytes_since_checkpoint += batch.size_bytes;
    }
    if (!ok && err->code == CORRUPT_MESSAGE && !was_synced(recovery, number, cursor.next.offset)) {
        struct repair repair = repair_after(recovery, number);
        ok = repair_bad_batch(&repair, &cursor, err);
        recovery->segments.count = number + 1;
    } else if (!ok) {
        cursor_blame(&cursor, log->path, err);
    }
    cursor_close(&cursor);
    file_close(fd);
    return ok;
}

static bool load_segment(struct recovery *recovery, size_t number, struct err *err) {
    struct log *log = recovery->log;
    int64_t base_offset = recovery->segments.items[number];
    struct file_name name = file_name_of(base_offset, LOG_SUFFIX);
    struct stat status;
    if (!directory_stat(&recovery->directory, name.text, &status, err))
        return false;
    if (status.st_size > INT32_MAX || base_offset > INT64_MAX / 2)
        return fail(err, CORRUPT_MESSAGE, "%s/%s has a size or a name that no segment can have",
                    log->path, name.text);
    const struct checkpoint_segment *saved =
        checkpoint_find_segment(&recovery->checkpoint, base_offset);
    if (saved && status.st_size < saved->size_bytes)
        return fail(err, CORRUPT_MESSAGE,
                    "%s/%s is damaged at position %" PRId64 ": it ends there, but %d bytes of it "
                    "were on disk. Restore it, or give up the rest by removing " CHECKPOINT_FILE
                    " beside it",
                    log->path, name.text, (int64_t)status.st_size, saved->size_bytes);

    struct segment *segment = segment_new(base_offset, status_modified_ms(&status));
    segment->has_file = true;
    ARRAY_PUSH(&log->segments, segment);
    if (saved) {
        segment->synced_bytes = saved->size_bytes;
        if (saved->end_offset <= log->snapshot.offset && has_its_indexes(recovery, saved))
            checkpoint_restore_segment(saved, segment);
        else
            log->wants_checkpoint = true;
    } else {
        log->has_unsynced_names = true;
        log->wants_checkpoint |= number > 0;
    }
    if (segment->summary.size_bytes < status.st_size &&
        !scan_segment(recovery, number, segment, (int32_t)status.st_size, err))
        return false;
    struct index *aborts = &segment->indexes[ABORT_INDEX];
    if (segment->summary.has_transactions && !saved)
        aborts->saved_bytes = -1; /* A file may be there, with entries that no longer hold. */
    segment_cool(segment);
    log->size_bytes += segment->summary.size_bytes;
    return true;
}

/* Whether the segment just loaded leads up to the next. */
static bool check_joint(struct recovery *recovery, size_t number, struct err *err) {
    struct log *log = recovery->log;
    int64_t end_offset = log_end_offset(log), next_offset = recovery->segments.items[number + 1];
    if (end_offset > next_offset)
        return fail(err, CORRUPT_MESSAGE,
                    "%s/%s is damaged: it ends at offset %" PRId64 ", inside the next segment. "
                    "Restore it, or move one of the two away and remove " CHECKPOINT_FILE,
                    log->path, file_name_of(recovery->segments.items[number], LOG_SUFFIX).text,
                    end_offset);
    bool is_leap = log_active_segment(log)->summary.size_bytes == 0 &&
                   next_offset - end_offset >= LEAP_OFFSETS;
    bool has_gap = end_offset < next_offset && !is_leap;
    if (has_gap && recovery->has_checkpoint && end_offset >= recovery->checkpoint.recovery_point) {
        struct repair repair = repair_after(recovery, number);
        recovery->segments.count = number + 1;
        return repair_lost_tail(&repair, end_offset, err);
    }
    if (has_gap && !recovery->has_checkpoint && !log->config.compacts)
        LOG_WARN("%s has no records from offset %" PRId64 " to %" PRId64
                 "; unless it was once compacted, they are lost",
                 log->path, end_offset, next_offset - 1);
    segment_seal(log_active_segment(log));
    return true;
}

/* The batches tell all the epochs but those that compaction has emptied. */
static void load_epochs(struct recovery *recovery) {
    struct log *log = recovery->log;
    for (int32_t i = 0; i < recovery->checkpoint.epoch_count; i++)
        epochs_assign(&log->epochs, recovery->checkpoint.epochs[i].leader_epoch,
                      recovery->checkpoint.epochs[i].start_offset);
    if (recovery->has_checkpoint || !recovery->has_epochs_file)
        return;
    struct buffer contents = {0};
    struct err ignored;
    if (!directory_read(&recovery->directory, EPOCHS_FILE, MAX_EPOCHS_BYTES, &contents, &ignored) ||
        !epochs_parse(&log->epochs, buffer_text(&contents)))
        LOG_WARN("%s/" EPOCHS_FILE " is unreadable; reading the epochs from the log instead",
                 log->path);
    buffer_free(&contents);
}

static int64_t saved_open_offset(const struct checkpoint *checkpoint) {
    return checkpoint->first_open_offset < 0 ? INT64_MAX : checkpoint->first_open_offset;
}

static void load_holds(struct recovery *recovery) {
    const struct checkpoint *checkpoint = &recovery->checkpoint;
    hold_array *holds = &recovery->log->holds;
    holds->count = 0;
    for (int32_t i = 0; i < checkpoint->hold_count; i++)
        holds_add(holds, (struct hold){checkpoint->holds[i].first_offset,
                                       checkpoint->holds[i].marker_offset});
    holds_cut(holds, saved_open_offset(checkpoint), checkpoint->recovery_point);
}

/* The snapshot could not say which transactions the markers before it end, so those batches are
 * followed once more, from where none that matters was open. */
static bool rebuild_abort_indexes(struct recovery *recovery, struct err *err) {
    struct log *log = recovery->log;
    const struct checkpoint *checkpoint = &recovery->checkpoint;
    if (recovery->unfollowed_offset == INT64_MAX)
        return true;
    size_t first = log_count_segments_below(log, recovery->unfollowed_offset);
    int64_t open_offset = recovery->unfollowed_offset < checkpoint->recovery_point
                              ? 0
                              : saved_open_offset(checkpoint);
    struct producers producers = {0};
    load_holds(recovery);
    log->wants_checkpoint = true;
    bool ok = true;
    for (size_t i = abort_index_find_source(log, first, open_offset); ok && i < log->segments.count;
         i++) {
        struct segment *segment = log->segments.items[i];
        if (i >= first && segment->summary.has_transactions)
            segment_forget_aborts(segment);
        ok = abort_index_replay(&recovery->directory, &segment->summary, &producers,
                                i >= first ? segment : NULL, &log->holds,
                                checkpoint->recovery_point, err);
    }
    producers_free(&producers);
    return ok;
}

static bool load_segments(struct recovery *recovery, int64_t max_snapshot_offset, struct err *err) {
    recovery->unfollowed_offset = INT64_MAX;
    load_epochs(recovery);
    load_holds(recovery);
    if (!load_producers(recovery, max_snapshot_offset, err))
        return false;
    for (size_t i = 0; i < recovery->segments.count; i++)
        if (!load_segment(recovery, i, err) ||
            (i + 1 < recovery->segments.count && !check_joint(recovery, i, err)))
            return false;
    return true;
}

static void unload_segments(struct log *log) {
    for (size_t i = 0; i < log->segments.count; i++)
        segment_remove(log->segments.items[i]);
    log->segments.count = 0;
    producers_free(&log->producers);
    epochs_free(&log->epochs);
    log->size_bytes = log->bytes_since_checkpoint = 0;
}

/* A log that was cut to below its start offset goes on from there, so that no offset which was
 * deleted is given out again. */
static bool reach_start_offset(struct recovery *recovery, struct err *err) {
    struct log *log = recovery->log;
    if (log->segments.count > 0 && log_end_offset(log) >= log->start_offset)
        return true;
    struct segment *segment = segment_new(log->start_offset, recovery->wall_ms);
    ARRAY_PUSH(&log->segments, segment);
    log->has_unsynced_names = log->wants_checkpoint = log->start_offset > 0;
    if (log->start_offset == 0)
        return true;
    struct descriptor *descriptor = segment_open(segment, log->path, log->budget, err);
    shared_unref(descriptor);
    return descriptor != NULL;
}

/* What replaces them has to be on disk first, and one from beyond the end must never come back. */
static bool remove_other_snapshots(const struct recovery *recovery, int64_t end_offset,
                                   struct err *err) {
    const struct directory *directory = &recovery->directory;
    bool is_synced = false;
    for (size_t i = 0; i < recovery->snapshots.count; i++) {
        int64_t offset = recovery->snapshots.items[i];
        if (snapshot_is_file(recovery->log->snapshot, offset) ||
            fallbacks_have_file(recovery->log->fallbacks, offset))
            continue;
        if (!(is_synced = is_synced || directory_sync(directory, err)) ||
            !directory_remove(directory, file_name_of(offset, SNAPSHOT_SUFFIX).text, err) ||
            (offset > end_offset && !directory_sync(directory, err)))
            return false;
    }
    return true;
}

static bool recover(struct recovery *recovery, struct err *err) {
    struct log *log = recovery->log;
    if (!survey_files(recovery, err) || !load_start_offset(recovery, err) ||
        !check_none_missing(recovery, err) || !load_segments(recovery, INT64_MAX, err))
        return false;
    int64_t end_offset = log->segments.count > 0 ? log_end_offset(log) : log->start_offset;
    if (log->snapshot.offset > end_offset) { /* It knows of batches that the log no longer has. */
        unload_segments(log);
        if (!load_segments(recovery, end_offset, err))
            return false;
    }
    if (!rebuild_abort_indexes(recovery, err))
        return false;
    const struct checkpoint *checkpoint = &recovery->checkpoint;
    log->fallbacks = checkpoint_fallbacks(checkpoint);
    epochs_drop_back(&log->epochs, end_offset + 1);
    if (!remove_other_snapshots(recovery, end_offset, err) || !reach_start_offset(recovery, err))
        return false;

    log->start_offset = MAX(log->start_offset, log->segments.items[0]->summary.base_offset);
    /* A tiered log's oldest files may have gone before that was recorded, as on a full disk. */
    log->tiered_start_offset =
        log->config.tiering == NOT_TIERED ? log->start_offset : log->saved_start.tiered;
    if (log->config.tiering == NOT_TIERED && log->saved_start.tiered == log->saved_start.local)
        log->saved_start = (struct start_offsets){log->start_offset, log->start_offset};
    epochs_drop_front(&log->epochs, log->tiered_start_offset, log_end_offset(log));
    log->flushed_offset = log->recovery_point = checkpoint->recovery_point;
    log->first_dirty_offset = checkpoint->first_dirty_offset;
    log->high_watermark = log->saved_high_watermark = checkpoint->high_watermark;
    if (log->flushed_offset < log_end_offset(log))
        log->unflushed_since_ms = recovery->wall_ms;
    return true;
}

static bool create(struct log *log, const struct log_options *options, struct err *err) {
    struct directory directory = directory_at(log->path);
    ARRAY_PUSH(&log->segments, segment_new(0, options->wall_ms));
    return identity_write_topic_id(&directory, options->topic_id, err);
}

static bool reopen(struct log *log, const struct log_options *options, struct err *err) {
    struct recovery recovery = {
        .log = log, .directory = directory_at(log->path), .wall_ms = options->wall_ms};
    bool is_rewritten = false;
    bool ok = claim_folder(&recovery.directory, options->topic_id, &is_rewritten, err) &&
              recover(&recovery, err);
    log->has_synced_identity = recovery.has_checkpoint && !is_rewritten;
    ARRAY_FREE(&recovery.segments);
    ARRAY_FREE(&recovery.snapshots);
    arena_free(&recovery.arena);
    return ok;
}

struct log *log_open(const struct log_options *options, struct err *err) {
    struct log *log = NEW(struct log);
    *log = (struct log){
        .path = text_copy(options->path),
        .mutex = options->mutex,
        .budget = options->budget,
        .config = *options->config,
        .rolled_ms = options->wall_ms,
        .aged_ms = options->wall_ms,
        .jitter_seed = crc32c(options->path, strlen(options->path)),
        .unflushed_since_ms = INT64_MAX,
    };
    mutex_init(&log->files_mutex);
    mutex_init(&log->removal_mutex);
    /* A look first, since mkdir() takes the parent's lock, for which every opening thread waits. */
    bool ok;
    errno = 0;
    if (file_exists(log->path))
        ok = reopen(log, options, err);
    else if (mkdir(log->path, 0777) == 0)
        ok = create(log, options, err);
    else
        ok = fail_errno(err, KAFKA_STORAGE_ERROR, "cannot create the folder %s", log->path);
    if (ok)
        return log;
    int number = errno;
    log_close(log);
    errno = number;
    return NULL;
}
