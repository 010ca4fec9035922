#include "log/repair.h"

#include "base/logger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SECTOR_BYTES = 512,
    COPY_BYTES = 256 * 1024,
    /* Records may hold what looks like headers. After so many with a wrong CRC, the next is taken
     * to be a batch, which errs on the side of keeping data. */
    MAX_FALSE_HEADERS = 64,
};

/* The header at a position, if a batch that could be part of this log has it. */
static bool peek(struct cursor *cursor, int32_t position, struct batch *batch, bool *found,
                 struct err *err) {
    *found = false;
    if (cursor->size_bytes - position < BATCH_HEADER_BYTES)
        return true;
    const uint8_t *header = cursor_view(cursor, position, BATCH_HEADER_BYTES, err);
    struct err ignored;
    *found = header && header[BATCH_MAGIC_POSITION] == BATCH_MAGIC &&
             batch_parse_header(header, batch, &ignored) &&
             batch->base_offset >= cursor->base_offset &&
             batch->base_offset - cursor->base_offset <= INT32_MAX && batch->record_count >= 0 &&
             batch->record_count - 1 <= batch->last_offset_delta;
    return header != NULL;
}

/* Where the first batch with a good CRC is, or the file's size. It is the bad batch itself if only
 * that one's offset is wrong. */
static bool find_good_batch(struct cursor *cursor, int32_t *position, struct err *err) {
    int false_headers = 0;
    for (*position = cursor->next.position; *position < cursor->size_bytes; (*position)++) {
        struct batch batch;
        bool found;
        if (!peek(cursor, *position, &batch, &found, err))
            return false;
        if (!found || batch.size_bytes > cursor->size_bytes - *position)
            continue;
        uint32_t crc = 0;
        struct span covered = {*position + BATCH_CRC_START, *position + batch.size_bytes};
        if (!cursor_extend_crc(cursor, covered, &crc, err))
            return false;
        if (crc == batch.crc || ++false_headers > MAX_FALSE_HEADERS)
            break;
    }
    return true;
}

/* A batch that runs past the end of the file was cut short, and whatever its records look like, no
 * batch follows it. Unless it is only its length that is wrong: then its CRC holds up to the next.
 */
static bool find_true_end(struct cursor *cursor, const struct batch *bad, int32_t *position,
                          struct err *err) {
    uint32_t crc = 0;
    int32_t covered_until = cursor->next.position + BATCH_CRC_START;
    for (*position = cursor->next.position + BATCH_HEADER_BYTES; *position < cursor->size_bytes;
         (*position)++) {
        struct batch batch;
        bool found;
        if (!peek(cursor, *position, &batch, &found, err))
            return false;
        if (!found)
            continue;
        if (!cursor_extend_crc(cursor, (struct span){covered_until, *position}, &crc, err))
            return false;
        covered_until = *position;
        if (crc == bad->crc)
            break;
    }
    return true;
}

/* Whether some sector is zeroes from where the span enters it to its end. The zeroes that a base
 * offset starts with do not count. */
static bool find_hole(struct cursor *cursor, struct span span, bool *found, struct err *err) {
    static const uint8_t zeroes[SECTOR_BYTES];
    uint8_t expected[sizeof(int64_t)];
    store_i64(expected, cursor->next.offset);
    *found = false;
    for (int32_t position = span.start, size; !*found && position < span.end; position += size) {
        size = MIN(SECTOR_BYTES - position % SECTOR_BYTES, cursor->size_bytes - position);
        const uint8_t *data = cursor_view(cursor, position, size, err);
        if (!data)
            return false;
        bool is_natural = position == span.start && (size_t)size <= sizeof(expected) &&
                          memcmp(expected, zeroes, (size_t)size) == 0;
        *found = !is_natural && memcmp(data, zeroes, (size_t)size) == 0;
    }
    return true;
}

