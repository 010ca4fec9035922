/* What cases.txt cannot say: limits, lifetimes, messages, and data that only a plug-in can make. */
#include "connect/data/schema.h"
#include "fixture.h"

#define PLAIN "schemas.enable=false"

static klamm_error *decode(struct instance *with, const char *text, klamm_arena *arena,
                           klamm_data *data) {
    return with->converter->decode(with->state, "t", public_bytes(bytes_of_text(text)), arena,
                                   data);
}

/* The bytes, or the error. */
static const char *encoded(struct test *t, struct instance *with, klamm_data data) {
    klamm_bytes bytes;
    klamm_error *error = with->converter->encode(with->state, "t", &data, new_arena(t), &bytes);
    return error_check_take(error, t->err) ? text_of(t, bytes) : t->err->message;
}

/* Decoded and encoded again, or the error. */
static const char *through_json(struct test *t, const char *settings, const char *text) {
    struct instance *json = opened(t, "JsonConverter", settings);
    klamm_data data;
    if (!error_check_take(decode(json, text, new_arena(t), &data), t->err))
        return t->err->message;
    EXPECT_SUCCESS(klamm_data_check(&data));
    return encoded(t, json, data);
}

static const char *nested(struct test *t, const char *open, const char *middle, const char *close,
                          size_t depth) {
    return arena_printf(t->arena, "%s%s%s", repeated(t, open, depth), middle,
                        repeated(t, close, depth));
}

static const char *envelope(struct test *t, const char *schema, const char *payload) {
    return arena_printf(t->arena, "{\"schema\":%s,\"payload\":%s}", schema, payload);
}

TEST(converters, strings_and_bytes_are_lent_on_without_a_copy) {
    const char *names[] = {"StringConverter", "ByteArrayConverter", "SimpleHeaderConverter"};
    const char *text = "more than sixteen bytes, \xc3\xa9 among them";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct instance *it = opened(t, names[i], "");
        klamm_arena *arena = new_arena(t);
        klamm_data data;
        klamm_bytes bytes;
        EXPECT_SUCCESS(decode(it, text, arena, &data));
        EXPECT_SUCCESS(it->converter->encode(it->state, "t", &data, arena, &bytes));
        EXPECT(bytes.data == (const uint8_t *)text && bytes.size == strlen(text));
        EXPECT(arena->arena.next == (uint8_t *)arena->first_block);
    }
}

TEST(converters, bytes_are_printed_as_themselves_alone_and_in_base64_within_a_list) {
    struct instance *string = opened(t, "StringConverter", "");
    klamm_value bytes = klamm_bytes_value(KLAMM_BYTES, "a\xff", 2);
    EXPECT_TEXT(encoded(t, string, (klamm_data){NULL, bytes}), "a\xff");
    EXPECT_TEXT(encoded(t, string, (klamm_data){NULL, klamm_list_value(KLAMM_ARRAY, &bytes, 1)}),
                "[Yf8=]");
}

TEST(json, an_error_says_where_and_why) {
    EXPECT_TEXT(through_json(t, PLAIN, "{\"a\": tru}"),
                "not JSON: found 't' at byte 6; expected a value");
    EXPECT_CONTAINS(through_json(t, "", "{\"a\":1}"), "For plain JSON, set schemas.enable=false");
    const char *schema = "{\"type\":\"struct\",\"fields\":[{\"field\":\"ids\",\"type\":\"array\","
                         "\"items\":{\"type\":\"int8\"}}]}";
    EXPECT_TEXT(through_json(t, "", envelope(t, schema, "{\"ids\":[1,300]}")),
                "field \"ids\": item 1: 300 does not fit in type int8");
    EXPECT_TEXT(through_json(t, "", envelope(t, schema, "{}")),
                "field \"ids\": found null or nothing where the schema requires type array");
    EXPECT_ERROR(opened(t, "JsonConverter", "schema.content={\"type\":\"text\"}"), INVALID_CONFIG,
                 "schema.content: the type \"text\" is unknown");
}

TEST(json, values_nest_128_deep_and_no_deeper) {
    const char *deepest = nested(t, "[", "1", "]", 128);
    EXPECT_TEXT(through_json(t, PLAIN, deepest), deepest);
    EXPECT_CONTAINS(through_json(t, PLAIN, nested(t, "[", "1", "]", 129)), "more than 128 deep");
    EXPECT_CONTAINS(through_json(t, PLAIN, repeated(t, "[", 100000)), "more than 260 deep");
}

