/* The embedded journal is one file, FOLDER/journal. Numbers are big-endian.
 *
 *     "KLAMMJNL", int32 format version (1), then frames to the end
 *
 *     frame:   0  CRC-32C of bytes 4 to 20    uint32
 *              4  kind                        int8: 1 snapshot, 2 entry, 3 seal
 *              5  sequence                    int64
 *             13  size of the records         int32
 *             17  CRC-32C of the records      uint32
 *             21  the records (metadata/record.h)
 *
 * The first frame is the snapshot. A new snapshot is a new file, renamed over the old one.
 *
 * Each entry is synced before the next is written, so a crash can tear only the last. To tell a
 * torn entry from a committed one that was damaged later, an empty seal with the same sequence
 * follows each sync. Bytes that do not parse are a torn tail only if no seal lies beyond them. */
#include "store/journal_file.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/file.h"
#include "protocol/crc.h"
#include "protocol/wire.h"
#include "store/journal_back_end.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char magic[8] = {'K', 'L', 'A', 'M', 'M', 'J', 'N', 'L'};

enum {
    FORMAT_VERSION = 1,
    FILE_HEADER_BYTES = 12,
    FRAME_HEADER_BYTES = 21,
    /* Kept allocated beyond the end, so that on a full disk a node can still start and be told to
     * delete topics. */
    RESERVED_BYTES = 4 * 1024 * 1024,
    SMALL_JOURNAL_BYTES = 1024 * 1024,
};
#define MAX_FILE_BYTES ((size_t)(4 * GIB))

enum frame_kind { FRAME_SNAPSHOT = 1, FRAME_ENTRY, FRAME_SEAL };

struct frame {
    int kind;
    int64_t sequence;
    struct bytes records;
};

struct journal_file {
    struct journal base;
    struct journal_head claim;
    char *path;
    int fd; /* Opened by the first append. */
    int64_t sequence;
    int64_t snapshot_end, end;
    int64_t torn_bytes;
    bool last_is_sealed;
};

static struct journal_file *file_of(const struct journal *journal) {
    return CONTAINER_OF(journal, struct journal_file, base);
}

static char *path_in(const char *folder) { return text_printf("%s/" JOURNAL_FILE_NAME, folder); }

static void write_frame(struct buffer *out, struct frame frame) {
    ASSERT(frame.records.size <= INT32_MAX);
    size_t start = out->size;
    write_i32(out, 0);
    write_i8(out, (int8_t)frame.kind);
    write_i64(out, frame.sequence);
    write_i32(out, (int32_t)frame.records.size);
    write_i32(out, (int32_t)crc32c(frame.records.data, frame.records.size));
    store_i32(out->data + start, (int32_t)crc32c(out->data + start + 4, FRAME_HEADER_BYTES - 4));
    buffer_append(out, frame.records.data, frame.records.size);
}

static bool parse_frame(struct bytes file, size_t position, struct frame *frame) {
    struct reader reader = reader_of((struct bytes){file.data + position, file.size - position});
    uint32_t header_crc = (uint32_t)read_i32(&reader);
    frame->kind = (uint8_t)read_i8(&reader);
    frame->sequence = read_i64(&reader);
    frame->records.size = (uint32_t)read_i32(&reader);
    uint32_t records_crc = (uint32_t)read_i32(&reader);
    frame->records.data = read_raw(&reader, frame->records.size);
    return !reader.failed &&
           header_crc == crc32c(file.data + position + 4, FRAME_HEADER_BYTES - 4) &&
           records_crc == crc32c(frame->records.data, frame->records.size);
}

static bool has_later_seal(struct bytes file, size_t position, int64_t sequence) {
    for (struct frame frame; position + FRAME_HEADER_BYTES <= file.size; position++)
        if (file.data[position + 4] == FRAME_SEAL && parse_frame(file, position, &frame) &&
            frame.sequence > sequence)
            return true;
    return false;
}

static bool write_snapshot_file(const char *path, int64_t sequence, struct bytes records,
                                int64_t *size, struct err *err) {
    struct buffer file = {0};
    buffer_append(&file, magic, sizeof(magic));
    write_i32(&file, FORMAT_VERSION);
    write_frame(&file, (struct frame){FRAME_SNAPSHOT, sequence, records});
    *size = (int64_t)file.size;
    bool ok = file_replace(path, buffer_bytes(&file), SYNCED, err);
    buffer_free(&file);
    return ok;
}

