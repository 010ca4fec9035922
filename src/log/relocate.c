#include "log/relocate.h"

#include "base/text.h"
#include "log/state.h"
#include "log/swap.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    CHUNK_BYTES = 256 * 1024,
    /* What may be left for the rounds that hold up flushes: so little, or, if the rounds have
     * stopped gaining on the producers, so much. */
    LITTLE_BYTES = 1024 * 1024,
    MUCH_BYTES = 64 * 1024 * 1024,
    MAX_LAST_ROUNDS = 16,
};

/* A segment that has been replaced, by compaction or truncation, is another object. */
struct copy {
    struct segment *segment;
    int64_t base_offset;
    int32_t size_bytes; /* As of this round. */
    int32_t copied_bytes, synced_bytes;
    bool has_file, has_copy, is_stale, is_sealed, has_indexes;
};

enum stage { PACED, DURABLE, HURRIED, LOCKED };

struct move {
    struct log *log;
    const struct relocation *relocation;
    struct directory source, target;
    enum stage stage;
    bool is_given_up;
    ARRAY(struct copy) copies; /* After plan_round(), those that are not stale match the log's. */
    int64_t copied_bytes, end_offset;
    uint8_t *chunk;
};

static void lock(const struct move *move) {
    if (move->stage != LOCKED)
        partition_mutex_lock(move->log->mutex);
}

static void unlock(const struct move *move) {
    if (move->stage != LOCKED)
        mutex_unlock(move->log->mutex);
}

static void pace(struct move *move, size_t bytes) {
    const struct relocation *relocation = move->relocation;
    if (move->stage == PACED && !relocation->pace(relocation->context, bytes))
        move->is_given_up = true;
}

/* Records without timestamps and snapshots age by their file's time, so the copy keeps it. */
static bool finish_file(int from, int to, enum durability durability, struct err *err) {
    struct stat status;
    if (fstat(from, &status) == 0)
        futimens(to, (struct timespec[]){status.st_atim, status.st_mtim});
    return durability == UNSYNCED || file_sync(to, err);
}

static bool copy_chunk(struct move *move, int from, int to, int64_t position, size_t size,
                       struct err *err) {
    if (!file_read_at(from, position, move->chunk, size, err) ||
        !file_write_at(to, position, move->chunk, size, err))
        return false;
    pace(move, size);
    return true;
}

/* An index that has changed within one tick of the clock is noticed by its CRC. */
static bool is_copied_index(const struct move *move, const char *name) {
    struct stat old, new;
    struct err ignored;
    return text_ends_with(name, "index") && directory_stat(&move->source, name, &old, &ignored) &&
           directory_stat(&move->target, name, &new, &ignored) &&
           old.st_size == new.st_size &&status_modified_ms(&old) == status_modified_ms(&new);
}

static bool copy_file(struct move *move, const char *name, struct err *err) {
    if (is_copied_index(move, name))
        return true;
    int from = directory_open(&move->source, name, O_RDONLY, err);
    int to = from < 0 ? -1 : directory_open(&move->target, name, O_WRONLY | O_CREAT | O_TRUNC, err);
    int64_t size = 0;
    bool ok = to >= 0 && file_size(from, &size, err);
    for (int64_t at = 0; ok && !move->is_given_up && at < size; at += CHUNK_BYTES)
        ok = copy_chunk(move, from, to, at, (size_t)MIN(size - at, CHUNK_BYTES), err);
    ok = ok && finish_file(from, to, move->stage == LOCKED ? UNSYNCED : SYNCED, err);
    file_close(from);
    file_close(to);
    return ok || directory_blame(&move->source, name, err);
}

/* Ahead of the rest, since a large log's are large. They may be missing or changing yet. */
static void copy_indexes(struct move *move, struct copy *copy) {
    struct err ignored;
    for (enum index_kind kind = 0; kind < INDEX_KINDS; kind++) {
        struct file_name name = index_file_name(kind, copy->base_offset);
        if (!copy_file(move, name.text, &ignored))
            (void)!directory_remove(&move->target, name.text, &ignored);
    }
    copy->has_indexes = true;
}

static void report(const struct move *move, const struct copy *copy, int64_t end_offset) {
    if (move->stage != PACED)
        return;
    double share = (double)copy->copied_bytes / (double)copy->size_bytes;
    int64_t offset =
        copy->base_offset + (int64_t)(share * (double)(end_offset - copy->base_offset));
    move->relocation->progress(move->relocation->context, move->copied_bytes,
                               MAX(move->end_offset - offset, 0));
}

