#include "metadata/stores.h"

#include "base/base64.h"
#include "base/logger.h"
#include "base/text.h"
#include "os/file.h"
#include "protocol/crc.h"
#include "scratch.h"
#include "store/backup_file.h"
#include "store/etcd/admission.h"
#include "store/etcd/layout.h"
#include "store/etcd/member_output.h"
#include "store/journal_etcd.h"
#include "store/journal_file.h"

#include <fcntl.h>

enum { JOURNAL_HEADER_BYTES = 12, FRAME_HEADER_BYTES = 21, BACKUP_CHECKED_FROM = 16 };

static const char *const state_names[] = {"claim", "cluster", "head", "snapshot"};

/* Entries come in order, after a snapshot. */
static bool follow(void *context, int64_t sequence, bool is_snapshot, struct bytes records,
                   struct err *err) {
    (void)records, (void)err;
    int64_t *last = context;
    ASSERT(sequence >= 0 && (is_snapshot ? *last == -1 : *last >= 0 && sequence == *last + 1));
    *last = sequence;
    return true;
}

static bool load(struct journal *journal, int64_t *last) {
    struct err err;
    *last = -1;
    return journal_load(journal, -1, follow, last, &err);
}

/* Files */

static void mend_frames(struct buffer *file) {
    for (size_t at = JOURNAL_HEADER_BYTES; at + FRAME_HEADER_BYTES <= file->size;) {
        uint8_t *frame = file->data + at;
        at += FRAME_HEADER_BYTES;
        size_t size = MIN((uint32_t)load_i32(frame + 13), file->size - at);
        store_i32(frame + 17, (int32_t)crc32c(file->data + at, size));
        store_i32(frame, (int32_t)crc32c(frame + 4, FRAME_HEADER_BYTES - 4));
        at += size;
    }
}

/* One that loads can be added to. */
static void read_journal(struct bytes file) {
    const char *folder = scratch_empty();
    scratch_write(JOURNAL_FILE_NAME, file);
    struct journal *journal = journal_file_new(folder), *again = journal_file_new(folder);
    struct err err;
    int64_t last, later;
    if (load(journal, &last))
        ASSERT(journal_append(journal, last + 1, EMPTY_BYTES, &err) && load(again, &later) &&
               later == last + 1);
    journal_file_free(journal);
    journal_file_free(again);
}

static void read_journals(struct bytes input) {
    struct buffer file = {0};
    buffer_append(&file, input.data, input.size);
    mend_frames(&file);
    read_journal(input.size % 2 ? input : buffer_bytes(&file));
    buffer_free(&file);
}

static void read_backup(struct bytes input) {
    struct buffer file = {0}, again = {0};
    buffer_append(&file, input.data, input.size);
    if (file.size >= BACKUP_CHECKED_FROM)
        store_i32(
            file.data + BACKUP_CHECKED_FROM - 4,
            (int32_t)crc32c(file.data + BACKUP_CHECKED_FROM, file.size - BACKUP_CHECKED_FROM));
    struct backup backup;
    struct err err;
    if (backup_file_decode(buffer_bytes(&file), &backup, &err)) {
        backup_file_encode(&backup, &again);
        ASSERT(bytes_equal(buffer_bytes(&file), buffer_bytes(&again)));
    }
    buffer_free(&file);
    buffer_free(&again);
}

/* etcd. The two calls take the place of store/etcd/gateway.c. */

struct gateway {
    /* A line of JSON for each reply; or values, each after a byte for its size, which are given
     * their keys and checksums. */
    struct reader rest;
    bool has_values;
};

static json_t *base64_json(struct bytes bytes) {
    struct buffer text = {0};
    base64_encode(bytes, &text);
    json_t *json = json_string(buffer_text(&text));
    buffer_free(&text);
    return json;
}

static json_t *next_values(struct gateway *gateway) {
    json_t *found = json_array();
    for (size_t i = 0; i < COUNT_OF(state_names) && reader_left(&gateway->rest) > 0; i++) {
        size_t size = (uint8_t)read_i8(&gateway->rest);
        size = MIN(size, reader_left(&gateway->rest));
        const uint8_t *data = read_raw(&gateway->rest, size);
        struct buffer key = {0}, value = {0};
        buffer_printf(&key, "p/state/%s", state_names[i]);
        write_i32(&value, (int32_t)crc32c(data, size));
        buffer_append(&value, data, size);
        json_array_append_new(found, json_pack("{so so}", "key", base64_json(buffer_bytes(&key)),
                                               "value", base64_json(buffer_bytes(&value))));
        buffer_free(&key);
        buffer_free(&value);
    }
    return json_pack("{s{ss} so}", "header", "revision", "1", "kvs", found);
}

static json_t *next_line(struct gateway *gateway) {
    size_t left = reader_left(&gateway->rest);
    const uint8_t *start = gateway->rest.next, *end = memchr(start, '\n', left);
    size_t size = end ? (size_t)(end - start) + 1 : left;
    return json_loadb((const char *)read_raw(&gateway->rest, size), size, 0, NULL);
}

json_t *gateway_call_take(struct gateway *gateway, const char *method, json_t *request,
                          size_t size_bytes, struct err *err) {
    (void)method, (void)size_bytes;
    json_decref(request);
    json_t *reply = gateway->has_values ? next_values(gateway) : next_line(gateway);
    if (!reply)
        err_set(err, REQUEST_TIMED_OUT, "no answer");
    return reply;
}

