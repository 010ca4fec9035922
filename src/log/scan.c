#include "log/scan.h"

#include "base/text.h"
#include "log/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

enum { PAUSE_MS = 100 };

void scan_pause(void) { poll(NULL, 0, PAUSE_MS); }

bool scan_list_segments(struct folder_listing listing, segment_file_array *segments) {
    struct swap swap = {0}, found;
    for (size_t i = 0; i < listing.count; i++)
        if (swap_parse_name(listing.names[i], &found))
            swap = found;
    for (size_t i = 0; i < listing.count; i++) {
        struct segment_file file = {listing.names[i]};
        file.has_own_name = text_equal(file_name_parse(file.name, &file.base_offset), LOG_SUFFIX) &&
                            file.base_offset <= INT64_MAX / 2;
        bool is_replaced =
            file.base_offset >= swap.base_offset && file.base_offset < swap.limit_offset;
        if ((file.has_own_name && !is_replaced) || swap_parse_name(file.name, &found))
            ARRAY_PUSH(segments, file);
    }
    return swap.limit_offset > 0;
}

/* Opening a pipe would wait for its writer, and a device might never end. */
static bool check_regular(const char *path, struct err *err) {
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot open %s", path);
    errno = EINVAL;
    if (!S_ISREG(status.st_mode))
        return fail(err, KAFKA_STORAGE_ERROR, "%s is not a plain file", path);
    return status.st_size <= INT32_MAX ||
           fail(err, KAFKA_STORAGE_ERROR, "%s has over 2 GiB, which no segment or index has", path);
}

static int64_t first_offset_of(int fd) {
    uint8_t header[BATCH_HEADER_BYTES];
    struct batch batch;
    struct err ignored;
    bool has_batch = file_read_at(fd, 0, header, sizeof(header), &ignored) &&
                     batch_parse_header(header, &batch, &ignored);
    return has_batch ? batch.base_offset : 0;
}

bool scan_open(struct scan *scan, const char *path, struct err *err) {
    int fd = check_regular(path, err) ? file_open(path, O_RDONLY, err) : -1;
    int64_t size_bytes, base_offset;
    if (fd < 0)
        return false;
    if (!file_size(fd, &size_bytes, err)) {
        file_close(fd);
        return err_prefix(err, "%s", path);
    }
    if (!file_name_parse(basename(path), &base_offset) || base_offset > INT64_MAX / 2)
        base_offset = first_offset_of(fd);
    *scan = (struct scan){.allows_gaps = true};
    cursor_open(
        &scan->cursor, fd,
        &(struct segment_summary){base_offset, INT64_MAX, (int32_t)MIN(size_bytes, INT32_MAX)});
    return true;
}

void scan_close(struct scan *scan) {
    cursor_close(&scan->cursor);
    file_close(scan->cursor.fd);
}

static bool is_growing(const struct cursor *cursor) {
    int64_t size_bytes;
    struct err ignored;
    scan_pause();
    return file_size(cursor->fd, &size_bytes, &ignored) && size_bytes > cursor->size_bytes;
}

/* Finds where the bad bytes end. */
static enum scan_step measure_fault(struct scan *scan) {
    struct cursor *cursor = &scan->cursor;
    if (scan->cause.code != CORRUPT_MESSAGE ||
        !repair_examine(cursor, &scan->finding, &scan->cause))
        return SCAN_UNREADABLE;
    if (scan->finding.is_like_a_crash && !scan->finding.good_batches_follow && !scan->is_at_rest &&
        is_growing(cursor))
        return SCAN_END;
    if (++scan->fault_count == SCAN_MAX_FAULTS) {
        err_add_context(&scan->cause, "giving up on the file at its fault number %d",
                        SCAN_MAX_FAULTS);
        return SCAN_BAD_BYTES;
    }
    int32_t end = scan->finding.good_position;
    if (end == scan->span.start) {
        struct batch misplaced;
        const uint8_t *header = cursor_view(cursor, end, BATCH_HEADER_BYTES, &scan->cause);
        if (!header || !batch_parse_header(header, &misplaced, &scan->cause))
            return SCAN_UNREADABLE;
        end += MIN(misplaced.size_bytes, cursor->size_bytes - end);
    }
    scan->span.end = end;
    return SCAN_BAD_BYTES;
}

enum scan_step scan_next(struct scan *scan) {
    struct cursor *cursor = &scan->cursor;
    if (cursor_is_done(cursor))
        return SCAN_END;
    scan->span = (struct span){cursor->next.position, cursor->size_bytes};
    cursor->allows_gaps = scan->allows_gaps || scan->is_adrift;
    if (cursor_next(cursor, &scan->batch, &scan->cause)) {
        scan->is_adrift = false;
        scan->span.end = cursor->next.position;
        return SCAN_BATCH;
    }
    enum scan_step step = measure_fault(scan);
    scan->is_adrift = true;
    cursor_seek(cursor, (struct place){cursor->next.offset, scan->span.end});
    return step;
}

bool scan_index(const char *path, struct index *index, size_t *count, struct err *err) {
    *count = 0;
    if (!check_regular(path, err) || !file_read_all(path, INT32_MAX, &index->entries, err))
        return false;
    size_t size = index->entries.size, entry_bytes = index_entry_bytes(index);
    while (size > 0 && index->entries.data[size - 1] == 0)
        size--;
    *count = MIN((size + entry_bytes - 1) / entry_bytes, index->entries.size / entry_bytes);
    return true;
}