static bool extend_copy(struct move *move, struct copy *copy, int from, int64_t end_offset,
                        struct err *err) {
    struct file_name name = file_name_of(copy->base_offset, LOG_SUFFIX);
    int to = directory_open(&move->target, name.text, O_WRONLY | O_CREAT, err);
    bool ok = copy->has_copy = to >= 0;
    while (ok && !move->is_given_up && copy->copied_bytes < copy->size_bytes) {
        int32_t size = MIN(copy->size_bytes - copy->copied_bytes, CHUNK_BYTES);
        if (!(ok = copy_chunk(move, from, to, copy->copied_bytes, (size_t)size, err)))
            break;
        copy->copied_bytes += size;
        move->copied_bytes += size;
        report(move, copy, end_offset);
    }
    bool syncs = move->stage <= DURABLE && !move->is_given_up;
    ok = ok && finish_file(from, to, syncs ? SYNCED : UNSYNCED, err);
    if (ok && syncs)
        copy->synced_bytes = copy->copied_bytes;
    file_close(to);
    return ok || directory_blame(&move->source, name.text, err);
}

static bool copy_segment(struct move *move, struct copy *copy, struct err *err) {
    if (!copy->has_file || (copy->has_copy && copy->copied_bytes == copy->size_bytes))
        return true;
    struct log *log = move->log;
    struct segment *segment = copy->segment;
    lock(move);
    bool ok = log_check_not_retired(log, err), is_removed = segment->is_removed;
    struct descriptor *descriptor = ok && !is_removed ? log_open_segment(log, segment, err) : NULL;
    int64_t end_offset = segment->summary.end_offset;
    unlock(move);
    if (!descriptor)
        return is_removed;
    ok = extend_copy(move, copy, descriptor->fd, end_offset, err);
    shared_unref(descriptor);
    lock(move);
    ok |= segment->is_removed; /* It may have been cut while it was being read. */
    unlock(move);
    return ok;
}

static int compare_copies(const void *first, const void *second) {
    const struct copy *a = first, *b = second;
    return a->is_stale != b->is_stale ? COMPARE(a->is_stale, b->is_stale)
                                      : COMPARE(a->base_offset, b->base_offset);
}

/* Locked. Leaves the stale copies last. */
static void match_segments(struct move *move) {
    const struct log *log = move->log;
    size_t old_count = move->copies.count, next = 0;
    for (size_t i = 0; i < old_count; i++)
        move->copies.items[i].is_stale = move->copies.items[i].segment->is_removed;
    for (size_t i = 0; i < log->segments.count; i++) {
        struct segment *segment = log->segments.items[i];
        while (next < old_count && move->copies.items[next].is_stale)
            next++;
        bool is_known = next < old_count && move->copies.items[next].segment == segment;
        if (!is_known)
            ARRAY_PUSH(&move->copies,
                       (struct copy){shared_ref(segment), segment->summary.base_offset});
        struct copy *copy = &move->copies.items[is_known ? next++ : move->copies.count - 1];
        copy->size_bytes = segment->summary.size_bytes;
        copy->has_file = segment->has_file;
        copy->is_sealed = i + 1 < log->segments.count;
    }
    ARRAY_SORT(&move->copies, compare_copies);
    move->end_offset = log_end_offset(log);
}

static bool plan_round(struct move *move, int64_t *left_bytes, struct err *err) {
    lock(move);
    bool ok = log_check_writable(move->log, err);
    match_segments(move);
    int64_t size_bytes = move->log->size_bytes;
    unlock(move);
    ASSERT(move->copies.items);
    for (struct copy *last; ok && (last = &move->copies.items[move->copies.count - 1])->is_stale;
         move->copies.count--) {
        ok = directory_remove_segment(&move->target, last->base_offset, err);
        move->copied_bytes -= last->copied_bytes;
        shared_unref(last->segment);
    }
    *left_bytes = size_bytes - move->copied_bytes;
    return ok;
}

static bool run_round(struct move *move, struct err *err) {
    for (size_t i = 0; i < move->copies.count && !move->is_given_up; i++) {
        struct copy *copy = &move->copies.items[i];
        if (!copy_segment(move, copy, err))
            return false;
        if (move->stage == PACED && copy->is_sealed && !copy->has_indexes)
            copy_indexes(move, copy);
    }
    return true;
}

