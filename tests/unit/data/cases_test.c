/* Puts records through converters and transforms, and expects what Kafka's made of them.
 * cases.txt describes its own format. tests/interop/test_connect_cases.py checks it against Kafka,
 * and runs this test on a far larger file, which it names in KLAMM_DATA_CASES. */
#include "base/text.h"
#include "fixture.h"
#include "os/file.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_STEPS = 4, MAX_HEADERS = 8, MAX_SHOWN = 25 };

struct pipeline {
    bool is_refused;
    struct instance *in, *out, *header_in, *header_out, *steps[MAX_STEPS];
};

/* Takes the next NAME=VALUE off a line, and undoes its escapes in place. */
static bool take_field(char **line, const char **name, klamm_bytes *value) {
    char *field = strsep(line, "\t");
    if (!field || !*field)
        return false;
    *name = strsep(&field, "=");
    char *to = field;
    for (const char *at = field; at && *at;) {
        char next = *at++;
        if (next == '%') {
            next = (char)strtol((char[]){at[0], at[1], 0}, NULL, 16);
            at += 2;
        }
        *to++ = next;
    }
    if (to)
        *to = '\0';
    *value = (klamm_bytes){(const uint8_t *)field, (size_t)(to - field)};
    return true;
}

static struct instance *open_role(struct test *t, const struct properties *settings,
                                  const char *role, const char *fallback, bool *is_refused) {
    const char *name = properties_get(settings, role);
    if (!name && !fallback)
        return NULL;
    struct instance *instance =
        try_open(t, name ? name : fallback, settings, arena_printf(t->arena, "%s.", role));
    *is_refused |= !instance;
    return instance;
}

static struct pipeline open_pipeline(struct test *t, char *line) {
    struct properties settings = {0};
    const char *name;
    for (klamm_bytes value; take_field(&line, &name, &value);)
        properties_set(&settings, name, (const char *)value.data);
    struct pipeline pipeline = {0};
    bool *is_refused = &pipeline.is_refused;
    pipeline.in = open_role(t, &settings, "in", "JsonConverter", is_refused);
    pipeline.out = open_role(t, &settings, "out", "JsonConverter", is_refused);
    pipeline.header_in = open_role(t, &settings, "hin", "SimpleHeaderConverter", is_refused);
    pipeline.header_out = open_role(t, &settings, "hout", "SimpleHeaderConverter", is_refused);
    for (int i = 0; i < MAX_STEPS; i++)
        pipeline.steps[i] = open_role(t, &settings, (char[]){(char)('1' + i), 0}, NULL, is_refused);
    properties_free(&settings);
    return pipeline;
}

static klamm_error *decode(const struct instance *with, klamm_bytes bytes, klamm_arena *arena,
                           klamm_data *data) {
    return with->converter->decode(with->state, "t", bytes, arena, data);
}

static klamm_error *read_record(const struct pipeline *pipeline, char *line, klamm_arena *arena,
                                klamm_record *record) {
    klamm_header *headers = klamm_allocate(arena, MAX_HEADERS, sizeof(klamm_header));
    *record = (klamm_record){sizeof(*record),   KLAMM_ANY_PARTITION, "t", KLAMM_NO_TIMESTAMP, -1,
                             .headers = headers};
    klamm_error *error = NULL;
    const char *name;
    for (klamm_bytes value; !error && take_field(&line, &name, &value);) {
        const char *text = (const char *)value.data;
        if (text_equal(name, "topic")) {
            record->topic = text;
        } else if (text_equal(name, "partition")) {
            EXPECT(text_to_i32(text, &record->partition));
        } else if (text_equal(name, "offset")) {
            EXPECT(text_to_i64(text, &record->offset));
        } else if (text_equal(name, "timestamp")) {
            EXPECT(text_to_i64(text, &record->timestamp_ms));
        } else if (text_starts_with(name, "@")) {
            EXPECT(record->header_count < MAX_HEADERS);
            klamm_header *header = &headers[record->header_count++];
            header->key = public_bytes(bytes_of_text(name + 1));
            error = decode(pipeline->header_in, value, arena, &header->data);
        } else {
            error =
                decode(pipeline->in, value, arena, *name == 'k' ? &record->key : &record->value);
        }
    }
    return error;
}

