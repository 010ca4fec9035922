#include "decode.h"

#include "calendar.h"

#include <inttypes.h>
#include <stdlib.h>

#define DECODER(name)                                                                              \
    static klamm_error *name(const struct pg_decoder *decoder, const char *text,                   \
                             __attribute__((unused)) size_t size,                                  \
                             __attribute__((unused)) klamm_arena *arena, klamm_value *value)

static klamm_error *unreadable(const char *text, const char *expected) {
    if (pg_equal(text, "NaN"))
        return klamm_fail("NaN has no value as %s; numeric.mapping=string carries it", expected);
    return klamm_fail("expected %s, but the server sent \"%.60s\"", expected, text);
}

DECODER(decode_string) {
    *value = klamm_bytes_value(decoder->schema.type, text, size);
    return NULL;
}

DECODER(decode_boolean) {
    *value = (klamm_value){decoder->schema.type, .as.boolean = *text == 't'};
    return NULL;
}

DECODER(decode_integer) {
    value->type = decoder->schema.type;
    return pg_parse_integer(text, &value->as.integer) ? NULL : unreadable(text, "an integer");
}

DECODER(decode_real) {
    char *end;
    value->type = decoder->schema.type;
    value->as.real = value->type == KLAMM_FLOAT32 ? strtof(text, &end) : strtod(text, &end);
    return end != text && !*end ? NULL : unreadable(text, "a number");
}

DECODER(decode_decimal) {
    if (pg_equal(text, "NaN"))
        return unreadable(text, "a Decimal");
    value->type = KLAMM_BYTES;
    return klamm_decimal_parse((klamm_bytes){(const uint8_t *)text, size}, decoder->scale, arena,
                               &value->as.bytes);
}

DECODER(decode_bytea) {
    if (!pg_starts_with(text, "\\x") || size % 2 != 0)
        return unreadable(text, "bytes in hexadecimal");
    size_t count = size / 2 - 1;
    uint8_t *bytes = klamm_allocate(arena, count, 1);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(pg_hex_digit(text[2 * i + 2]) * 16 + pg_hex_digit(text[2 * i + 3]));
    *value = klamm_bytes_value(decoder->schema.type, bytes, count);
    return NULL;
}

DECODER(decode_date) {
    struct pg_instant instant;
    if (!pg_instant_parse(text, &instant))
        return unreadable(text, "a date");
    int64_t days = instant.infinity > 0   ? INT32_MAX
                   : instant.infinity < 0 ? INT32_MIN
                                          : instant.seconds / PG_SECONDS_PER_DAY;
    *value = klamm_integer_value(decoder->schema.type, days);
    return days == (int32_t)days ? NULL : unreadable(text, "a date");
}

DECODER(decode_time) {
    int64_t micros;
    if (!pg_time_parse(text, &micros))
        return unreadable(text, "a time");
    *value = klamm_integer_value(decoder->schema.type, micros / 1000);
    return NULL;
}

DECODER(decode_timestamp) {
    struct pg_instant instant;
    int64_t count;
    if (!pg_instant_parse(text, &instant))
        return unreadable(text, "a timestamp");
    if (!pg_instant_count(instant, decoder->per_second, &count))
        return klamm_fail("%s is too far from 1970 for this timestamp.granularity", text);
    *value = decoder->schema.type == KLAMM_STRING
                 ? klamm_text_value(klamm_printf(arena, "%" PRId64, count))
                 : klamm_integer_value(KLAMM_INT64, count);
    return NULL;
}

/* The server has put it in the session's zone, so this only respells it. */
DECODER(decode_iso_timestamp) {
    struct pg_instant instant;
    const char *space = strchr(text, ' ');
    if (!pg_instant_parse(text, &instant))
        return unreadable(text, "a timestamp");
    if (space)
        text = klamm_printf(arena, "%.*sT%.8s.%06" PRId32 "%s%s", (int)(space - text), text,
                            space + 1, instant.micros, decoder->per_second > 1000000 ? "000" : "",
                            strstr(text, " BC") ? " BC" : "");
    *value = klamm_text_value(text);
    return NULL;
}

