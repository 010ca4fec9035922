#include "fixture.h"

#include "base/text.h"
#include "log/state.h"

#include <inttypes.h>
#include <unistd.h>

static void fixture_free(void *subject) {
    struct fixture *f = subject;
    disk = (struct disk){0};
    log_close(f->log);
    ASSERT(f->budget.used == 0);
    workspace_free(f->workspace);
    buffer_free(&f->buffer);
    mutex_destroy(&f->mutex);
}

struct fixture *fixture_new(struct test *t) {
    static int count;
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    f->t = t;
    f->path = arena_printf(t->arena, "%s/topic-%d", test_folder(t), count++);
    f->config = (struct log_config){
        .segment_bytes = GIB,
        .segment_index_bytes = 10 * MIB,
        .index_interval_bytes = 4096,
        .deletes = true,
        .segment_ms = 7 * DAY_MS,
        .retention_ms = 7 * DAY_MS,
        .retention_bytes = -1,
        .flush_messages = INT64_MAX,
        .flush_ms = INT64_MAX,
        .delete_retention_ms = DAY_MS,
        .max_compaction_lag_ms = INT64_MAX,
        .min_cleanable_dirty_ratio = 0.5,
        .producer_id_expiration_ms = DAY_MS,
    };
    f->budget.limit = 4;
    f->workspace = workspace_new();
    f->now_ms = START_MS;
    mutex_init(&f->mutex);
    arena_defer(t->arena, fixture_free, f);
    disk = (struct disk){0};
    return f;
}

bool try_reopen(struct fixture *f) {
    log_close(f->log);
    f->log = log_open(&(struct log_options){.path = f->path,
                                            .topic_id = {{1, 2, 3}},
                                            .config = &f->config,
                                            .mutex = &f->mutex,
                                            .budget = &f->budget,
                                            .wall_ms = f->now_ms},
                      f->t->err);
    return f->log != NULL;
}

void reopen(struct fixture *f) {
    struct test *t = f->t;
    EXPECT_OK(try_reopen(f));
}

void restart(struct fixture *f) {
    struct test *t = f->t;
    EXPECT_OK(log_checkpoint_all(&f->log, 1, 1, t->err));
    reopen(f);
}

static struct record parse_record(struct fixture *f, char *word) {
    struct record record = {.timestamp = f->now_ms};
    char *at = strchr(word, '@'), *equals = strchr(word, '=');
    if (at) {
        *at = '\0';
        record.timestamp += strtoll(at + 1, NULL, 10);
    }
    if (equals)
        record.key = (struct bytes){(const uint8_t *)word, (size_t)(equals - word)};
    const char *value = equals ? equals + 1 : word;
    record.value = *value ? bytes_of_text(value) : NULL_BYTES;
    return record;
}

static bool append_built(struct fixture *f, struct batch batch, struct batch_spec spec) {
    mutex_lock(&f->mutex);
    if (spec.is_copied)
        batch_stamp(&batch, log_end_offset(f->log) + spec.gap, spec.leader_epoch);
    bool ok =
        spec.is_copied
            ? log_append_copied(f->log, batch_bytes(&batch), f->now_ms, &f->appended, f->t->err)
            : (!spec.guard || log_check_guarded(f->log, spec.guard, &batch, f->t->err)) &&
                  log_append(f->log, &batch, f->now_ms, &f->appended, f->t->err);
    mutex_unlock(&f->mutex);
    return ok;
}

bool try_append_spec(struct fixture *f, struct batch_spec spec) {
    struct batch_builder builder;
    f->buffer.size = 0;
    if (spec.attributes & BATCH_CONTROL)
        return append_built(f,
                            batch_build_marker(&f->buffer, spec.producer, spec.epoch,
                                               (struct transaction_marker){spec.is_commit, 9},
                                               f->now_ms),
                            spec);
    batch_builder_start(&builder, &f->buffer);
    char *words = arena_text(f->t->arena, spec.records ? spec.records : ""), *rest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        struct record record = parse_record(f, word);
        batch_builder_add(&builder, &record);
    }
    if (spec.padding > 0) {
        uint8_t *value = memset(memory_alloc(spec.padding), '.', spec.padding);
        batch_builder_add(&builder, &(struct record){.timestamp = f->now_ms,
                                                     .key = bytes_of_text("pad"),
                                                     .value = {value, spec.padding}});
        free(value);
    }
    builder.header.attributes = (int16_t)spec.attributes;
    if (spec.producer != 0) {
        builder.header.producer_id = spec.producer;
        builder.header.producer_epoch = spec.epoch;
        builder.header.base_sequence = spec.sequence;
    }
    return append_built(
        f, batch_builder_finish(&builder, (struct compression){spec.codec}, f->workspace), spec);
}

void append_marker(struct fixture *f, int64_t producer, int16_t epoch, bool is_commit) {
    struct test *t = f->t;
    APPEND(f, .producer = producer, .epoch = epoch, .attributes = BATCH_CONTROL,
           .is_commit = is_commit);
}

void roll(struct fixture *f) {
    struct test *t = f->t;
    mutex_lock(&f->mutex);
    bool ok = log_roll(f->log, f->now_ms, t->err);
    mutex_unlock(&f->mutex);
    EXPECT_OK(ok);
}

