/* StringConverter and ByteArrayConverter, which lend their input on whenever they can. */
#include "connect/converters/converters.h"
#include "connect/data/schema.h"
#include "connect/data/unicode.h"

static const klamm_key encoding_key = {"converter.encoding", KLAMM_KEY_STRING, "UTF-8",
                                       "The character set.", .choices = "UTF-8,UTF8,ISO-8859-1"};

/* The state is NULL for UTF-8. */
static klamm_error *open_string(const klamm_config *config, klamm_part part, void **state) {
    (void)part;
    const char *encoding = klamm_config_text(config, encoding_key.name);
    *state = strcmp(encoding, "ISO-8859-1") == 0 ? (void *)encoding : NULL;
    return NULL;
}

static struct bytes to_latin1(struct bytes text, struct arena *arena) {
    uint8_t *latin1 = arena_alloc(arena, text.size);
    size_t size = 0;
    while (text.size > 0) {
        uint32_t character = unicode_take(&text);
        latin1[size++] = character <= UINT8_MAX ? (uint8_t)character : '?';
    }
    return (struct bytes){latin1, size};
}

static struct bytes from_latin1(struct bytes latin1, struct arena *arena) {
    struct buffer out = {0};
    for (size_t i = 0; i < latin1.size; i++)
        unicode_write(latin1.data[i], &out);
    return buffer_move_to(&out, arena);
}

static klamm_error *encode_string(void *state, const char *topic, const klamm_data *data,
                                  klamm_arena *arena, klamm_bytes *bytes) {
    (void)topic;
    *bytes = data->value.type == KLAMM_NULL ? (klamm_bytes){0} : klamm_data_format(data, arena);
    if (state && bytes->data && data->value.type != KLAMM_BYTES)
        *bytes = public_bytes(to_latin1(private_bytes(*bytes), &arena->arena));
    return NULL;
}

static klamm_error *decode_string(void *state, const char *topic, klamm_bytes bytes,
                                  klamm_arena *arena, klamm_data *data) {
    (void)topic;
    struct bytes text = state && bytes.data ? from_latin1(private_bytes(bytes), &arena->arena)
                                            : unicode_repaired(private_bytes(bytes), &arena->arena);
    *data = (klamm_data){klamm_schema_of(KLAMM_STRING, true), string_value(text)};
    return NULL;
}

const klamm_converter_class string_converter = {
    CONVERTER("storage.StringConverter", .keys = &encoding_key, .key_count = 1), open_string,
    encode_string, decode_string};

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