static void write_field(const char *name, klamm_bytes value, struct buffer *out) {
    buffer_printf(out, "%s%s%s", out->size > 0 ? "\t" : "", name, value.data ? "=" : "");
    for (size_t i = 0; value.data && i < value.size; i++) {
        if (value.data[i] < ' ' || value.data[i] > '~' || value.data[i] == '%')
            buffer_printf(out, "%%%02X", value.data[i]);
        else
            buffer_append(out, &value.data[i], 1);
    }
}

static klamm_error *write_record(const struct pipeline *pipeline, const klamm_record *record,
                                 klamm_arena *arena, struct buffer *out) {
    if (!text_equal(record->topic, "t"))
        write_field("topic", public_bytes(bytes_of_text(record->topic)), out);
    for (size_t i = 0; i < 2 + record->header_count; i++) {
        const klamm_header *header = i < 2 ? NULL : &record->headers[i - 2];
        const klamm_data *data = header ? &header->data : i == 0 ? &record->key : &record->value;
        const struct instance *with = header ? pipeline->header_out : pipeline->out;
        if (!header && !data->schema && data->value.type == KLAMM_NULL)
            continue;
        klamm_bytes bytes;
        klamm_error *error = with->converter->encode(with->state, "t", data, arena, &bytes);
        if (error)
            return error;
        write_field(header   ? klamm_printf(arena, "@%.*s", (int)header->key.size, header->key.data)
                    : i == 0 ? "key"
                             : "value",
                    bytes, out);
    }
    return NULL;
}

static const char *run(struct test *t, const struct pipeline *pipeline, char *line,
                       klamm_arena *arena, struct buffer *out) {
    if (pipeline->is_refused)
        return "refused";
    klamm_record record;
    klamm_error *error = read_record(pipeline, line, arena, &record);
    klamm_kind kind = record.offset < 0 ? KLAMM_KIND_SOURCE : KLAMM_KIND_SINK;
    for (int i = 0; !error && i < MAX_STEPS && pipeline->steps[i]; i++) {
        const struct instance *step = pipeline->steps[i];
        if (step->class->kind == KLAMM_KIND_PREDICATE)
            return step->predicate->test(step->state, &record) ? "true" : "false";
        error = step->transform->apply(step->state, &record, kind, arena);
        if (!record.topic)
            return "dropped";
    }
    out->size = 0;
    if (!error)
        error = write_record(pipeline, &record, arena, out);
    if (!error_check_take(error, t->err))
        return "error";
    return out->size > 0 ? buffer_text(out) : "nothing";
}

TEST(cases, give_what_kafka_gave) {
    const char *path = getenv("KLAMM_DATA_CASES");
    path = path ? path : "tests/unit/data/cases.txt";
    struct buffer file = {0}, out = {0};
    EXPECT_OK(file_read_all(path, (size_t)GIB, &file, t->err));
    klamm_arena *arena = new_arena(t);
    struct pipeline pipeline = {.is_refused = true};
    const char *result = "";
    int number = 1, records = 0, checked = 0, wrong = 0;
    for (char *rest = buffer_text(&file), *line; (line = strsep(&rest, "\n")); number++) {
        if (line[0] == '=') {
            pipeline = open_pipeline(t, line + 2);
        } else if (line[0] == '>') {
            klamm_arena_clear(arena);
            result = run(t, &pipeline, line + 2, arena, &out);
            records++;
        } else if (line[0] == '!' || (line[0] == '<' && rest && rest[0] != '!')) {
            checked++;
            bool has_cause = text_equal(result, "error") || text_equal(result, "refused");
            if (!text_equal(result, line + 2) && wrong++ < MAX_SHOWN)
                printf("%s:%d:\nexpected %s\n     got %s %s\n", path, number, line + 2, result,
                       has_cause ? t->err->message : "");
        }
    }
    buffer_free(&file);
    buffer_free(&out);
    EXPECT(records > 0);
    EXPECT_INT(checked, records);
    EXPECT_INT(wrong, 0);
}