json_t *gateway_call_once_take(struct gateway *gateway, const char *method, json_t *request,
                               struct err *err) {
    return gateway_call_take(gateway, method, request, 0, err);
}

static const char *the_cluster(void *context, struct err *err) {
    (void)context, (void)err;
    return "c";
}

static void load_from_etcd(struct gateway gateway) {
    struct journal *journal =
        journal_etcd_new(&(struct journal_etcd_options){&gateway, "p", false, the_cluster});
    int64_t last;
    if (load(journal, &last))
        ASSERT(last >= 0 &&
               journal_wants_snapshot(journal, 0) >= journal_wants_snapshot(journal, INT64_MAX));
    journal_etcd_free(journal);
}

static void read_values(struct bytes input) {
    load_from_etcd((struct gateway){reader_of(input), true});
}

static void read_replies(struct bytes input) {
    load_from_etcd((struct gateway){reader_of(input)});
    struct arena arena = {0};
    struct err err;
    ASSERT(admission_grant(&(struct gateway){reader_of(input)},
                           (struct applicant){1, "klamm-1-b", "http://h:1"}, 3, &arena, &err) ||
           err.code == REQUEST_TIMED_OUT);
    ASSERT(admission_move(&(struct gateway){reader_of(input)}, "klamm-1-a", "http://h:1", &err) ||
           err.code == REQUEST_TIMED_OUT);
    arena_free(&arena);
}

static void read_output(struct bytes input) {
    struct member_output output;
    struct err err;
    member_output_open(&output, scratch_empty());
    int fd = file_open(scratch_write("printed", input), O_RDONLY, &err);
    while (member_output_drain(&output, fd))
        ASSERT(strlen(output.last_words) < sizeof(output.last_words));
    file_close(fd);
    member_output_close(&output);
}

void stores_read(struct bytes input) {
    static const struct {
        const char *start;
        size_t skipped;
        void (*read)(struct bytes input);
    } readers[] = {{"KLAMMJ", 0, read_journals},
                   {"KLAMMB", 0, read_backup},
                   {"KV", 2, read_values},
                   {"KR", 2, read_replies},
                   {"KO", 2, read_output}};
    logger_set_level(LOGGER_ERROR);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        size_t size = strlen(readers[i].start), skipped = readers[i].skipped;
        if (input.size >= size && memcmp(input.data, readers[i].start, size) == 0)
            readers[i].read((struct bytes){input.data + skipped, input.size - skipped});
    }
}

/* Seeds */

static void write_journal(struct bytes records, struct buffer *out) {
    const char *folder = scratch_empty();
    struct journal *journal = journal_file_new(folder);
    struct err err;
    int64_t last;
    char *path = text_printf("%s/" JOURNAL_FILE_NAME, folder);
    ASSERT(journal_file_create(folder, 0, records, &err) && load(journal, &last) &&
           journal_append(journal, 1, records, &err) && journal_append(journal, 2, records, &err) &&
           file_read_all(path, KIB, out, &err));
    free(path);
    journal_file_free(journal);
}

static void write_value(const struct message_type *type, const void *message, struct buffer *out) {
    struct journal_site site = {0};
    struct bytes value = layout_encode(&site, type, message);
    write_i8(out, (int8_t)(value.size - 4));
    buffer_append(out, value.data + 4, value.size - 4);
    arena_free(&site.arena);
}

static void write_values(struct bytes records, struct buffer *out) {
    struct etcd_piece piece = {1, 1,      (int32_t)records.size, crc32c(records.data, records.size),
                               9, records};
    struct etcd_piece snapshot = piece;
    snapshot.sequence = 0;
    write_value(&etcd_claim_type, &etcd_claim_defaults, out);
    write_value(&etcd_cluster_type, &(struct etcd_cluster){"c"}, out);
    write_value(&etcd_piece_type, &piece, out);
    write_value(&etcd_piece_type, &snapshot, out);
    write_value(&etcd_piece_type, &piece, out);
}

void stores_add_seeds(void (*add)(struct bytes seed)) {
    struct bytes records = bytes_of_text("records");
    struct buffer seeds[3] = {0};
    write_journal(records, &seeds[0]);
    backup_file_encode(&(struct backup){1, 2, 3, records}, &seeds[1]);
    buffer_printf(&seeds[2], "KV");
    write_values(records, &seeds[2]);
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        add(buffer_bytes(&seeds[i]));
        buffer_free(&seeds[i]);
    }
#define MEMBERS                                                                                    \
    "\"members\":[{\"ID\":\"1\",\"name\":\"klamm-1-a\"},{\"peerURLs\":[\"http://h:1\"]}]"
    add(bytes_of_text("KR{\"header\":{\"revision\":\"1\"}," MEMBERS
                      ",\"kvs\":[{\"key\":\"cC9zdGF0ZS9jbHVzdGVy\",\"value\":\"AAAAAAAA\"}]}\n"
                      "{" MEMBERS "}\n{}\n{" MEMBERS "}"));
    add(bytes_of_text("KO[WARNING] a\n{\"level\":\"fatal\",\"msg\":\"b\",\"error\":\"c\"}\nd"));
}
