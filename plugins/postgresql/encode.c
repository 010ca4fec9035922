#include "encode.h"

#include "calendar.h"
#include "decode.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* PostgreSQL's JDBC driver, and so its connectors, give the infinities as values just inside an
 * int64's extremes. No date that the server takes comes near. */
#define INFINITE_MS INT64_C(9223372036825200000)

static bool is_logical(klamm_data data, const char *name, klamm_type type) {
    return data.value.type == type && klamm_schema_is_named(data.schema, name);
}

static bool is_container(klamm_type type) { return type >= KLAMM_ARRAY; }

/* With the fewest digits that read back the same, so that 0.1 is 0.1 in a numeric column too. */
static void add_real(struct pg_text *text, double real, bool is_single) {
    if (!isfinite(real)) {
        pg_text_add(text, isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
        return;
    }
    char digits[32];
    for (int precision = is_single ? 6 : 15; precision <= 17; precision++) {
        snprintf(digits, sizeof(digits), "%.*g", precision, real);
        if (is_single ? strtof(digits, NULL) == (float)real : strtod(digits, NULL) == real)
            break;
    }
    pg_text_add(text, digits);
}

static void add_hex(struct pg_text *text, klamm_bytes bytes) {
    char *out = pg_text_extend(text, 2 + 2 * bytes.size);
    *out++ = '\\';
    *out++ = 'x';
    for (size_t i = 0; i < bytes.size; i++) {
        *out++ = "0123456789abcdef"[bytes.data[i] >> 4];
        *out++ = "0123456789abcdef"[bytes.data[i] & 15];
    }
}

static bool parameter_of(const klamm_schema *schema, const char *key, int64_t *number) {
    const char *text = klamm_schema_parameter(schema, key);
    return text && pg_parse_integer(text, number) && *number == (int32_t)*number;
}

static klamm_error *add_decimal(struct pg_text *text, klamm_data data) {
    int64_t scale;
    if (!parameter_of(data.schema, "scale", &scale))
        return klamm_fail("a Decimal's schema needs a whole number as its parameter \"scale\"");
    const char *digits;
    klamm_error *error =
        klamm_decimal_format(data.value.as.bytes, (int32_t)scale, text->arena, &digits);
    if (!error)
        pg_text_add(text, digits);
    return error;
}

static klamm_error *add_integer(struct pg_text *text, klamm_data data) {
    int64_t n = data.value.as.integer;
    if (is_logical(data, KLAMM_TIMESTAMP, KLAMM_INT64)) {
        int64_t ms = n >= INFINITE_MS ? INT64_MAX : n <= -INFINITE_MS ? INT64_MIN : n;
        pg_text_add_timestamp(text, pg_instant_of(ms, 1000));
    } else if (is_logical(data, KLAMM_DATE, KLAMM_INT32)) {
        pg_text_add_date(text,
                         (struct pg_instant){(int64_t)(int32_t)n * PG_SECONDS_PER_DAY,
                                             .infinity = (n == INT32_MAX) - (n == INT32_MIN)});
    } else if (is_logical(data, KLAMM_TIME, KLAMM_INT32)) {
        if (n < 0 || n > PG_SECONDS_PER_DAY * 1000)
            return klamm_fail("a Time is 0 to 86400000 ms, and this is %" PRId64, n);
        int ms = (int)n;
        pg_text_printf(text, "%02d:%02d:%02d.%03d", ms / 3600000, ms / 60000 % 60, ms / 1000 % 60,
                       ms % 1000);
    } else {
        pg_text_printf(text, "%" PRId64, n);
    }
    return NULL;
}

static klamm_error *add_scalar(struct pg_text *text, klamm_data data) {
    const klamm_value *value = &data.value;
    if (klamm_type_is_integer(value->type))
        return add_integer(text, data);
    if (is_logical(data, KLAMM_DECIMAL, KLAMM_BYTES))
        return add_decimal(text, data);
    switch (value->type) {
    case KLAMM_BOOLEAN: pg_text_add(text, value->as.boolean ? "true" : "false"); return NULL;
    case KLAMM_FLOAT32:
    case KLAMM_FLOAT64: add_real(text, value->as.real, value->type == KLAMM_FLOAT32); return NULL;
    case KLAMM_BYTES: add_hex(text, value->as.bytes); return NULL;
    case KLAMM_STRING:
        if (value->as.bytes.size > 0 && memchr(value->as.bytes.data, 0, value->as.bytes.size))
            return klamm_fail("PostgreSQL's text cannot hold the character U+0000");
        pg_text_add_bytes(text, value->as.bytes.data, value->as.bytes.size);
        return NULL;
    default: return klamm_fail("a key of a map is null, or itself a struct, a map or an array");
    }
}

/* An array's elements and JSON's strings are quoted alike, but for control characters. */
static void add_quoted(struct pg_text *text, const char *content, bool is_json) {
    pg_text_add_char(text, '"');
    for (; *content; content++) {
        if (is_json && (unsigned char)*content < ' ') {
            pg_text_printf(text, "\\u%04x", (unsigned)*content);
            continue;
        }
        if (*content == '"' || *content == '\\')
            pg_text_add_char(text, '\\');
        pg_text_add_char(text, *content);
    }
    pg_text_add_char(text, '"');
}

static klamm_error *add_quoted_scalar(struct pg_text *text, klamm_data data, bool is_json) {
    struct pg_text content = {text->arena};
    klamm_error *error = add_scalar(&content, data);
    add_quoted(text, pg_text_get(&content), is_json);
    return error;
}

static klamm_data item_of(klamm_data list, size_t i) {
    const klamm_schema *schema = list.schema;
    if (schema)
        schema = list.value.type == KLAMM_STRUCT              ? schema->fields[i].schema
                 : list.value.type == KLAMM_MAP && i % 2 == 0 ? schema->key_schema
                                                              : schema->value_schema;
    return (klamm_data){schema, list.value.as.list.items[i]};
}

static bool is_bare_in_json(klamm_data data) {
    klamm_type type = data.value.type;
    if (type == KLAMM_FLOAT32 || type == KLAMM_FLOAT64)
        return isfinite(data.value.as.real);
    if (klamm_type_is_integer(type))
        return !is_logical(data, KLAMM_TIMESTAMP, KLAMM_INT64) &&
               !is_logical(data, KLAMM_DATE, KLAMM_INT32) &&
               !is_logical(data, KLAMM_TIME, KLAMM_INT32);
    return type == KLAMM_BOOLEAN || is_logical(data, KLAMM_DECIMAL, KLAMM_BYTES);
}

/* It recurses no deeper than KLAMM_MAX_DEPTH. */
static klamm_error *add_json(struct pg_text *text, klamm_data data) {
    klamm_type type = data.value.type;
    if (type == KLAMM_NULL) {
        pg_text_add(text, "null");
        return NULL;
    }
    if (!is_container(type))
        return is_bare_in_json(data) ? add_scalar(text, data) : add_quoted_scalar(text, data, true);
    klamm_error *error = NULL;
    pg_text_add_char(text, type == KLAMM_ARRAY ? '[' : '{');
    for (size_t i = 0; i < data.value.as.list.count && !error; i++) {
        pg_text_add(text, i > 0 ? "," : "");
        if (type == KLAMM_STRUCT && data.schema)
            add_quoted(text, data.schema->fields[i].name, true);
        else if (type == KLAMM_MAP)
            error = add_quoted_scalar(text, item_of(data, 2 * i), true);
        pg_text_add(text, type == KLAMM_ARRAY ? "" : ":");
        if (!error)
            error = add_json(text, item_of(data, type == KLAMM_MAP ? 2 * i + 1 : i));
    }
    pg_text_add_char(text, type == KLAMM_ARRAY ? ']' : '}');
    return error;
}

static klamm_error *add_array(struct pg_text *text, klamm_data data) {
    klamm_error *error = NULL;
    pg_text_add_char(text, '{');
    for (size_t i = 0; i < data.value.as.list.count && !error; i++) {
        klamm_data item = item_of(data, i);
        pg_text_add(text, i > 0 ? "," : "");
        if (item.value.type == KLAMM_NULL)
            pg_text_add(text, "NULL");
        else
            error = add_quoted_scalar(text, item, false);
    }
    pg_text_add_char(text, '}');
    return error;
}

static bool is_flat_array(klamm_data data) {
    if (data.value.type != KLAMM_ARRAY)
        return false;
    for (size_t i = 0; i < data.value.as.list.count; i++) {
        if (is_container(data.value.as.list.items[i].type))
            return false;
    }
    return !data.schema || !is_container(data.schema->value_schema->type);
}

static bool is_instant(const klamm_schema *schema) {
    return schema && schema->type == KLAMM_INT64 && klamm_schema_is_named(schema, KLAMM_TIMESTAMP);
}

klamm_error *pg_encode(klamm_data data, bool is_for_json, klamm_arena *arena,
                       struct pg_parameter *parameter) {
    *parameter = (struct pg_parameter){0};
    if (is_instant(data.schema))
        parameter->oid = PG_TIMESTAMPTZ;
    else if (data.schema && data.schema->type == KLAMM_ARRAY && !is_for_json &&
             is_instant(data.schema->value_schema))
        parameter->oid = PG_TIMESTAMPTZ_ARRAY;
    if (data.value.type == KLAMM_NULL)
        return NULL;
    struct pg_text text = {arena};
    klamm_error *error = !is_container(data.value.type)        ? add_scalar(&text, data)
                         : !is_for_json && is_flat_array(data) ? add_array(&text, data)
                                                               : add_json(&text, data);
    parameter->text = pg_text_get(&text);
    return error;
}

klamm_error *pg_encode_timestamp(klamm_data data, int64_t per_second, klamm_arena *arena,
                                 struct pg_parameter *parameter) {
    klamm_error *error = pg_encode(data, false, arena, parameter);
    int64_t count;
    if (!error && parameter->text && pg_parse_integer(parameter->text, &count)) {
        struct pg_text text = {arena};
        pg_text_add_timestamp(&text, pg_instant_of(count, per_second));
        parameter->text = pg_text_get(&text);
    }
    parameter->oid = PG_TIMESTAMPTZ;
    return error;
}

static const char *decimal_type(const klamm_schema *schema, klamm_arena *arena) {
    int64_t precision, scale;
    if (parameter_of(schema, "connect.decimal.precision", &precision) &&
        parameter_of(schema, "scale", &scale) && precision >= 1 && precision <= 1000 &&
        scale >= 0 && scale <= precision)
        return klamm_printf(arena, "numeric(%" PRId64 ",%" PRId64 ")", precision, scale);
    return "numeric";
}

const char *pg_column_type(klamm_data data, klamm_arena *arena) {
    const klamm_schema *schema = data.schema;
    switch (schema ? schema->type : data.value.type) {
    case KLAMM_NULL: return NULL;
    case KLAMM_BOOLEAN: return "boolean";
    case KLAMM_INT8:
    case KLAMM_INT16: return "smallint";
    case KLAMM_INT32:
        return klamm_schema_is_named(schema, KLAMM_DATE)   ? "date"
               : klamm_schema_is_named(schema, KLAMM_TIME) ? "time"
                                                           : "integer";
    case KLAMM_INT64: return is_instant(schema) ? "timestamptz" : "bigint";
    case KLAMM_FLOAT32: return "real";
    case KLAMM_FLOAT64: return "double precision";
    case KLAMM_STRING: return "text";
    case KLAMM_BYTES:
        return klamm_schema_is_named(schema, KLAMM_DECIMAL) ? decimal_type(schema, arena) : "bytea";
    case KLAMM_ARRAY:
        if (schema && !is_container(schema->value_schema->type))
            return klamm_printf(arena, "%s[]",
                                pg_column_type((klamm_data){schema->value_schema}, arena));
        return "jsonb";
    default: return "jsonb";
    }
}
