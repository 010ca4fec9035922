/* What cases.txt cannot say: which setting is at fault, messages, and limits. */
#include "connect/builtin.h"
#include "fixture.h"
#include "os/file.h"

static klamm_record record_of(struct test *t, const char *json) {
    struct instance *converter = opened(t, "JsonConverter", "schemas.enable=false");
    klamm_record record = KLAMM_RECORD_INIT;
    record.topic = "t";
    EXPECT_SUCCESS(converter->converter->decode(
        converter->state, "t", public_bytes(bytes_of_text(json)), new_arena(t), &record.value));
    return record;
}

/* The new value as Java prints it, or the error. What the record pointed to must not change. */
static const char *applied(struct test *t, const char *name, const char *settings,
                           klamm_record record) {
    struct instance *it = opened(t, name, settings);
    EXPECT_OK(it);
    klamm_arena *arena = new_arena(t);
    const klamm_data old = record.value;
    const char *before = text_of(t, klamm_data_format(&old, arena));
    klamm_error *error = it->transform->apply(it->state, &record, KLAMM_KIND_SOURCE, arena);
    EXPECT_TEXT(text_of(t, klamm_data_format(&old, arena)), before);
    if (!error_check_take(error, t->err))
        return t->err->message;
    EXPECT_SUCCESS(klamm_data_check(&record.value));
    return text_of(t, klamm_data_format(&record.value, arena));
}

TEST(transforms, validation_names_the_setting_at_fault) {
    const char *cases[][3] = {
        {"InsertField$Key", "static.field=a", "static.value: static.field needs it"},
        {"ReplaceField$Value", "renames=a:b,c", "renames: item 2 is not two words with a colon"},
        {"MaskField$Value", "fields=,", "fields: the list is empty"},
        {"Cast$Value", "spec=a:long", "spec: a type must be int8"},
        {"ExtractField$Key", "field=`a\nfield.syntax.version=V2",
         "field: a backtick is not closed"},
        {"ExtractField$Key", "field.syntax.version=V2", "\"field\" which has no default"},
        {"RegexRouter", "regex=(a)\nreplacement=$2", "replacement: a $ is not followed by"},
        {"TimestampRouter", "timestamp.format=yyyyTHH", "timestamp.format: 'T' is not a pattern"},
        {"TimestampConverter$Key", "target.type=Date\nformat=YYYY", "the year is 'y'"},
        {"HeaderFrom$Key", "fields=a,b\nheaders=c\noperation=move", "headers: it has 1 names"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_ERROR(opened(t, cases[i][0], cases[i][1]), INVALID_CONFIG, cases[i][2]);
}

TEST(transforms, settings_have_limits) {
    const char *path =
        arena_printf(t->arena, "field.syntax.version=V2\nfield=%s", repeated(t, ".", 128));
    EXPECT_ERROR(opened(t, "ExtractField$Key", path), INVALID_CONFIG, "at most 128 steps");
    const char *format = arena_printf(t->arena, "timestamp.format=%s", repeated(t, "y", 1001));
    EXPECT_ERROR(opened(t, "TimestampRouter", format), INVALID_CONFIG, "at most 1000 bytes");
    format = arena_printf(t->arena, "topic.format=%s", repeated(t, "y", 4097));
    EXPECT_ERROR(opened(t, "TimestampRouter", format), INVALID_CONFIG, "more than 4096 bytes");
}

TEST(transforms, an_error_names_the_field_but_not_its_value) {
    klamm_record record = record_of(t, "{\"pin\":\"secret\",\"age\":41}");
    EXPECT_TEXT(applied(t, "Cast$Value", "spec=pin:int32", record),
                "field \"pin\": the string is not a number that fits in type int32");
    EXPECT_TEXT(applied(t, "MaskField$Value", "fields=age\nreplacement=x", record),
                "field \"age\": it is a number, but the replacement is not");
    EXPECT_CONTAINS(applied(t, "MaskField$Value", "fields=a", record_of(t, "null")),
                    "RecordIsTombstone");
    EXPECT_CONTAINS(applied(t, "InsertField$Value", "offset.field=o", record), "only in a sink");
}

/* Java 19 and later give this copy four buckets, and so "{d=0, a=2, b=3}". */
TEST(transforms, a_copied_map_is_in_the_order_of_java_17) {
    EXPECT_TEXT(
        applied(t, "MaskField$Value", "fields=d", record_of(t, "{\"d\":1,\"a\":2,\"b\":3}")),
        "{a=2, b=3, d=0}");
}

TEST(transforms, flatten_passes_a_structs_default_down) {
    const klamm_value one = klamm_integer_value(KLAMM_INT8, 1), null = {0};
    const klamm_schema inner = {
        KLAMM_STRUCT, .default_value = klamm_list_value(KLAMM_STRUCT, &one, 1),
        .fields = &(klamm_field){"b", klamm_schema_of(KLAMM_INT8, false)}, .field_count = 1};
    const klamm_schema outer = {KLAMM_STRUCT, .fields = &(klamm_field){"a", &inner},
                                .field_count = 1};
    klamm_record record = {.value = {&outer, klamm_list_value(KLAMM_STRUCT, &null, 1)}};
    struct instance *flatten = opened(t, "Flatten$Value", "");
    EXPECT_SUCCESS(
        flatten->transform->apply(flatten->state, &record, KLAMM_KIND_SINK, new_arena(t)));
    EXPECT_TEXT(record.value.schema->fields[0].name, "a.b");
    EXPECT_INT(record.value.schema->fields[0].schema->default_value.as.integer, 1);
}

TEST(transforms, a_plugins_faulty_struct_or_map_is_an_error) {
    const klamm_value one = klamm_integer_value(KLAMM_INT8, 1), pair[] = {one, one};
    const klamm_schema empty = {KLAMM_STRUCT};
    const char *cases[][2] = {{"Flatten$Value", ""},
                              {"ExtractField$Value", "field=a"},
                              {"ReplaceField$Value", ""},
                              {"TimestampConverter$Value", "field=a\ntarget.type=unix"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        klamm_record record = {.value = {&empty, klamm_list_value(KLAMM_STRUCT, &one, 1)}};
        EXPECT_CONTAINS(applied(t, cases[i][0], cases[i][1], record), "its schema has 0 fields");
        record.value = (klamm_data){NULL, klamm_list_value(KLAMM_MAP, pair, 1)};
        EXPECT_CONTAINS(applied(t, cases[i][0], cases[i][1], record), "key that is not a string");
    }
}

TEST(manual, names_every_class_and_setting) {
    struct buffer manual = {0};
    EXPECT_OK(file_read_all("docs/connect-data.md", (size_t)MIB, &manual, t->err));
    const klamm_connect_plugin *plugins[] = {&builtin_converters, &builtin_transforms};
    for (size_t i = 0; i < COUNT_OF(plugins); i++) {
        for (size_t j = 0; j < plugins[i]->class_count; j++) {
            const klamm_class *class = plugins[i]->classes[j];
            const char *name = strrchr(class->name, '.') + 1;
            EXPECT_CONTAINS(buffer_text(&manual), arena_text_n(t->arena, name, strcspn(name, "$")));
            for (size_t k = 0; k < class->key_count; k++)
                EXPECT_CONTAINS(buffer_text(&manual),
                                arena_printf(t->arena, "`%s`", class->keys[k].name));
        }
    }
    buffer_free(&manual);
}