bool try_fetch(struct fixture *f, struct log_query query, struct log_range *range) {
    mutex_lock(&f->mutex);
    enum log_read_result result = log_read(f->log, &query, range, f->t->err);
    mutex_unlock(&f->mutex);
    return result == LOG_READ_COLD ? log_read_cold(f->log, &query, range, f->t->err)
                                   : result == LOG_READ_DONE;
}

struct bytes take_range(struct fixture *f, struct log_range *range) {
    struct test *t = f->t;
    size_t size = (size_t)range->size_bytes;
    EXPECT_INT(range->descriptor != NULL, size > 0);
    if (!range->descriptor)
        return EMPTY_BYTES;
    uint8_t *data = arena_alloc(t->arena, size);
    EXPECT_OK(file_read_at(range->descriptor->fd, range->position, data, size, t->err));
    shared_unref(range->descriptor);
    ARRAY_FREE(&range->aborts);
    return (struct bytes){data, size};
}

static void describe_record(struct buffer *out, const struct batch *batch,
                            const struct record *record) {
    struct transaction_marker marker;
    buffer_printf(out, "%" PRId64 ":", record->offset);
    if (record_read_marker(batch, &marker)) {
        buffer_printf(out, "%s", marker.is_commit ? "COMMIT" : "ABORT");
        return;
    }
    buffer_append(out, record->key.data, record->key.size);
    buffer_append(out, "=", record->key.data ? 1 : 0);
    buffer_append(out, record->value.data, MIN(record->value.size, 8));
}

const char *describe_batches(struct fixture *f, struct bytes batches) {
    struct test *t = f->t;
    struct buffer *out = &f->buffer;
    struct batch batch;
    out->size = 0;
    for (size_t at = 0; at < batches.size; at += (size_t)batch.size_bytes) {
        struct record_reader reader;
        EXPECT_OK(
            batch_parse((struct bytes){batches.data + at, batches.size - at}, &batch, t->err));
        EXPECT_OK(batch_check_crc(&batch, t->err));
        EXPECT_OK(record_reader_open(&reader, &batch, f->workspace, t->err));
        buffer_printf(out, "[");
        for (struct record record; record_reader_next(&reader, &record);) {
            buffer_append(out, " ", reader.records_read > 1 ? 1 : 0);
            describe_record(out, &batch, &record);
        }
        EXPECT_OK(record_reader_finish(&reader, t->err));
        buffer_printf(out, "]");
    }
    return arena_text(t->arena, buffer_text(out));
}

static const char *fetch_next(struct fixture *f, int64_t *offset, int32_t max_bytes) {
    struct test *t = f->t;
    struct log_range range;
    EXPECT_OK(
        try_fetch(f, (struct log_query){*offset, log_end_offset(f->log), max_bytes, true}, &range));
    *offset = range.next_offset;
    return describe_batches(f, take_range(f, &range));
}

const char *fetch(struct fixture *f, int64_t offset, int32_t max_bytes) {
    return fetch_next(f, &offset, max_bytes);
}

const char *consume(struct fixture *f) {
    const char *text = "";
    for (int64_t offset = log_start_offset(f->log); offset < log_end_offset(f->log);) {
        const char *more = fetch_next(f, &offset, MIB);
        EXPECT(*more);
        text = arena_printf(f->t->arena, "%s%s", text, more);
    }
    return text;
}

void enforce_retention(struct fixture *f) {
    struct test *t = f->t;
    EXPECT_OK(log_enforce_retention(f->log, log_end_offset(f->log), f->now_ms, t->err));
}

bool try_clean(struct fixture *f, size_t max_map_bytes) {
    return log_clean(f->log,
                     &(struct cleaner_options){.high_watermark = log_end_offset(f->log),
                                               .wall_ms = f->now_ms,
                                               .max_map_bytes = max_map_bytes},
                     f->t->err);
}

void clean(struct fixture *f) {
    struct test *t = f->t;
    EXPECT_OK(try_clean(f, MIB));
}

const char *list_files(struct fixture *f, const char *suffix) {
    struct test *t = f->t;
    struct folder_listing listing;
    EXPECT_OK(folder_list(f->path, t->arena, &listing, t->err));
    const char *text = "";
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.names[i];
        while (name[0] == '0' && name[1] != '.')
            name++;
        if (text_ends_with(name, suffix))
            text = arena_printf(t->arena, "%s%s%s", text, *text ? " " : "", name);
    }
    return text;
}

const char *path_named(struct fixture *f, const char *name) {
    return arena_printf(f->t->arena, "%s/%s", f->path, name);
}

const char *path_of(struct fixture *f, int64_t offset, const char *suffix) {
    return path_named(f, file_name_of(offset, suffix).text);
}

struct bytes read_file(struct fixture *f, const char *path) {
    struct test *t = f->t;
    f->buffer.size = 0;
    EXPECT_OK(file_read_all(path, GIB, &f->buffer, t->err));
    return arena_bytes(t->arena, buffer_bytes(&f->buffer));
}

void write_file(struct fixture *f, const char *path, struct bytes contents) {
    struct test *t = f->t;
    unlink(path); /* ext4 would start writing a file that replaces another. */
    EXPECT_OK(file_replace(path, contents, UNSYNCED, t->err));
}

void flip_byte(struct fixture *f, const char *path, size_t position) {
    struct bytes contents = read_file(f, path);
    EXPECT(position < contents.size);
    ((uint8_t *)contents.data)[position] ^= 0x10;
    write_file(f, path, contents);
}
