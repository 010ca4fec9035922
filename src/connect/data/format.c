/* Values as Java's toString() gives them. It prints an address for bytes, which is of no use: here
 * they are themselves when alone, and in base64 inside a list. */
#include "base/base64.h"
#include "connect/data/calendar.h"
#include "connect/data/decimal.h"
#include "connect/data/number.h"
#include "connect/data/unicode.h"

#include <inttypes.h>

static void write_moment(int64_t time_ms, struct buffer *out) {
    struct date date = calendar_date(time_ms);
    buffer_printf(out, "%.3s %.3s %02d %02d:%02d:%02d UTC %" PRId64, weekday_names[date.weekday],
                  month_names[date.month - 1], date.day, date.hour, date.minute, date.second,
                  date.year > 0 ? date.year : 1 - date.year);
}

static bool write_decimal(const klamm_value *value, const klamm_schema *schema,
                          struct buffer *out) {
    klamm_error *error = decimal_write_value(value, schema, out);
    bool ok = !error;
    klamm_error_free(error);
    return ok;
}

static void write_value(const klamm_value *value, const klamm_schema *schema, int depth,
                        struct buffer *out);

static void write_struct(const klamm_value *value, const klamm_schema *schema, int depth,
                         struct buffer *out) {
    const char *separator = "";
    text_write("Struct{", out);
    for (size_t i = 0; i < value->as.list.count; i++) {
        if (value->as.list.items[i].type == KLAMM_NULL)
            continue;
        text_write(separator, out);
        text_write(schema_of_item(schema, i) ? schema->fields[i].name : "", out);
        text_write("=", out);
        write_value(&value->as.list.items[i], schema_of_item(schema, i), depth + 1, out);
        separator = ",";
    }
    text_write("}", out);
}

static void write_list(const klamm_value *value, const klamm_schema *schema, int depth,
                       struct buffer *out) {
    bool is_map = value->type == KLAMM_MAP;
    text_write(is_map ? "{" : "[", out);
    for (size_t i = 0; i < list_length(value); i++) {
        text_write(i == 0 ? "" : is_map && i % 2 ? "=" : ", ", out);
        write_value(&value->as.list.items[i], schema_of_item(schema, i), depth + 1, out);
    }
    text_write(is_map ? "}" : "]", out);
}

static void write_value(const klamm_value *value, const klamm_schema *schema, int depth,
                        struct buffer *out) {
    if (schema && schema->type != value->type)
        schema = NULL;
    enum logical_type logical = schema_logical_type(schema);
    if (logical_type_is_moment(logical)) {
        write_moment(moment_ms(logical, value), out);
        return;
    }
    if (data_type_is_list(value->type) && depth >= KLAMM_MAX_DEPTH) {
        text_write("...", out);
        return;
    }
    switch (value->type) {
    case KLAMM_NULL: text_write("null", out); break;
    case KLAMM_BOOLEAN: text_write(value->as.boolean ? "true" : "false", out); break;
    case KLAMM_INT8:
    case KLAMM_INT16:
    case KLAMM_INT32:
    case KLAMM_INT64: integer_write(value->as.integer, out); break;
    case KLAMM_FLOAT32:
    case KLAMM_FLOAT64: real_write(value->as.real, value->type, out); break;
    case KLAMM_STRING: buffer_append(out, value->as.bytes.data, value->as.bytes.size); break;
    case KLAMM_BYTES:
        if (logical != LOGICAL_DECIMAL || !write_decimal(value, schema, out))
            base64_encode(private_bytes(value->as.bytes), out);
        break;
    case KLAMM_ARRAY:
    case KLAMM_MAP: write_list(value, schema, depth, out); break;
    case KLAMM_STRUCT: write_struct(value, schema, depth, out); break;
    }
}

klamm_bytes klamm_data_format(const klamm_data *data, klamm_arena *arena) {
    klamm_type type = data->value.type;
    if (type == KLAMM_STRING || (type == KLAMM_BYTES && !schema_logical_type(data->schema)))
        return data->value.as.bytes;
    struct buffer out = {0};
    write_value(&data->value, data->schema, 0, &out);
    return public_bytes(buffer_move_to(&out, &arena->arena));
}
