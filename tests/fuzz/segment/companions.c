#include "segment/companions.h"

#include "base/text.h"
#include "log/checkpoint.h"
#include "log/flush.h"
#include "log/identity.h"
#include "log/read.h"
#include "log/verify.h"
#include "protocol/batch_builder.h"
#include "protocol/crc.h"
#include "scratch.h"

#include <ctype.h>

enum { END_OFFSET = 10, CRC_POSITION = 2, BODY_POSITION = 6 };

static const struct companion {
    char letter;
    const char *ending;
    bool is_believed; /* If its form and its checksum are right, which is then put right. */
} companions[] = {
    {'i', OFFSET_INDEX_SUFFIX},   {'t', TIME_INDEX_SUFFIX},     {'x', TRANSACTION_INDEX_SUFFIX},
    {'e', EPOCHS_FILE},           {'p', TOPIC_ID_FILE, true},   {'o', START_OFFSET_FILE, true},
    {'s', SNAPSHOT_SUFFIX, true}, {'c', CHECKPOINT_FILE, true},
};

static struct {
    struct arena arena;
    struct folder_listing listing;
    struct bytes *contents;
} sound;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct log *open_log(const char *folder, struct err *err) {
    static struct descriptor_budget budget = {.limit = 1};
    struct log_config config = {.segment_bytes = 400,
                                .segment_index_bytes = MIB,
                                .index_interval_bytes = 100,
                                .segment_ms = INT64_MAX,
                                .flush_messages = INT64_MAX,
                                .flush_ms = INT64_MAX,
                                .producer_id_expiration_ms = DAY_MS};
    return log_open(&(struct log_options){folder, {{1}}, &config, &mutex, &budget}, err);
}

/* Producer N writes in a transaction at offset N, and the next batch aborts every third. */
static bool append(struct log *log, int64_t offset, struct err *err) {
    struct buffer out = {0};
    struct batch batch;
    if (offset % 3 == 2) {
        batch = batch_build_marker(&out, offset - 1, 0, (struct transaction_marker){0}, offset);
    } else {
        struct batch_builder builder;
        batch_builder_start(&builder, &out);
        builder.header.producer_id = offset;
        builder.header.producer_epoch = 0;
        builder.header.base_sequence = 0;
        builder.header.attributes = offset % 3 == 1 ? BATCH_TRANSACTIONAL : 0;
        batch_builder_add(&builder, &(struct record){.timestamp = offset});
        batch = batch_builder_finish(&builder, (struct compression){0}, NULL);
    }
    bool ok = log_append(log, &batch, 0, &(struct log_appended){0}, err);
    buffer_free(&out);
    return ok;
}

static void make_sound_folder(void) {
    if (sound.contents)
        return;
    struct err err;
    struct directory directory = directory_at(scratch_empty());
    struct log *log = open_log(directory.path, &err);
    for (int32_t offset = 0; offset < END_OFFSET; offset++) {
        log_begin_epoch(log, offset / 4);
        ASSERT(append(log, offset, &err));
    }
    ASSERT(log_checkpoint(log, &err));
    log_close(log);
    ASSERT(identity_write_start_offsets(&directory, (struct start_offsets){1, 0}, &err) &&
           folder_list(directory.path, &sound.arena, &sound.listing, &err));
    sound.contents = ARENA_ARRAY(&sound.arena, struct bytes, sound.listing.count);
    for (size_t i = 0; i < sound.listing.count; i++) {
        struct buffer file = {0};
        ASSERT(directory_read(&directory, sound.listing.names[i], MIB, &file, &err));
        sound.contents[i] = arena_bytes(&sound.arena, buffer_bytes(&file));
        buffer_free(&file);
    }
}

static size_t place_of(const struct companion *companion) {
    size_t place = 0;
    while (!text_ends_with(sound.listing.names[place], companion->ending))
        ASSERT(++place < sound.listing.count);
    return place;
}

static const char *lay_out(const struct companion *companion, struct bytes contents,
                           bool has_checkpoint) {
    struct buffer file = {0};
    buffer_append(&file, contents.data, contents.size);
    if (strchr("sc", companion->letter) && file.size >= BODY_POSITION)
        store_i32(file.data + CRC_POSITION,
                  (int32_t)crc32c(file.data + BODY_POSITION, file.size - BODY_POSITION));
    const char *folder = scratch_empty();
    size_t place = place_of(companion);
    for (size_t i = 0; i < sound.listing.count; i++) {
        const char *name = sound.listing.names[i];
        if (has_checkpoint || !text_equal(name, CHECKPOINT_FILE))
            scratch_write(name, i == place ? buffer_bytes(&file) : sound.contents[i]);
    }
    buffer_free(&file);
    return folder;
}

static bool check_batch(void *context, const struct batch *batch, struct err *err) {
    int64_t *next_offset = context;
    ASSERT(batch->base_offset >= *next_offset && batch_check_crc(batch, err));
    *next_offset = batch_last_offset(batch) + 1;
    return true;
}

/* Whether everything is as it was written. */
static bool use(struct log *log) {
    struct err err;
    int64_t next_offset = 0;
    struct log_match match = {0};
    struct log_range range = {0};
    struct log_query query = {3, log_last_stable_offset(log, log_end_offset(log)), MIB, true, true};
    bool is_sound = log_read_cold(log, &query, &range, &err) && range.aborts.count == 1 &&
                    range.aborts.items[0].first_offset == 4;
    log_range_release(&range);
    is_sound &= log_find_timestamp(log, 3, END_OFFSET, &match, &err) && match.offset == 3;
    is_sound &= log_scan(log, 0, END_OFFSET, check_batch, &next_offset, &err);
    is_sound &= append(log, END_OFFSET, &err) && log_checkpoint(log, &err);
    return is_sound && next_offset == END_OFFSET;
}

void companions_try(char letter, struct bytes contents) {
    make_sound_folder();
    for (const struct companion *next = companions; next < companions + COUNT_OF(companions);
         next++) {
        if (next->letter != tolower(letter))
            continue;
        struct err err;
        const char *folder = lay_out(next, contents, islower(letter));
        struct verdict verdict = log_verify_at_rest(folder);
        ASSERT(verdict.faults.count == 0 || !bytes_equal(contents, sound.contents[place_of(next)]));
        verdict_free(&verdict);
        struct log *log = open_log(folder, &err);
        bool is_sound = log && use(log);
        ASSERT(is_sound ||
               (next->is_believed && !bytes_equal(contents, sound.contents[place_of(next)])));
        log_close(log);
    }
}

void companions_add_seeds(void (*add)(struct bytes seed)) {
    make_sound_folder();
    for (const char *letter = "itxEposSccc"; *letter; letter++) {
        const struct companion *companion = companions;
        while (companion->letter != tolower(*letter))
            companion++;
        struct bytes contents = sound.contents[place_of(companion)];
        struct buffer seed = {0};
        buffer_append(&seed, letter, 1);
        buffer_append(&seed, contents.data, contents.size);
        add(buffer_bytes(&seed));
        buffer_free(&seed);
    }
}
