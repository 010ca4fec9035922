#include "log/verify.h"

#include "base/text.h"
#include "log/identity.h"
#include "log/verify_index.h"
#include "os/clock.h"
#include "protocol/record.h"

#include <errno.h>
#include <inttypes.h>

enum { MAX_PASSES = 5, SETTLED_MS = 1000 };

/* One look at a folder. */
struct pass {
    struct directory directory;
    const char *only_name;
    bool is_at_rest;
    struct verdict *verdict;
    struct folder_listing listing;
    segment_file_array segments;
    struct checkpoint checkpoint;
    bool has_checkpoint, has_gaps_file;
    bool is_being_truncated; /* Then the indexes may be ahead of the segments. */
    int64_t start_offset;
    struct producers producers;
    struct workspace *workspace;
    int bad_batch_count; /* Of this segment, with good CRCs. */
};

void verdict_free(struct verdict *verdict) {
    ARRAY_FREE(&verdict->faults);
    arena_free(&verdict->arena);
    *verdict = (struct verdict){0};
}

void verdict_add(struct verdict *verdict, enum fault_kind kind, const char *path, int64_t position,
                 const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ARRAY_PUSH(&verdict->faults,
               (struct fault){kind, arena_text(&verdict->arena, path),
                              arena_vprintf(&verdict->arena, format, arguments), position});
    va_end(arguments);
}

static const char *path_of(const struct pass *pass, const char *name) {
    return arena_printf(&pass->verdict->arena, "%s/%s", pass->directory.path, name);
}

static bool is_listed(const struct pass *pass, const char *name) {
    return pass->listing.count > 0 && bsearch(&name, pass->listing.names, pass->listing.count,
                                              sizeof(name), text_compare_indirect);
}

/* The small files */

/* A running node may have removed the file since it was listed. */
static void blame_file(struct pass *pass, enum fault_kind kind, const char *name,
                       const struct err *err) {
    const char *path = path_of(pass, name), *message = err->message;
    if (text_starts_with(message, path) && text_starts_with(message + strlen(path), ": "))
        message += strlen(path) + strlen(": ");
    if (err->code != KAFKA_STORAGE_ERROR)
        verdict_add(pass->verdict, kind, path, 0, "%s", message);
    else if (errno != ENOENT)
        verdict_add(pass->verdict, FAULT_UNREADABLE, path, 0, "%s", message);
}

static void read_checkpoint(struct pass *pass) {
    struct err err;
    pass->has_checkpoint =
        checkpoint_read(&pass->directory, &pass->verdict->arena, &pass->checkpoint, &err);
    if (!pass->has_checkpoint && !pass->only_name)
        blame_file(pass, FAULT_BAD_INDEX, CHECKPOINT_FILE, &err);
    pass->is_being_truncated = pass->has_checkpoint && pass->checkpoint.is_truncation;
    pass->has_checkpoint &= !pass->is_being_truncated;
}

static void check_small_files(struct pass *pass) {
    struct err err;
    struct uuid topic_id;
    struct start_offsets start = {0};
    if (!identity_read_topic_id(&pass->directory, &topic_id, &err))
        blame_file(pass, FAULT_DAMAGE, TOPIC_ID_FILE, &err);
    if (!identity_read_start_offsets(&pass->directory, &start, &err))
        blame_file(pass, FAULT_DAMAGE, START_OFFSET_FILE, &err);
    pass->start_offset = start.local;
    for (size_t i = 0; i < pass->listing.count; i++) {
        struct producers producers = {0};
        int64_t offset;
        if (text_equal(file_name_parse(pass->listing.names[i], &offset), SNAPSHOT_SUFFIX) &&
            !snapshot_read(&pass->directory, offset, &producers, &err))
            blame_file(pass, FAULT_BAD_INDEX, pass->listing.names[i], &err);
        producers_free(&producers);
    }
}

/* Which segments there are */

/* Retention removes files before the next checkpoint says so. */
static const struct checkpoint_segment *find_saved(const struct pass *pass,
                                                   const struct segment_file *file) {
    if (!pass->has_checkpoint || !file->has_own_name)
        return NULL;
    const struct checkpoint_segment *saved =
        checkpoint_find_segment(&pass->checkpoint, file->base_offset);
    return saved && saved->end_offset > pass->start_offset ? saved : NULL;
}