/* Copies an element without its quotes. Returns what follows, or NULL if a quote is left open. */
static const char *read_element(const char *text, char *out, size_t *size) {
    if (*text != '"') {
        *size = strcspn(text, ",}");
        memcpy(out, text, *size);
        return text + *size;
    }
    for (*size = 0, text++; *text != '"'; text++) {
        text += *text == '\\';
        if (!*text)
            return NULL;
        out[(*size)++] = *text;
    }
    return text + 1;
}

/* Reads {1,NULL,"a \" b"}, which starts with [0:2]= if it is not numbered from 1. */
DECODER(decode_array) {
    const char *at = strchr(text, '{');
    if (!at)
        return unreadable(text, "an array");
    if (*++at == '{')
        return klamm_fail("the array has more dimensions than the one that its column declares; "
                          "declare them, or cast it to text in a view or a query");
    size_t capacity = 1, count = 0;
    for (const char *comma = at; (comma = strchr(comma, ',')); comma++)
        capacity++;
    klamm_value *items = klamm_allocate(arena, capacity, sizeof(*items));
    char *element = klamm_allocate(arena, size, 1);
    for (bool has_more = *at != '}'; has_more; has_more = *at++ == ',') {
        bool is_quoted = *at == '"';
        size_t element_size;
        at = read_element(at, element, &element_size);
        if (!at || (*at != ',' && *at != '}'))
            return unreadable(text, "an array");
        klamm_value *item = &items[count++];
        klamm_error *error =
            !is_quoted && pg_equal(element, "NULL")
                ? NULL
                : decoder->element->decode(decoder->element, element, element_size, arena, item);
        if (error)
            return error;
        element += element_size + 1;
    }
    *value = klamm_list_value(KLAMM_ARRAY, items, count);
    return NULL;
}

static struct pg_decoder logical(klamm_type type, const char *name, pg_decode_function *decode) {
    return (struct pg_decoder){{type, .name = name, .has_version = true, .version = 1}, decode};
}

static struct pg_decoder numeric_decoder(int modifier, const char *mapping, klamm_arena *arena) {
    bool is_eager = pg_equal(mapping, "best_fit_eager_double");
    bool fits_best = is_eager || pg_equal(mapping, "best_fit");
    struct pg_decoder real = {{KLAMM_FLOAT64}, decode_real};
    /* With no declared scale, each value has its own, which a Decimal's schema cannot. */
    if (modifier < 4 || pg_equal(mapping, "string"))
        return is_eager ? real : (struct pg_decoder){{KLAMM_STRING}, decode_string};
    /* After a header's 4, the high 16 bits are the precision and the low 11 the signed scale. */
    int precision = (modifier - 4) >> 16, scale = (((modifier - 4) & 0x7ff) ^ 0x400) - 0x400;
    int digits = precision - scale;
    bool is_whole = fits_best ? scale <= 0 : scale == 0 && pg_equal(mapping, "precision_only");
    if (is_whole && digits <= 18)
        return (struct pg_decoder){{digits <= 2   ? KLAMM_INT8
                                    : digits <= 4 ? KLAMM_INT16
                                    : digits <= 9 ? KLAMM_INT32
                                                  : KLAMM_INT64},
                                   decode_integer};
    if (scale > 0 && (is_eager || (fits_best && precision <= 18)))
        return real;
    klamm_property *parameters = klamm_allocate(arena, 2, sizeof(*parameters));
    parameters[0] = (klamm_property){"scale", klamm_printf(arena, "%d", scale)};
    parameters[1] =
        (klamm_property){"connect.decimal.precision", klamm_printf(arena, "%d", precision)};
    struct pg_decoder decoder = logical(KLAMM_BYTES, KLAMM_DECIMAL, decode_decimal);
    decoder.schema.parameters = parameters;
    decoder.schema.parameter_count = 2;
    decoder.scale = scale;
    return decoder;
}