static bool copy_most(struct move *move, struct err *err) {
    for (int64_t before = INT64_MAX, left; !move->is_given_up; before = left) {
        if (!plan_round(move, &left, err))
            return false;
        if (before < INT64_MAX &&
            (left <= LITTLE_BYTES || (left <= MUCH_BYTES && left > before / 2)))
            break;
        if (!run_round(move, err))
            return false;
    }
    pace(move, 0);
    return true;
}

/* With `files_mutex` held these stay as they are. */
static bool copy_side_files(struct move *move, struct err *err) {
    struct arena arena = {0};
    struct folder_listing listing;
    bool ok = folder_list(move->source.path, &arena, &listing, err);
    for (size_t i = 0; ok && i < listing.count; i++) {
        const char *name = listing.names[i];
        int64_t offset;
        const char *suffix = file_name_parse(name, &offset);
        struct stat status;
        struct err missing;
        bool is_callers = !suffix && directory_stat(&move->target, name, &status, &missing);
        if (!is_callers && !text_equal(suffix, LOG_SUFFIX) && !text_equal(suffix, CLEANED_SUFFIX) &&
            !text_ends_with(name, TEMPORARY_SUFFIX))
            ok = copy_file(move, name, err);
    }
    arena_free(&arena);
    return ok;
}

/* Locked. */
static bool switch_over(struct move *move, struct err *err) {
    struct log *log = move->log;
    const struct relocation *relocation = move->relocation;
    int64_t left;
    struct stat status;
    if (!plan_round(move, &left, err) || !run_round(move, err) ||
        (log->has_gaps_file && !directory_stat(&move->target, GAPS_FILE, &status, err) &&
         !copy_file(move, GAPS_FILE, err)))
        return false;
    if (renameat(AT_FDCWD, relocation->copy_path, AT_FDCWD, relocation->final_path) != 0)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot rename %s to %s", relocation->copy_path,
                          relocation->final_path);
    for (size_t i = 0; i < move->copies.count; i++) {
        struct copy *copy = &move->copies.items[i];
        segment_release_descriptor(copy->segment);
        copy->segment->synced_bytes = copy->synced_bytes;
    }
    ARRAY_PUSH(&log->old_paths, log->path);
    log->path = text_copy(relocation->final_path);
    log->has_unsynced_names = true;
    log->generation++;
    return true;
}

static bool finish_holding_files(struct move *move, bool *is_moved, struct err *err) {
    struct log *log = move->log;
    int64_t left;
    move->stage = DURABLE;
    if (!plan_round(move, &left, err) || !run_round(move, err) || !copy_side_files(move, err) ||
        !directory_sync(&move->target, err))
        return false;
    move->stage = HURRIED;
    for (int i = 0; i < MAX_LAST_ROUNDS && left > CHUNK_BYTES; i++)
        if (!plan_round(move, &left, err) || !run_round(move, err))
            return false;
    partition_mutex_lock(log->mutex);
    move->stage = LOCKED;
    *is_moved = switch_over(move, err);
    mutex_unlock(log->mutex);
    if (!*is_moved || folder_sync_parent(move->relocation->final_path, err))
        return *is_moved;
    partition_mutex_lock(log->mutex);
    log->has_failed = true;
    mutex_unlock(log->mutex);
    return false;
}

bool log_relocate(struct log *log, const struct relocation *relocation, bool *is_moved,
                  struct err *err) {
    struct move move = {.log = log,
                        .relocation = relocation,
                        .target = directory_at(relocation->copy_path),
                        .chunk = memory_alloc(CHUNK_BYTES)};
    *is_moved = false;
    partition_mutex_lock(log->mutex);
    move.source = directory_at(log->path);
    mutex_unlock(log->mutex);
    bool ok = copy_most(&move, err);
    if (ok && !move.is_given_up) {
        mutex_lock(&log->removal_mutex);
        mutex_lock(&log->files_mutex);
        ok = finish_holding_files(&move, is_moved, err);
        mutex_unlock(&log->files_mutex);
        mutex_unlock(&log->removal_mutex);
    }
    for (size_t i = 0; i < move.copies.count; i++)
        shared_unref(move.copies.items[i].segment);
    ARRAY_FREE(&move.copies);
    free(move.chunk);
    return ok;
}