bool journal_file_exists(const char *folder) {
    char *path = path_in(folder);
    bool exists = file_exists(path);
    free(path);
    return exists;
}

bool journal_file_create(const char *folder, int64_t sequence, struct bytes records,
                         struct err *err) {
    char *path = path_in(folder);
    int64_t size;
    bool ok =
        folder_create(folder, err) && write_snapshot_file(path, sequence, records, &size, err);
    free(path);
    return ok;
}

bool journal_file_retire(const char *folder, struct err *err) {
    char *path = path_in(folder), *retired = text_printf("%s.retired", path);
    bool ok = (rename(path, retired) == 0 ||
               fail_errno(err, KAFKA_STORAGE_ERROR, "cannot rename %s", path)) &&
              folder_sync(folder, err);
    free(retired);
    free(path);
    return ok;
}

static bool check_header(struct bytes file, struct err *err) {
    if (file.size < FILE_HEADER_BYTES || memcmp(file.data, magic, sizeof(magic)) != 0)
        return fail(err, CORRUPT_MESSAGE, "it does not start as a journal does");
    int32_t version = load_i32(file.data + sizeof(magic));
    if (version != FORMAT_VERSION)
        return fail(err, UNSUPPORTED_VERSION,
                    "it has format version %d but this Klamm reads only %d; run a newer Klamm",
                    version, FORMAT_VERSION);
    return true;
}

static bool follows(const struct journal_file *journal, const struct frame *frame) {
    if (journal->snapshot_end == 0)
        return frame->kind == FRAME_SNAPSHOT && journal_takes_sequence(frame->sequence);
    if (frame->kind == FRAME_SEAL)
        return frame->sequence == journal->sequence;
    return frame->kind == FRAME_ENTRY && frame->sequence == journal->sequence + 1;
}

static bool read_frames(struct journal_file *journal, struct bytes file, int64_t after,
                        journal_visitor *visit, void *context, struct err *err) {
    if (!check_header(file, err))
        return false;
    size_t position = FILE_HEADER_BYTES;
    struct frame frame;
    bool is_whole;
    while ((is_whole = parse_frame(file, position, &frame)) && follows(journal, &frame)) {
        if (frame.kind != FRAME_SEAL && frame.sequence > after &&
            !visit(context, frame.sequence, frame.kind == FRAME_SNAPSHOT, frame.records, err))
            return err_prefix(err, "entry %" PRId64, frame.sequence);
        position += FRAME_HEADER_BYTES + frame.records.size;
        journal->sequence = frame.sequence;
        journal->last_is_sealed = frame.kind != FRAME_ENTRY;
        if (frame.kind == FRAME_SNAPSHOT)
            journal->snapshot_end = (int64_t)position;
    }
    if (is_whole || journal->snapshot_end == 0 || has_later_seal(file, position, journal->sequence))
        return fail(err, CORRUPT_MESSAGE,
                    "it is damaged at byte %zu of %zu; restore it from a backup", position,
                    file.size);
    journal->end = (int64_t)position;
    journal->torn_bytes = (int64_t)(file.size - position);
    return true;
}

static bool load(struct journal *base, int64_t sequence, journal_visitor *visit, void *context,
                 struct err *err) {
    struct journal_file *journal = file_of(base);
    if (journal->end > 0 && sequence == journal->sequence)
        return true;
    file_close(journal->fd);
    *journal = (struct journal_file){journal->base, journal->claim, journal->path, .fd = -1};
    struct buffer file = {0};
    bool ok = file_read_all(journal->path, MAX_FILE_BYTES, &file, err) &&
              (read_frames(journal, buffer_bytes(&file), sequence, visit, context, err) ||
               err_prefix(err, "cannot load the metadata journal %s", journal->path));
    buffer_free(&file);
    return ok;
}

static bool read_head(struct journal *base, struct journal_head *head, struct err *err) {
    (void)err;
    *head = file_of(base)->claim;
    head->sequence = file_of(base)->sequence;
    return true;
}

