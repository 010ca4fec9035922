#include "log/trim.h"

#include "base/text.h"
#include "log/identity.h"

#include <fcntl.h>
#include <unistd.h>

static const struct checkpoint_segment *last_segment(const struct checkpoint *checkpoint) {
    return &checkpoint->segments[checkpoint->segment_count - 1];
}

/* An empty segment gets a new file, since a reply may still be reading an old one of its name. */
static bool is_kept(const struct checkpoint *checkpoint, int64_t offset, const char *suffix) {
    const struct checkpoint_segment *last = last_segment(checkpoint);
    if (text_equal(suffix, SNAPSHOT_SUFFIX))
        return (checkpoint->producer_count > 0 && offset == checkpoint->recovery_point) ||
               fallbacks_have_file(checkpoint_fallbacks(checkpoint), offset);
    if (text_equal(suffix, LOG_SUFFIX) || text_equal(suffix, OFFSET_INDEX_SUFFIX) ||
        text_equal(suffix, TIME_INDEX_SUFFIX) || text_equal(suffix, TRANSACTION_INDEX_SUFFIX))
        return offset >= checkpoint->segments[0].base_offset &&
               offset < last->base_offset + (last->size_bytes > 0);
    return true;
}

static bool remove_the_rest(const struct directory *directory, const struct checkpoint *checkpoint,
                            struct err *err) {
    struct arena arena = {0};
    struct folder_listing listing;
    bool ok = folder_list(directory->path, &arena, &listing, err);
    for (size_t i = 0; ok && i < listing.count; i++) {
        int64_t offset;
        const char *suffix = file_name_parse(listing.names[i], &offset);
        ok = !suffix || is_kept(checkpoint, offset, suffix) ||
             directory_remove(directory, listing.names[i], err);
    }
    arena_free(&arena);
    return ok;
}

static bool cut_file(const struct directory *directory, struct file_name name, int32_t size_bytes,
                     struct err *err) {
    int fd = directory_open(directory, name.text, O_WRONLY | O_CREAT, err);
    if (fd < 0)
        return false;
    int64_t size;
    bool ok = file_size(fd, &size, err);
    if (ok && size > size_bytes && ftruncate(fd, size_bytes) != 0)
        ok = fail_errno(err, KAFKA_STORAGE_ERROR, "cannot cut it to %d bytes", size_bytes);
    ok = ok && file_sync(fd, err);
    file_close(fd);
    return ok || directory_blame(directory, name.text, err);
}

bool trim_files(const struct directory *directory, const struct checkpoint *checkpoint,
                struct err *err) {
    if (checkpoint->segment_count == 0)
        return fail(err, CORRUPT_MESSAGE, "%s/" CHECKPOINT_FILE " names no segment",
                    directory->path);
    const struct checkpoint_segment *last = last_segment(checkpoint);
    int64_t base_offset = last->base_offset;
    struct file_name aborts = index_file_name(ABORT_INDEX, base_offset);
    struct start_offsets start = {checkpoint->start_offset,
                                  checkpoint->start_offset - checkpoint->tiered_span};
    return remove_the_rest(directory, checkpoint, err) &&
           cut_file(directory, file_name_of(base_offset, LOG_SUFFIX), last->size_bytes, err) &&
           cut_file(directory, index_file_name(OFFSET_INDEX, base_offset), last->offset_index_bytes,
                    err) &&
           cut_file(directory, index_file_name(TIME_INDEX, base_offset), last->time_index_bytes,
                    err) &&
           (last->abort_index_bytes > 0 ? cut_file(directory, aborts, last->abort_index_bytes, err)
                                        : directory_remove(directory, aborts.text, err)) &&
           (last->size_bytes > 0 || identity_write_start_offsets(directory, start, err)) &&
           directory_sync(directory, err);
}
