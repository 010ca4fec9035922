#include "log/index.h"

#include "log/aborts.h"
#include "protocol/crc.h"
#include "protocol/wire.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

size_t index_entry_bytes(const struct index *index) {
    return index->kind == OFFSET_INDEX ? 8 : index->kind == TIME_INDEX ? 12 : ABORT_ENTRY_BYTES;
}

struct index_entry index_entry_at(const struct index *index, size_t number) {
    const uint8_t *entry = index->entries.data + number * index_entry_bytes(index);
    if (index->kind == ABORT_INDEX)
        return (struct index_entry){
            (int32_t)(abort_entry_read(entry).last_offset - index->base_offset)};
    return index->kind == OFFSET_INDEX ? (struct index_entry){load_i32(entry), load_i32(entry + 4)}
                                       : (struct index_entry){load_i32(entry + 8), load_i64(entry)};
}

/* Both fields rise, so the entries that are above neither bound come first. */
static size_t count_within(const struct index *index, int64_t max_relative_offset,
                           int64_t max_value) {
    size_t low = 0, high = index->entries.size / index_entry_bytes(index);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct index_entry entry = index_entry_at(index, middle);
        if (entry.relative_offset <= max_relative_offset && entry.value <= max_value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct file_name index_file_name(enum index_kind kind, int64_t base_offset) {
    static const char *const suffixes[INDEX_KINDS] = {OFFSET_INDEX_SUFFIX, TIME_INDEX_SUFFIX,
                                                      TRANSACTION_INDEX_SUFFIX};
    return file_name_of(base_offset, suffixes[kind]);
}

bool index_file_name_parse(const char *name, enum index_kind *kind, int64_t *base_offset) {
    if (file_name_parse(name, base_offset))
        for (*kind = 0; *kind < INDEX_KINDS; (*kind)++)
            if (strcmp(name, index_file_name(*kind, *base_offset).text) == 0)
                return true;
    return false;
}

int32_t index_size_bytes(const struct index *index) {
    return index->dropped_bytes + (int32_t)index->entries.size;
}

uint32_t index_crc(const struct index *index) {
    return crc32c_extend(index->dropped_crc, index->entries.data, index->entries.size);
}

/* A time index keeps room for the entry that closes it. */
bool index_is_full(const struct index *index, int32_t max_bytes) {
    int64_t wanted = (int64_t)index_entry_bytes(index) * (index->kind == TIME_INDEX ? 2 : 1);
    return index_size_bytes(index) + wanted > max_bytes;
}

void index_append(struct index *index, struct index_entry entry) {
    if (index->kind == TIME_INDEX)
        write_i64(&index->entries, entry.value);
    write_i32(&index->entries, entry.relative_offset);
    if (index->kind == OFFSET_INDEX)
        write_i32(&index->entries, (int32_t)entry.value);
}

bool index_floor(const struct index *index, int64_t max_relative_offset, int64_t max_value,
                 struct index_entry *entry) {
    size_t count = count_within(index, max_relative_offset, max_value);
    if (count > 0)
        *entry = index_entry_at(index, count - 1);
    return count > 0;
}

void index_copy_front(struct index *index, const struct index *whole, int64_t relative_offset) {
    ASSERT(whole->dropped_bytes == 0 && index_size_bytes(index) == 0);
    buffer_append(&index->entries, whole->entries.data,
                  count_within(whole, relative_offset - 1, INT64_MAX) * index_entry_bytes(whole));
    index->saved_bytes = MIN(whole->saved_bytes, index_size_bytes(index));
}

void index_drop_front(struct index *index, int64_t relative_offset) {
    if (index->saved_bytes <= index->dropped_bytes)
        return;
    size_t size = count_within(index, relative_offset - 1, INT64_MAX) * index_entry_bytes(index);
    size = MIN(size, (size_t)(index->saved_bytes - index->dropped_bytes));
    if (size == 0)
        return;
    struct buffer rest = {0};
    buffer_append(&rest, index->entries.data + size, index->entries.size - size);
    index->dropped_crc = crc32c_extend(index->dropped_crc, index->entries.data, size);
    index->dropped_bytes += (int32_t)size;
    buffer_free(&index->entries);
    index->entries = rest;
}

bool index_read_front(const struct index *index, int fd, struct buffer *front, struct err *err) {
    size_t size = (size_t)index->dropped_bytes;
    if (!file_read_at(fd, 0, buffer_extend(front, size), size, err))
        return false;
    return crc32c(front->data, size) == index->dropped_crc ||
           fail(err, CORRUPT_MESSAGE, "its entries are not those that were written");
}

void index_restore_front(struct index *index, struct buffer *front) {
    buffer_append(front, index->entries.data, index->entries.size);
    buffer_free(&index->entries);
    index->entries = *front;
    index->dropped_bytes = 0;
    index->dropped_crc = 0;
    *front = (struct buffer){0};
}

void index_repair_front(struct index *index, const struct index *rebuilt) {
    int64_t first_kept =
        index->entries.size > 0 ? index_entry_at(index, 0).relative_offset : INT64_MAX;
    struct buffer front = {0};
    buffer_append(&front, rebuilt->entries.data,
                  count_within(rebuilt, first_kept - 1, INT64_MAX) * index_entry_bytes(rebuilt));
    index_restore_front(index, &front);
    index->saved_bytes = -1;
}

bool index_is_saved(const struct index *index) {
    return index->saved_bytes == index_size_bytes(index);
}

struct index_update index_plan_update(const struct index *index, struct arena *arena) {
    int32_t position = MAX(index->saved_bytes, 0);
    struct bytes entries = buffer_bytes(&index->entries);
    size_t skipped = (size_t)(position - index->dropped_bytes);
    return (struct index_update){
        .name = index_file_name(index->kind, index->base_offset),
        .position = position,
        .bytes = arena_bytes(arena, (struct bytes){entries.data + skipped, entries.size - skipped}),
        .removes_file = index->kind == ABORT_INDEX && index_size_bytes(index) == 0,
    };
}

bool index_write_update(const struct index_update *update, const struct directory *directory,
                        enum durability durability, struct err *err) {
    if (update->removes_file)
        return directory_remove(directory, update->name.text, err);
    int fd = directory_open(directory, update->name.text, O_WRONLY | O_CREAT, err);
    if (fd < 0)
        return false;
    int64_t size, end = update->position + (int64_t)update->bytes.size;
    bool ok = file_write_at(fd, update->position, update->bytes.data, update->bytes.size, err) &&
              file_size(fd, &size, err);
    if (ok && size > end && ftruncate(fd, end) != 0)
        ok = fail_errno(err, KAFKA_STORAGE_ERROR, "cannot cut it to %" PRId64 " bytes", end);
    ok = ok && (durability == UNSYNCED || update->bytes.size == 0 || file_sync(fd, err));
    file_close(fd);
    return ok || directory_blame(directory, update->name.text, err);
}

void index_commit_update(struct index *index, const struct index_update *update) {
    index->saved_bytes = update->position + (int32_t)update->bytes.size;
}
