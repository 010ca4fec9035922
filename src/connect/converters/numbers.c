/* The converters of one number or boolean, which is big-endian and has a fixed size. */
#include "connect/converters/converters.h"
#include "connect/data/check.h"

static const size_t sizes[] = {[KLAMM_BOOLEAN] = 1, [KLAMM_INT16] = 2,   [KLAMM_INT32] = 4,
                               [KLAMM_INT64] = 8,   [KLAMM_FLOAT32] = 4, [KLAMM_FLOAT64] = 8};

union single {
    float real;
    uint32_t bits;
};

static klamm_error *encode_number(klamm_type type, const klamm_data *data, klamm_arena *arena,
                                  klamm_bytes *bytes) {
    const klamm_value *value = &data->value;
    *bytes = (klamm_bytes){0};
    if (value->type == KLAMM_NULL)
        return NULL;
    bool is_logical = schema_logical_type(data->schema) != NOT_LOGICAL;
    if (value->type != type || is_logical)
        return klamm_fail("this converter takes type %s, but found %s; a Cast can change that",
                          data_type_name(type),
                          is_logical ? data->schema->name : data_type_name(value->type));
    int64_t bits = type == KLAMM_BOOLEAN   ? value->as.boolean
                   : type == KLAMM_FLOAT32 ? (union single){(float)value->as.real}.bits
                                           : value->as.integer; /* A float64's too. */
    uint8_t *word = arena_alloc(&arena->arena, sizeof(bits));
    store_i64(word, bits);
    *bytes = (klamm_bytes){word + sizeof(bits) - sizes[type], sizes[type]};
    return value_check_surface(value, data->schema, 0);
}

static klamm_error *decode_number(klamm_type type, klamm_bytes bytes, klamm_data *data) {
    *data = (klamm_data){klamm_schema_of(type, true)};
    if (!bytes.data)
        return NULL;
    if (bytes.size != sizes[type])
        return klamm_fail("found %zu bytes, but type %s takes %zu", bytes.size,
                          data_type_name(type), sizes[type]);
    uint8_t word[sizeof(int64_t)] = {0};
    memcpy(word + sizeof(word) - bytes.size, bytes.data, bytes.size);
    int64_t bits = load_i64(word);
    if (type == KLAMM_BOOLEAN && bits > 1)
        return klamm_fail("found the byte %d, but a boolean is 0 or 1", (int)bits);
    data->value = type == KLAMM_BOOLEAN ? boolean_value(bits)
                  : type == KLAMM_FLOAT32
                      ? real_value(type, (union single){.bits = (uint32_t)bits}.real)
                      : klamm_integer_value(type, integer_narrowed(type, bits));
    return NULL;
}

#define DEFINE_CONVERTER(id, name, type)                                                           \
    static klamm_error *encode_##id(void *state, const char *topic, const klamm_data *data,        \
                                    klamm_arena *arena, klamm_bytes *bytes) {                      \
        (void)state, (void)topic;                                                                  \
        return encode_number(type, data, arena, bytes);                                            \
    }                                                                                              \
    static klamm_error *decode_##id(void *state, const char *topic, klamm_bytes bytes,             \
                                    klamm_arena *arena, klamm_data *data) {                        \
        (void)state, (void)topic, (void)arena;                                                     \
        return decode_number(type, bytes, data);                                                   \
    }                                                                                              \
    const klamm_converter_class id##_converter = {CONVERTER("converters." name, NULL),             \
                                                  .encode = encode_##id, .decode = decode_##id}

DEFINE_CONVERTER(boolean, "BooleanConverter", KLAMM_BOOLEAN);
DEFINE_CONVERTER(short, "ShortConverter", KLAMM_INT16);
DEFINE_CONVERTER(integer, "IntegerConverter", KLAMM_INT32);
DEFINE_CONVERTER(long, "LongConverter", KLAMM_INT64);
DEFINE_CONVERTER(float, "FloatConverter", KLAMM_FLOAT32);
DEFINE_CONVERTER(double, "DoubleConverter", KLAMM_FLOAT64);