TEST(json, structs_nest_128_deep_and_no_deeper) {
    for (size_t depth = 128; depth <= 129; depth++) {
        const char *inside = nested(t, "\"type\":\"struct\",\"fields\":[{", "\"type\":\"int8\"",
                                    ",\"optional\":false,\"field\":\"a\"}]", depth);
        const char *text = envelope(t, arena_printf(t->arena, "{%s,\"optional\":false}", inside),
                                    nested(t, "{\"a\":", "1", "}", depth));
        EXPECT_CONTAINS(through_json(t, "", text), depth == 128 ? text : " deep");
    }
}

TEST(json, a_short_text_cannot_stand_for_a_vast_value) {
    /* Each level's default has ten nulls, each of which becomes the default of the level below. */
    const char *schema = nested(
        t, "{\"type\":\"array\",\"items\":",
        arena_printf(t->arena, "{\"type\":\"string\",\"default\":\"%s\"}", repeated(t, "x", 9999)),
        ",\"default\":[null,null,null,null,null,null,null,null,null,null]}", 20);
    EXPECT_CONTAINS(through_json(t, "", envelope(t, schema, "null")),
                    "larger than 268435456 bytes");

    schema =
        arena_printf(t->arena,
                     "{\"type\":\"array\",\"items\":{\"type\":\"struct\",\"fields\":[{\"type\":"
                     "\"int8\",\"optional\":true,\"field\":\"%s\"}]}}",
                     repeated(t, "x", 100000));
    const char *payload = arena_printf(t->arena, "[%s{}]", repeated(t, "{},", 3000));
    EXPECT_CONTAINS(through_json(t, "", envelope(t, schema, payload)),
                    "larger than 268435456 bytes");
}

/* In quadratic time, this and the next would take minutes. */
TEST(json, a_wide_object_may_have_keys_that_all_collide) {
    enum { BITS = 16 };
    struct buffer text = {0};
    for (int key = 0; key <= 1 << BITS; key++) { /* The last repeats the first. */
        buffer_append(&text, key == 0 ? "{\"" : ",\"", 2);
        for (int bit = 0; bit < BITS; bit++)
            buffer_append(&text, key >> bit & 1 ? "Aa" : "BB", 2);
        buffer_printf(&text, "\":%d", key);
    }
    buffer_printf(&text, "}");
    klamm_data data;
    EXPECT_SUCCESS(
        decode(opened(t, "JsonConverter", PLAIN), buffer_text(&text), new_arena(t), &data));
    EXPECT_INT(data.value.as.list.count, 1 << BITS);
    EXPECT_INT(klamm_map_get(&data.value, repeated(t, "BB", BITS))->as.integer, 1 << BITS);
    buffer_free(&text);
}

TEST(json, a_wide_struct_may_come_in_any_order) {
    enum { COUNT = 50000 };
    struct buffer text = {0};
    buffer_printf(&text, "{\"payload\":{\"f7\":-1");
    for (int i = COUNT - 1; i > 0; i--)
        buffer_printf(&text, ",\"f%d\":%d", i, i);
    buffer_printf(&text, "},\"schema\":{\"type\":\"struct\",\"fields\":[");
    for (int i = 0; i < COUNT; i++)
        buffer_printf(&text, "%s{\"type\":\"int32\",\"default\":0,\"field\":\"f%d\"}", i ? "," : "",
                      i);
    buffer_printf(&text, "]}}");
    klamm_data data;
    EXPECT_SUCCESS(decode(opened(t, "JsonConverter", ""), buffer_text(&text), new_arena(t), &data));
    for (int i = 0; i < COUNT; i++)
        EXPECT_INT(data.value.as.list.items[i].as.integer, i);
    buffer_free(&text);
}

