#include "store/backup_file.h"

#include "os/file.h"
#include "protocol/crc.h"
#include "protocol/wire.h"
#include "store/journal.h"

#include <fcntl.h>

static const char magic[8] = {'K', 'L', 'A', 'M', 'M', 'B', 'A', 'K'};

enum { FORMAT_VERSION = 1, CHECKSUM_AT = 12, CHECKED_FROM = 16 };
#define MAX_FILE_BYTES ((size_t)GIB)

void backup_file_encode(const struct backup *backup, struct buffer *out) {
    size_t start = out->size;
    buffer_append(out, magic, sizeof(magic));
    write_i32(out, FORMAT_VERSION);
    write_i32(out, 0);
    write_i64(out, backup->sequence);
    write_i64(out, backup->taken_at_ms);
    write_i64(out, backup->restored_at_ms);
    buffer_append(out, backup->records.data, backup->records.size);
    uint8_t *file = out->data + start;
    store_i32(file + CHECKSUM_AT,
              (int32_t)crc32c(file + CHECKED_FROM, out->size - start - CHECKED_FROM));
}

bool backup_file_decode(struct bytes file, struct backup *backup, struct err *err) {
    struct reader reader = reader_of(file);
    const uint8_t *start = read_raw(&reader, sizeof(magic));
    if (!start || memcmp(start, magic, sizeof(magic)) != 0)
        return fail(err, CORRUPT_MESSAGE, "it is not a backup of Klamm's metadata");
    int32_t version = read_i32(&reader);
    if (!reader.failed && version != FORMAT_VERSION)
        return fail(err, UNSUPPORTED_VERSION,
                    "it has format version %d but this Klamm reads only %d; run a newer Klamm",
                    version, FORMAT_VERSION);
    uint32_t checksum = (uint32_t)read_i32(&reader);
    backup->sequence = read_i64(&reader);
    backup->taken_at_ms = read_i64(&reader);
    backup->restored_at_ms = read_i64(&reader);
    backup->records = (struct bytes){reader.next, reader_left(&reader)};
    return (!reader.failed && journal_takes_sequence(backup->sequence) &&
            checksum == crc32c(file.data + CHECKED_FROM, file.size - CHECKED_FROM)) ||
           fail(err, CORRUPT_MESSAGE, "it is damaged or cut short");
}

bool backup_file_read(const char *path, struct buffer *file, struct backup *backup,
                      struct err *err) {
    return file_read_all(path, MAX_FILE_BYTES, file, err) &&
           (backup_file_decode(buffer_bytes(file), backup, err) ||
            err_prefix(err, "cannot use %s", path));
}

static bool may_replace(const char *path) {
    struct err ignored;
    char start[sizeof(magic)];
    int64_t size;
    int fd = file_is_regular(path) ? file_open(path, O_RDONLY | O_NOFOLLOW, &ignored) : -1;
    bool may = fd >= 0 && file_size(fd, &size, &ignored) &&
               (size == 0 || (file_read_at(fd, 0, start, sizeof(start), &ignored) &&
                              memcmp(start, magic, sizeof(magic)) == 0));
    file_close(fd);
    return may;
}

bool backup_file_write(const char *path, struct bytes file, struct err *err) {
    if (file_exists(path) && !may_replace(path))
        return fail(err, KAFKA_STORAGE_ERROR,
                    "%s exists and is not an earlier backup; name another file", path);
    return file_replace(path, file, SYNCED, err);
}
