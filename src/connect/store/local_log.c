/* A keyed log of one process. With a file, each write replaces the whole of it. */
#include "base/table.h"
#include "base/text.h"
#include "connect/store/java_map.h"
#include "os/file.h"
#include "os/thread.h"

enum { MAX_FILE_BYTES = 1024 * 1024 * 1024 };

struct kept_record {
    struct table_entry entry;
    struct keyed_record record;
};

struct local_log {
    struct keyed_log base;
    char *path;
    keyed_log_apply *apply;
    void *context;
    pthread_mutex_t mutex; /* Writers take turns, so it is held while the file is synced. */
    struct table kept;     /* What the file is to hold. */
    int64_t position;
};

static void forget(struct local_log *log, struct kept_record *kept) {
    table_remove(&log->kept, &kept->entry);
    bytes_free(kept->record.key);
    bytes_free(kept->record.value);
    free(kept);
}

static void take(void *context, struct keyed_record record, int64_t place_in_file) {
    (void)place_in_file;
    struct local_log *log = context;
    log->apply(log->context, record, ++log->position);
    if (!log->path || !record.key.data)
        return;
    struct kept_record *kept =
        TABLE_FIND(&log->kept, record.key.data, record.key.size, struct kept_record, entry);
    if (kept)
        forget(log, kept);
    if (!record.value.data)
        return;
    kept = NEW(struct kept_record);
    kept->record = (struct keyed_record){bytes_copy(record.key), bytes_copy(record.value)};
    table_add(&log->kept, &kept->entry, kept->record.key.data, kept->record.key.size);
}

static bool save(const struct local_log *log, struct err *err) {
    struct keyed_record *records = NEW_ARRAY(struct keyed_record, table_count(&log->kept));
    size_t count = 0;
    TABLE_EACH(&log->kept, struct kept_record, kept, entry)
        records[count++] = kept->record;
    struct buffer file = {0};
    java_map_write(records, count, &file);
    bool ok = file_replace(log->path, buffer_bytes(&file), SYNCED, err);
    buffer_free(&file);
    free(records);
    return ok;
}

static bool local_log_start(struct keyed_log *base, keyed_log_apply *apply, void *context,
                            struct err *err) {
    struct local_log *log = CONTAINER_OF(base, struct local_log, base);
    log->apply = apply;
    log->context = context;
    if (!log->path)
        return true;
    if (!file_exists(log->path)) /* A place that cannot be written to shows now. */
        return save(log, err);
    struct buffer file = {0};
    bool ok = file_read_all(log->path, MAX_FILE_BYTES, &file, err) &&
              (java_map_read(buffer_bytes(&file), take, log, err) ||
               fail(err, err->code, "%s: %s; restore it, or remove it to start every source afresh",
                    log->path, err->message));
    buffer_free(&file);
    return ok;
}

static bool local_log_append(struct keyed_log *base, const struct keyed_record *records,
                             size_t count, struct err *err) {
    struct local_log *log = CONTAINER_OF(base, struct local_log, base);
    mutex_lock(&log->mutex);
    for (size_t i = 0; i < count; i++)
        take(log, records[i], 0);
    bool ok = !log->path || count == 0 || save(log, err);
    mutex_unlock(&log->mutex);
    return ok;
}

static bool local_log_write(struct keyed_log *base, const struct keyed_record *records,
                            size_t count, struct patience patience, struct err *err) {
    (void)patience;
    return local_log_append(base, records, count, err);
}

static bool local_log_catch_up(struct keyed_log *base, struct patience patience, struct err *err) {
    (void)base, (void)patience, (void)err;
    return true;
}

static void local_log_close(struct keyed_log *base) {
    struct local_log *log = CONTAINER_OF(base, struct local_log, base);
    TABLE_EACH(&log->kept, struct kept_record, kept, entry)
        forget(log, kept);
    mutex_destroy(&log->mutex);
    free(log->path);
    free(log);
}

struct keyed_log *local_log_new(const char *path) {
    struct local_log *log = NEW(struct local_log);
    log->base = (struct keyed_log){local_log_start,    local_log_append, local_log_write, NULL,
                                   local_log_catch_up, local_log_close};
    log->path = text_copy(path);
    mutex_init(&log->mutex);
    return &log->base;
}
