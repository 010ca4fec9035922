/* StringConverter and ByteArrayConverter, which lend their input on whenever they can. */
#include "connect/converters/converters.h"
#include "connect/data/schema.h"
#include "connect/data/unicode.h"

static klamm_error *encode_string(void *state, const char *topic, const klamm_data *data,
                                  klamm_arena *arena, klamm_bytes *bytes) {
    (void)state, (void)topic;
    *bytes = data->value.type == KLAMM_NULL ? (klamm_bytes){0} : klamm_data_format(data, arena);
    return NULL;
}

static klamm_error *decode_string(void *state, const char *topic, klamm_bytes bytes,
                                  klamm_arena *arena, klamm_data *data) {
    (void)state, (void)topic;
    *data = (klamm_data){klamm_schema_of(KLAMM_STRING, true),
                         string_value(unicode_repaired(private_bytes(bytes), &arena->arena))};
    return NULL;
}

static const klamm_key string_keys[] = {
    {"converter.encoding", KLAMM_KEY_STRING, "UTF-8", "The character set.", 0, "UTF-8,UTF8"}};

const klamm_converter_class string_converter = {
    CONVERTER("storage.StringConverter", .keys = string_keys, .key_count = COUNT_OF(string_keys)),
    .encode = encode_string, .decode = decode_string};

static klamm_error *encode_bytes(void *state, const char *topic, const klamm_data *data,
                                 klamm_arena *arena, klamm_bytes *bytes) {
    (void)state, (void)topic, (void)arena;
    klamm_type type = data->value.type;
    *bytes = type == KLAMM_BYTES ? data->value.as.bytes : (klamm_bytes){0};
    if (type == KLAMM_NULL || type == KLAMM_BYTES)
        type = data->schema ? data->schema->type : KLAMM_BYTES;
    if (type != KLAMM_BYTES)
        return klamm_fail("ByteArrayConverter takes bytes, but found type %s",
                          data_type_name(type));
    if (bytes->data && schema_logical_type(data->schema))
        return klamm_fail("ByteArrayConverter takes bytes, but found a Decimal");
    return NULL;
}

static klamm_error *decode_bytes(void *state, const char *topic, klamm_bytes bytes,
                                 klamm_arena *arena, klamm_data *data) {
    (void)state, (void)topic, (void)arena;
    *data = (klamm_data){klamm_schema_of(KLAMM_BYTES, true),
                         klamm_bytes_value(KLAMM_BYTES, bytes.data, bytes.size)};
    return NULL;
}

const klamm_converter_class byte_array_converter = {
    CONVERTER("converters.ByteArrayConverter", NULL), .encode = encode_bytes,
    .decode = decode_bytes};
