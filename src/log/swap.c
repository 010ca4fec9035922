#include "log/swap.h"

#include "base/logger.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define SWAP_SUFFIX ".swap"

static struct file_name swap_name(struct swap swap) {
    char suffix[40];
    snprintf(suffix, sizeof(suffix), ".%020" PRId64 SWAP_SUFFIX, swap.limit_offset);
    return file_name_of(swap.base_offset, suffix);
}

bool swap_parse_name(const char *name, struct swap *swap) {
    const char *rest = file_name_parse(name, &swap->base_offset);
    return rest && *rest == '.' &&
           text_equal(file_name_parse(rest + 1, &swap->limit_offset), SWAP_SUFFIX);
}

static bool take_final_name(const struct directory *directory, struct swap swap, struct err *err) {
    return directory_sync(directory, err) &&
           directory_rename(directory, swap_name(swap).text,
                            file_name_of(swap.base_offset, LOG_SUFFIX).text, err) &&
           directory_sync(directory, err);
}

/* Where the old segments are in the log, which with `files_mutex` held does not change. */
static bool find_run(const struct log *log, struct segment *const *old, size_t *first) {
    for (*first = 0; *first < log->segments.count; (*first)++)
        if (log->segments.items[*first] == old[0])
            return true;
    return false;
}

static void replace_in_memory(struct log *log, size_t first, size_t old_count,
                              struct segment *cleaned, struct descriptor *descriptor) {
    for (size_t i = first; i < first + old_count; i++) {
        log->size_bytes -= log->segments.items[i]->summary.size_bytes;
        segment_remove(log->segments.items[i]);
    }
    ARRAY_REMOVE(&log->segments, first + 1, old_count - 1);
    log->segments.items[first] = shared_ref(cleaned);
    log->size_bytes += cleaned->summary.size_bytes;
    log->wants_checkpoint = true;
    cleaned->has_file = true;
    cleaned->synced_bytes = cleaned->summary.size_bytes;
    cleaned->descriptor = shared_ref(descriptor);
}

static bool swap_holding_files(struct log *log, const struct directory *directory,
                               struct segment *const *old, size_t old_count,
                               struct segment *cleaned, struct descriptor *descriptor,
                               bool *is_done, struct err *err) {
    size_t first = 0;
    struct swap swap = {.base_offset = cleaned->summary.base_offset};
    partition_mutex_lock(log->mutex);
    bool ok = log_check_writable(log, err);
    if ((*is_done = ok && find_run(log, old, &first)))
        swap.limit_offset = log_segment_limit(log, first + old_count - 1);
    mutex_unlock(log->mutex);
    if (!*is_done)
        return ok;
    if (!directory_rename(directory, file_name_of(swap.base_offset, CLEANED_SUFFIX).text,
                          swap_name(swap).text, err))
        return false;

    partition_mutex_lock(log->mutex);
    replace_in_memory(log, first, old_count, cleaned, descriptor);
    mutex_unlock(log->mutex);
    ok = directory_sync(directory, err);
    for (size_t i = 0; ok && i < old_count; i++)
        ok = directory_remove_segment(directory, old[i]->summary.base_offset, err);
    /* Without a checkpoint, as on a full disk, the next start is only slower. */
    struct err unsaved;
    if (ok && !log_checkpoint_holding_files(log, &unsaved))
        ok = directory_remove(directory, CHECKPOINT_FILE, err);
    ok = ok && take_final_name(directory, swap, err);

    partition_mutex_lock(log->mutex);
    if (ok)
        segment_release_descriptor(cleaned);
    else
        log->has_failed = true; /* It stays readable, and only recovery can finish the swap. */
    mutex_unlock(log->mutex);
    return ok;
}

bool swap_segments(struct log *log, int64_t generation, const struct directory *directory,
                   struct segment *const *old, size_t old_count, struct segment *cleaned,
                   struct descriptor *descriptor, bool *is_done, struct err *err) {
    mutex_lock(&log->files_mutex);
    *is_done = false;
    bool ok = log->generation != generation ||
              swap_holding_files(log, directory, old, old_count, cleaned, descriptor, is_done, err);
    mutex_unlock(&log->files_mutex);
    return ok;
}

static void forget_swapped(struct checkpoint *checkpoint, struct swap swap) {
    int32_t kept = 0;
    for (int32_t i = 0; i < checkpoint->segment_count; i++)
        if (checkpoint->segments[i].base_offset < swap.base_offset ||
            checkpoint->segments[i].base_offset >= swap.limit_offset)
            checkpoint->segments[kept++] = checkpoint->segments[i];
    checkpoint->segment_count = kept;
}

/* The rest of it must stay, if there is room: its recovery point tells a loss from a gap. */
static bool amend_checkpoint(const struct directory *directory, struct checkpoint *checkpoint,
                             struct swap swap, struct err *err) {
    forget_swapped(checkpoint, swap);
    return checkpoint_write(directory, checkpoint, err) ||
           directory_remove(directory, CHECKPOINT_FILE, err);
}

bool swap_finish(const struct directory *directory, const struct folder_listing *listing,
                 struct swap swap, struct checkpoint *checkpoint, struct err *err) {
    for (size_t i = 0; i < listing->count; i++) {
        int64_t offset;
        if (text_equal(file_name_parse(listing->names[i], &offset), LOG_SUFFIX) &&
            offset >= swap.base_offset && offset < swap.limit_offset &&
            !directory_remove_segment(directory, offset, err))
            return false;
    }
    if ((checkpoint && !amend_checkpoint(directory, checkpoint, swap, err)) ||
        !take_final_name(directory, swap, err))
        return false;
    LOG_INFO("%s: finished an interrupted compaction of offsets %" PRId64 " to %" PRId64,
             directory->path, swap.base_offset, swap.limit_offset - 1);
    return true;
}