static bool claim(struct journal *base, int32_t epoch, int32_t controller_id, struct err *err) {
    struct journal_head *head = &file_of(base)->claim;
    if (epoch != head->epoch)
        return fail(err, NOT_CONTROLLER, "the journal's epoch is %d, not %d", head->epoch, epoch);
    *head = (struct journal_head){.epoch = epoch + 1, .controller_id = controller_id};
    return true;
}

static bool append_frame(struct journal_file *journal, struct frame frame, struct err *err) {
    struct buffer bytes = {0};
    write_frame(&bytes, frame);
    bool ok = file_write_at(journal->fd, journal->end, bytes.data, bytes.size, err);
    journal->end += (int64_t)bytes.size;
    buffer_free(&bytes);
    return ok;
}

static bool sync_and_seal(struct journal_file *journal, struct err *err) {
    return file_sync(journal->fd, err) &&
           append_frame(journal, (struct frame){FRAME_SEAL, journal->sequence, EMPTY_BYTES}, err);
}

/* Only a precaution, which a file system may lack and a full disk will refuse. */
static void reserve_room(const struct journal_file *journal) {
    (void)!fallocate(journal->fd, FALLOC_FL_KEEP_SIZE, journal->end, RESERVED_BYTES);
}

static bool open_for_writing(struct journal_file *journal, struct err *err) {
    journal->fd = file_open(journal->path, O_WRONLY, err);
    if (journal->fd < 0)
        return false;
    reserve_room(journal); /* At once, while the room of the file that it replaced is free. */
    /* A snapshot's rename must be durable before anything that is written after it. */
    if (!folder_sync_parent(journal->path, err)) {
        file_close(journal->fd);
        journal->fd = -1;
        return false;
    }
    if (journal->torn_bytes > 0) {
        LOG_WARN("cutting off %" PRId64 " bytes that a crash left unfinished at the end of %s",
                 journal->torn_bytes, journal->path);
        if (ftruncate(journal->fd, journal->end) != 0)
            return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot cut off the torn tail");
        journal->torn_bytes = 0;
    }
    return journal->last_is_sealed || sync_and_seal(journal, err);
}

static bool append(struct journal *base, int64_t sequence, struct bytes records, struct err *err) {
    struct journal_file *journal = file_of(base);
    ASSERT(sequence == journal->sequence + 1);
    bool ok = journal->fd >= 0 || open_for_writing(journal, err);
    if (ok) {
        reserve_room(journal);
        journal->sequence = sequence;
        ok = append_frame(journal, (struct frame){FRAME_ENTRY, sequence, records}, err) &&
             sync_and_seal(journal, err);
        journal->last_is_sealed = ok;
    }
    return ok || err_prefix(err, "cannot append to the metadata journal %s", journal->path);
}

static bool wants_snapshot(const struct journal *base, int64_t limit_bytes) {
    const struct journal_file *journal = file_of(base);
    int64_t entry_bytes = journal->end - journal->snapshot_end;
    return entry_bytes > MIN(limit_bytes, MAX(2 * journal->snapshot_end, SMALL_JOURNAL_BYTES));
}

static bool snapshot(struct journal *base, struct bytes records, struct err *err) {
    struct journal_file *journal = file_of(base);
    ASSERT(journal->fd >= 0);
    int64_t size;
    bool ok = write_snapshot_file(journal->path, journal->sequence, records, &size, err);
    /* It may have failed after the rename, and then the file that we hold is no longer it. */
    struct stat held;
    ASSERT(fstat(journal->fd, &held) == 0);
    if (ok || held.st_nlink == 0) {
        file_close(journal->fd);
        journal->fd = -1;
        journal->snapshot_end = journal->end = size;
        /* Now, while a descriptor is free. If it fails, the next append tries again. */
        (void)open_for_writing(journal, &(struct err){0});
    }
    return ok;
}

struct journal *journal_file_new(const char *folder) {
    static const struct journal_operations operations = {read_head, claim,          load,
                                                         append,    wants_snapshot, snapshot};
    struct journal_file *journal = NEW(struct journal_file);
    *journal = (struct journal_file){{&operations}, {.controller_id = -1}, path_in(folder), -1};
    return &journal->base;
}

void journal_file_free(struct journal *journal) {
    if (!journal)
        return;
    struct journal_file *file = file_of(journal);
    file_close(file->fd);
    free(file->path);
    free(file);
}