static struct pg_decoder timestamp_decoder(const char *granularity) {
    struct pg_decoder decoder = logical(KLAMM_INT64, KLAMM_TIMESTAMP, decode_timestamp);
    if (strstr(granularity, "_iso_"))
        decoder = (struct pg_decoder){{KLAMM_STRING}, decode_iso_timestamp};
    else if (!pg_equal(granularity, "connect_logical"))
        decoder.schema = (klamm_schema){strstr(granularity, "_long") ? KLAMM_INT64 : KLAMM_STRING};
    decoder.per_second = pg_starts_with(granularity, "nanos")    ? 1000000000
                         : pg_starts_with(granularity, "micros") ? 1000000
                                                                 : 1000;
    return decoder;
}

static const struct known_type {
    uint32_t oid, array_oid;
    klamm_type type;
    pg_decode_function *decode; /* NULL where settings decide. */
    const char *logical_name;
} known_types[] = {
    {16, 1000, KLAMM_BOOLEAN, decode_boolean},
    {17, 1001, KLAMM_BYTES, decode_bytea},
    {PG_INT2, 1005, KLAMM_INT16, decode_integer},
    {PG_INT4, 1007, KLAMM_INT32, decode_integer},
    {PG_INT8, 1016, KLAMM_INT64, decode_integer},
    {26, 1028, KLAMM_INT64, decode_integer}, /* oid */
    {700, 1021, KLAMM_FLOAT32, decode_real},
    {701, 1022, KLAMM_FLOAT64, decode_real},
    {1082, 1182, KLAMM_INT32, decode_date, KLAMM_DATE},
    {1083, 1183, KLAMM_INT32, decode_time, KLAMM_TIME},
    {PG_TIMESTAMP, PG_TIMESTAMP_ARRAY},
    {PG_TIMESTAMPTZ, PG_TIMESTAMPTZ_ARRAY},
    {PG_NUMERIC, 1231},
    {19, 1003, KLAMM_STRING, decode_string},   /* name */
    {25, 1009, KLAMM_STRING, decode_string},   /* text */
    {1042, 1014, KLAMM_STRING, decode_string}, /* char(n) */
    {1043, 1015, KLAMM_STRING, decode_string}, /* varchar */
    {2950, 2951, KLAMM_STRING, decode_string}, /* uuid */
    {PG_JSON, 199, KLAMM_STRING, decode_string},
    {PG_JSONB, 3807, KLAMM_STRING, decode_string},
};

static struct pg_decoder scalar_decoder(const struct known_type *known, int modifier,
                                        struct pg_mapping mapping, klamm_arena *arena) {
    if (known->oid == PG_NUMERIC)
        return numeric_decoder(modifier, mapping.numeric, arena);
    if (!known->decode)
        return timestamp_decoder(mapping.granularity);
    return known->logical_name ? logical(known->type, known->logical_name, known->decode)
                               : (struct pg_decoder){{known->type}, known->decode};
}

const struct pg_decoder *pg_decoder_new(struct pg_type type, struct pg_mapping mapping,
                                        klamm_arena *arena) {
    struct pg_decoder *decoder = klamm_allocate(arena, 1, sizeof(*decoder));
    *decoder = (struct pg_decoder){{KLAMM_STRING}, decode_string};
    for (size_t i = 0; i < PG_COUNT_OF(known_types); i++) {
        const struct known_type *known = &known_types[i];
        if (type.oid == known->oid) {
            *decoder = scalar_decoder(known, type.modifier, mapping, arena);
        } else if (type.oid == known->array_oid && type.dimension_count <= 1) {
            struct pg_decoder *element = klamm_allocate(arena, 1, sizeof(*element));
            *element = scalar_decoder(known, type.modifier, mapping, arena);
            element->schema.is_optional = true;
            *decoder = (struct pg_decoder){
                {KLAMM_ARRAY, .value_schema = &element->schema}, decode_array, .element = element};
        }
    }
    decoder->schema.is_optional = type.is_optional;
    return decoder;
}