static void check_none_missing(struct pass *pass) {
    for (int32_t i = 0; pass->has_checkpoint && i < pass->checkpoint.segment_count; i++) {
        const struct checkpoint_segment *saved = &pass->checkpoint.segments[i];
        struct file_name name = file_name_of(saved->base_offset, LOG_SUFFIX);
        if (saved->end_offset > pass->start_offset && !is_listed(pass, name.text))
            verdict_add(pass->verdict, FAULT_DAMAGE, path_of(pass, name.text), 0,
                        "it is missing, and had offsets %" PRId64 " to %" PRId64,
                        saved->base_offset, saved->end_offset - 1);
    }
}

/* One segment */

static bool check_records(struct pass *pass, const struct batch *batch, struct err *err) {
    struct record_reader reader;
    if (!record_reader_open(&reader, batch, pass->workspace, err))
        return false;
    int64_t last_offset = -1;
    for (struct record record; record_reader_next(&reader, &record); last_offset = record.offset) {
        if (record.offset <= last_offset)
            return fail(err, INVALID_RECORD, "a record of offset %" PRId64 " follows %" PRId64,
                        record.offset, last_offset);
        pass->verdict->record_count++;
    }
    return record_reader_finish(&reader, err);
}

static void check_batch(struct pass *pass, const char *path, const struct scan *scan,
                        struct index_audit *audit) {
    const struct batch *batch = &scan->batch;
    struct ending ending = {.first_offset = -1};
    struct err err;
    pass->verdict->batch_count++;
    if (!check_records(pass, batch, &err) && pass->bad_batch_count++ < SCAN_MAX_FAULTS)
        verdict_add(pass->verdict, FAULT_DAMAGE, path, scan->span.start, "%s", err.message);
    if (batch_has(batch, BATCH_TRANSACTIONAL) &&
        (batch->record_count > 0 || batch_has(batch, BATCH_CONTROL)))
        ending = producers_apply(&pass->producers, batch, 0);
    if (audit)
        index_audit_batch(audit, scan, ending);
}

/* By recovery's rules. An index is written only once the segments before it are on disk. */
static bool was_synced(const struct pass *pass, const struct segment_file *next, int64_t offset) {
    return (pass->has_checkpoint && offset < pass->checkpoint.recovery_point) ||
           (next && is_listed(pass, index_file_name(OFFSET_INDEX, next->base_offset).text));
}

/* Whether the segment leads up to the next. */
static void check_end(struct pass *pass, const char *path, const struct cursor *cursor,
                      const struct segment_file *next) {
    int64_t end_offset = cursor->next.offset;
    if (!next || end_offset == next->base_offset)
        return;
    bool is_leap = cursor->size_bytes == 0 && next->base_offset - end_offset >= LEAP_OFFSETS;
    if (end_offset > next->base_offset)
        verdict_add(pass->verdict, FAULT_DAMAGE, path, cursor->size_bytes,
                    "it ends with offset %" PRId64 ", but the next segment starts at %" PRId64,
                    end_offset - 1, next->base_offset);
    else if (pass->has_checkpoint && end_offset >= pass->checkpoint.recovery_point && !is_leap &&
             next->base_offset > pass->start_offset)
        verdict_add(pass->verdict, FAULT_TORN_TAIL, path, cursor->size_bytes,
                    "offsets %" PRId64 " to %" PRId64 " never reached the disk", end_offset,
                    next->base_offset - 1);
}