bool repair_examine(struct cursor *cursor, struct finding *finding, struct err *err) {
    int32_t position = cursor->next.position, left = cursor->size_bytes - position, good;
    struct batch bad;
    bool has_header;
    if (!peek(cursor, position, &bad, &has_header, err))
        return false;
    if (has_header && bad.base_offset == cursor->next.offset && bad.size_bytes > left) {
        if (!find_true_end(cursor, &bad, &good, err))
            return false;
        finding->is_like_a_crash = good == cursor->size_bytes;
    } else {
        if (!find_good_batch(cursor, &good, err) ||
            !find_hole(cursor, (struct span){position, MAX(good, position + 1)},
                       &finding->is_like_a_crash, err))
            return false;
        finding->is_like_a_crash |= left < BATCH_HEADER_BYTES;
    }
    finding->good_position = good;
    finding->good_batches_follow = good < cursor->size_bytes;
    return true;
}

static struct file_name side_file_name(const struct repair *repair, int64_t base_offset) {
    char suffix[40];
    snprintf(suffix, sizeof(suffix), LOG_SUFFIX ".%" PRId64 ".cut", repair->wall_ms);
    return file_name_of(base_offset, suffix);
}

static bool copy_rest_aside(const struct repair *repair, struct cursor *cursor, struct err *err) {
    struct file_name name = side_file_name(repair, cursor->base_offset);
    int fd = directory_open(repair->directory, name.text, O_WRONLY | O_CREAT | O_TRUNC, err);
    if (fd < 0)
        return false;
    bool ok = true;
    int32_t start = cursor->next.position;
    for (int32_t position = start, size; ok && position < cursor->size_bytes; position += size) {
        size = MIN(cursor->size_bytes - position, COPY_BYTES);
        const uint8_t *data = cursor_view(cursor, position, size, err);
        ok = data && file_write_at(fd, position - start, data, (size_t)size, err);
    }
    ok = ok && file_sync(fd, err);
    file_close(fd);
    if (!ok) {
        directory_discard(repair->directory, name.text);
        return directory_blame(repair->directory, name.text, err);
    }
    LOG_WARN("%s: what is cut may hold records, so it is kept in %s", repair->directory->path,
             name.text);
    return true;
}

/* The newest first, so that a crash meanwhile leaves the same work to do. */
static bool set_later_segments_aside(const struct repair *repair, struct err *err) {
    for (size_t i = repair->later_count; i > 0; i--) {
        int64_t base_offset = repair->later_segments[i - 1];
        struct file_name name = file_name_of(base_offset, LOG_SUFFIX);
        struct file_name side_name = side_file_name(repair, base_offset);
        if (!directory_remove_indexes(repair->directory, base_offset, err) ||
            !directory_rename(repair->directory, name.text, side_name.text, err))
            return false;
        LOG_WARN("%s: a segment follows the cut, as after a loss of power; it is kept as %s",
                 repair->directory->path, side_name.text);
    }
    return directory_sync(repair->directory, err);
}

bool repair_bad_batch(const struct repair *repair, struct cursor *cursor, struct err *err) {
    const struct err cause = *err;
    const char *folder = repair->directory->path;
    struct finding finding;
    if (!repair_examine(cursor, &finding, err))
        return cursor_blame(cursor, folder, err);
    if (!finding.is_like_a_crash && (finding.good_batches_follow || repair->later_count > 0)) {
        *err = cause;
        return cursor_blame(cursor, folder, err);
    }
    struct file_name name = file_name_of(cursor->base_offset, LOG_SUFFIX);
    /* A bad last batch may be a crash's work or a failing disk's; nothing tells them apart. */
    bool keeps_rest = finding.good_batches_follow || !finding.is_like_a_crash;
    if ((keeps_rest && !copy_rest_aside(repair, cursor, err)) ||
        !set_later_segments_aside(repair, err))
        return false;
    if (ftruncate(cursor->fd, cursor->next.position) != 0)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot cut %s/%s", folder, name.text);
    LOG_WARN("%s/%s: cut a torn tail of %d bytes at position %d (%s); the log ends at offset "
             "%" PRId64,
             folder, name.text, cursor->size_bytes - cursor->next.position, cursor->next.position,
             cause.message, cursor->next.offset);
    return file_sync(cursor->fd, err) || directory_blame(repair->directory, name.text, err);
}

bool repair_lost_tail(const struct repair *repair, int64_t end_offset, struct err *err) {
    LOG_WARN("%s: offsets %" PRId64 " to %" PRId64
             " never reached the disk, so the log is cut there",
             repair->directory->path, end_offset, repair->later_segments[0] - 1);
    return set_later_segments_aside(repair, err);
}