TEST(json, a_schema_is_shared_while_cached_and_outlives_its_place_there) {
    struct instance *json = opened(t, "JsonConverter", "schemas.cache.size=2");
    klamm_arena *arena = new_arena(t);
    const char *names = "aabacab";
    klamm_data data[7];
    for (size_t i = 0; i < COUNT_OF(data); i++) {
        char *schema = arena_printf(t->arena, "{\"type\":\"string\",\"default\":\"%c\"}", names[i]);
        char *text = (char *)envelope(t, schema, "null");
        EXPECT_SUCCESS(decode(json, text, arena, &data[i]));
        memset(text, '?', strlen(text));
    }
    EXPECT(data[0].schema == data[1].schema && data[0].schema == data[5].schema);
    EXPECT(data[2].schema != data[6].schema);
    for (size_t i = 0; i < COUNT_OF(data); i++)
        EXPECT_INT(data[i].schema->default_value.as.bytes.data[0], names[i]);

    json = opened(t, "JsonConverter", "schemas.cache.size=0");
    EXPECT_SUCCESS(decode(json, envelope(t, "{\"type\":\"int8\"}", "1"), arena, &data[0]));
    EXPECT_INT(data[0].schema->type, KLAMM_INT8);
}

TEST(json, a_struct_may_have_a_default) {
    const char *schema = "{\"type\":\"struct\",\"fields\":[{\"type\":\"int8\",\"optional\":false,"
                         "\"field\":\"a\"}],\"optional\":true,\"default\":{\"a\":1}}";
    EXPECT_TEXT(through_json(t, "", envelope(t, schema, "null")), envelope(t, schema, "{\"a\":1}"));
}

TEST(json, writes_maps_and_strings_that_only_a_plugin_can_make) {
    struct instance *json = opened(t, "JsonConverter", PLAIN);
    klamm_value items[] = {{KLAMM_NULL}, klamm_text_value("a\xff")};
    klamm_data map = {NULL, klamm_list_value(KLAMM_MAP, items, 1)};
    EXPECT_TEXT(encoded(t, json, map), "[[null,\"a\xef\xbf\xbd\"]]");
    const klamm_schema *string = klamm_schema_of(KLAMM_STRING, true);
    map.schema = &(klamm_schema){KLAMM_MAP, .key_schema = string, .value_schema = string};
    EXPECT_TEXT(encoded(t, json, map), "{\"null\":\"a\xef\xbf\xbd\"}");
}

TEST(data, that_is_not_what_its_schema_says_is_refused_by_the_check_and_the_converters) {
    const klamm_schema *int8 = klamm_schema_of(KLAMM_INT8, false);
    const klamm_schema record = {KLAMM_STRUCT, .fields = &(klamm_field){"a", int8},
                                 .field_count = 1};
    const klamm_schema holed = {KLAMM_STRUCT, .fields = &(klamm_field){"a"}, .field_count = 1};
    const klamm_schema scaleless = {KLAMM_BYTES, .name = KLAMM_DECIMAL};
    const klamm_value text = klamm_text_value("x"), null = {0};
    klamm_value loop = klamm_list_value(KLAMM_ARRAY, &loop, 1);
    const struct {
        klamm_data data;
        const char *message;
    } cases[] = {
        {{int8, klamm_integer_value(KLAMM_INT8, 128)}, "128 does not fit in type int8"},
        {{&record, klamm_list_value(KLAMM_STRUCT, &text, 1)},
         "field \"a\": found type string where the schema has int8"},
        {{&record, klamm_list_value(KLAMM_STRUCT, &null, 1)}, "field \"a\": found null"},
        {{&record, klamm_list_value(KLAMM_STRUCT, NULL, 0)}, "0 items but its schema has 1 fields"},
        {{&holed, klamm_list_value(KLAMM_STRUCT, &text, 1)}, "lacks a name or a schema"},
        {{NULL, klamm_list_value(KLAMM_STRUCT, &text, 1)}, "a struct has no schema"},
        {{NULL, klamm_list_value(KLAMM_ARRAY, NULL, 1)}, "are NULL"},
        {{&(klamm_schema){KLAMM_ARRAY}, loop}, "does not say what it holds"},
        {{NULL, loop}, "more than 128 deep"},
        {{&scaleless, klamm_bytes_value(KLAMM_BYTES, "a", 1)}, "needs the parameter \"scale\""},
        {{NULL, {(klamm_type)13}}, "unknown type 13"},
    };
    struct instance *json = opened(t, "JsonConverter", "");
    struct instance *header = opened(t, "SimpleHeaderConverter", "");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_FAILURE(klamm_data_check(&cases[i].data), cases[i].message);
        EXPECT_CONTAINS(encoded(t, json, cases[i].data), cases[i].message);
        EXPECT_CONTAINS(encoded(t, header, cases[i].data), cases[i].message);
    }
}