static void check_batches(struct pass *pass, const struct segment_file *file,
                          const struct segment_file *next, struct scan *scan,
                          struct index_audit *audit) {
    const struct checkpoint_segment *saved = find_saved(pass, file);
    const char *path = path_of(pass, file->name);
    struct cursor *cursor = &scan->cursor;
    bool is_short = saved && cursor->size_bytes < saved->size_bytes, was_adrift = false;
    bool is_free = !pass->has_checkpoint || !file->has_own_name;
    if (saved && cursor->size_bytes == saved->size_bytes)
        cursor->end_offset = saved->end_offset;
    pass->bad_batch_count = 0;
    for (enum scan_step step = SCAN_BATCH; step != SCAN_END; was_adrift = scan->is_adrift) {
        bool is_saved = saved && cursor->next.position < saved->size_bytes;
        scan->allows_gaps = is_saved ? saved->has_gaps
                                     : is_free || pass->has_gaps_file ||
                                           was_synced(pass, NULL, cursor->next.offset);
        step = scan_next(scan);
        if (step == SCAN_BATCH) {
            if (audit && was_adrift)
                index_audit_skip(audit, (struct place){scan->batch.base_offset, scan->span.start});
            check_batch(pass, path, scan, audit);
        } else if (step == SCAN_BAD_BYTES) {
            bool is_torn = scan->finding.is_like_a_crash &&
                           !(file->has_own_name && was_synced(pass, next, cursor->next.offset));
            verdict_add(pass->verdict, is_torn ? FAULT_TORN_TAIL : FAULT_DAMAGE, path,
                        scan->span.start, "%s (%d bad bytes, from offset %" PRId64 ")",
                        scan->cause.message, scan->span.end - scan->span.start,
                        cursor->next.offset);
            producers_free(&pass->producers);
        } else if (step == SCAN_UNREADABLE) {
            verdict_add(pass->verdict, FAULT_UNREADABLE, path, scan->span.start, "%s",
                        scan->cause.message);
        }
    }
    if (is_short && !scan->is_adrift)
        verdict_add(pass->verdict, FAULT_DAMAGE, path, cursor->size_bytes,
                    "it ends here, but %d bytes of it were on disk", saved->size_bytes);
    if (!is_short && !scan->is_adrift)
        check_end(pass, path, cursor, next);
    else if (audit)
        index_audit_skip(audit, (struct place){INT64_MAX, INT32_MAX});
}

static void check_segment(struct pass *pass, const struct segment_file *file,
                          const struct segment_file *next) {
    const struct checkpoint_segment *saved = find_saved(pass, file);
    struct index_audit storage, *audit = NULL;
    if (file->has_own_name && !pass->is_being_truncated) {
        audit = &storage;
        index_audit_open(audit, pass->directory.path, file->base_offset, saved, pass->verdict);
        /* Klamm writes the entries at a checkpoint, and Kafka at once. */
        if (saved && saved->abort_index_bytes >= 0)
            audit->written_until = saved->end_offset;
        else if (!is_listed(pass, CHECKPOINT_FILE) && audit->indexes[OFFSET_INDEX].is_there)
            audit->written_until = INT64_MAX;
    }
    struct scan scan;
    struct err err;
    if (scan_open(&scan, path_of(pass, file->name), &err)) {
        scan.is_at_rest = pass->is_at_rest;
        pass->verdict->segment_count++;
        pass->verdict->size_bytes += scan.cursor.size_bytes;
        check_batches(pass, file, next, &scan, audit);
        scan_close(&scan);
    } else {
        verdict_add(pass->verdict, FAULT_UNREADABLE, path_of(pass, file->name), 0, "%s",
                    err.message);
        if (audit)
            index_audit_skip(audit, (struct place){INT64_MAX, INT32_MAX});
    }
    if (audit)
        index_audit_close(audit);
}

/* The folder */

/* 0 if there is no such file. */
static ino_t inode_of(const struct pass *pass, const struct segment_file *file) {
    struct stat status;
    return lstat(path_of(pass, file->name), &status) == 0 ? status.st_ino : 0;
}

/* Returns whether it had any to check. One that a node has removed or replaced since the listing no
 * longer fits the files around it, and that is no fault. */
static bool check_listed_segments(struct pass *pass) {
    struct verdict *verdict = pass->verdict;
    const struct segment_file *files = pass->segments.items;
    size_t count = pass->segments.count;
    ino_t *inodes = ARENA_ARRAY(&verdict->arena, ino_t, count);
    for (size_t i = 0; i < count; i++)
        inodes[i] = inode_of(pass, &files[i]);
    bool has_any = false;
    for (size_t i = 0; i < count; i++) {
        if (pass->only_name && !text_equal(pass->only_name, files[i].name))
            continue;
        has_any = true;
        size_t fault_count = verdict->faults.count;
        check_segment(pass, &files[i], i + 1 < count ? &files[i + 1] : NULL);
        if (verdict->faults.count > fault_count &&
            (inodes[i] == 0 || inode_of(pass, &files[i]) != inodes[i])) {
            verdict->faults.count = fault_count;
            verdict->is_partial = true;
        }
    }
    return has_any;
}

static struct verdict look_once(const char *folder, const char *only_name, bool is_at_rest) {
    struct verdict verdict = {0};
    struct pass pass = {directory_at(folder), only_name, is_at_rest, &verdict,
                        .workspace = workspace_new()};
    struct err err;
    read_checkpoint(&pass); /* First, so that the files are no older than what it says of them. */
    if (!folder_list(folder, &verdict.arena, &pass.listing, &err) && !only_name)
        verdict_add(&verdict, FAULT_UNREADABLE, folder, 0, "%s", err.message);
    pass.has_gaps_file = is_listed(&pass, GAPS_FILE);
    if (scan_list_segments(pass.listing, &pass.segments))
        pass.has_checkpoint = false; /* It may describe either side of the swap. */
    if (!only_name && pass.listing.count > 0) {
        check_small_files(&pass);
        check_none_missing(&pass);
    }
    if (!check_listed_segments(&pass) && only_name)
        check_segment(&pass, &(struct segment_file){only_name}, NULL);
    ARRAY_FREE(&pass.segments);
    producers_free(&pass.producers);
    workspace_free(pass.workspace);
    return verdict;
}

struct verdict log_verify_at_rest(const char *folder) { return look_once(folder, NULL, true); }

static int compare_faults(const void *left, const void *right) {
    const struct fault *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    order = order ? order : COMPARE(a->position, b->position);
    return order ? order : strcmp(a->message, b->message);
}

/* The earlier one's faults are sorted. */
static bool was_seen(const struct verdict *earlier, const struct fault *fault) {
    return earlier->faults.count > 0 && bsearch(fault, earlier->faults.items, earlier->faults.count,
                                                sizeof(*fault), compare_faults);
}

static bool were_all_seen(const struct verdict *earlier, const struct verdict *verdict) {
    for (size_t i = 0; i < verdict->faults.count; i++)
        if (!was_seen(earlier, &verdict->faults.items[i]))
            return false;
    return true;
}

static void drop_unseen(const struct verdict *earlier, struct verdict *verdict) {
    size_t kept_count = 0;
    for (size_t i = 0; i < verdict->faults.count; i++)
        if (was_seen(earlier, &verdict->faults.items[i]))
            verdict->faults.items[kept_count++] = verdict->faults.items[i];
    verdict->faults.count = kept_count;
}

static bool has_changed_since(const char *folder, int64_t wall_ms) {
    struct stat status;
    return stat(folder, &status) == 0 && status_modified_ms(&status) >= wall_ms;
}

/* Whatever a node does to old bytes, it also adds, renames or removes a file. If it has, a fault
 * may be only of how two moments' files fit together, and counts only if two passes running see it.
 */
struct verdict log_verify(const char *folder, const char *file_name) {
    int64_t started_ms = clock_wall_ms();
    struct verdict verdict = look_once(folder, file_name, false);
    bool is_sure = !verdict.is_partial && (verdict.faults.count == 0 ||
                                           !has_changed_since(folder, started_ms - SETTLED_MS));
    for (int number = 2; !is_sure && number <= MAX_PASSES; number++) {
        scan_pause();
        struct verdict earlier = verdict;
        ARRAY_SORT(&earlier.faults, compare_faults);
        verdict = look_once(folder, file_name, false);
        is_sure = were_all_seen(&earlier, &verdict) && !verdict.is_partial;
        if (number == MAX_PASSES)
            drop_unseen(&earlier, &verdict);
        verdict_free(&earlier);
    }
    verdict.is_partial = !is_sure;
    return verdict;
}
