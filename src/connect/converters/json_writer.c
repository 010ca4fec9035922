#include "connect/converters/json_writer.h"

#include "base/base64.h"
#include "connect/converters/json_plain.h"
#include "connect/converters/json_reader.h"
#include "connect/data/decimal.h"
#include "connect/data/number.h"
#include "connect/data/unicode.h"

#include <math.h>

static void write_unit(uint32_t unit, struct buffer *out) {
    text_write("\\u", out);
    uint8_t *to = buffer_extend(out, 4);
    for (int i = 0; i < 4; i++)
        to[i] = (uint8_t)"0123456789ABCDEF"[unit >> (12 - 4 * i) & 15];
}

static void write_character(uint32_t character, struct buffer *out) {
    static const char meanings[] = "\"\\\b\f\n\r\t", names[] = "\"\\bfnrt";
    const char *meaning =
        character < 0x80 ? memchr(meanings, (int)character, sizeof(meanings) - 1) : NULL;
    if (meaning) {
        buffer_append(out, (char[]){'\\', names[meaning - meanings]}, 2);
    } else if (character < ' ') {
        write_unit(character, out);
    } else if (character > 0xffff) {
        write_unit(high_surrogate(character), out);
        write_unit(low_surrogate(character), out);
    } else {
        unicode_write(character, out);
    }
}

static void write_string(struct bytes text, struct buffer *out) {
    text_write("\"", out);
    while (text.size > 0) {
        size_t plain = (size_t)(json_skip_plain(text.data, text.data + text.size) - text.data);
        buffer_append(out, text.data, plain);
        text = (struct bytes){text.data + plain, text.size - plain};
        if (text.size > 0)
            write_character(unicode_take(&text), out);
    }
    text_write("\"", out);
}

static void write_real(const klamm_value *value, struct buffer *out) {
    bool is_quoted = !isfinite(real_value(value->type, value->as.real).as.real);
    buffer_append(out, "\"", is_quoted);
    real_write(value->as.real, value->type, out);
    buffer_append(out, "\"", is_quoted);
}

static klamm_error *write_bytes(struct json_writer *writer, const klamm_value *value,
                                const klamm_schema *schema) {
    bool is_decimal = schema_logical_type(schema) == LOGICAL_DECIMAL;
    if (is_decimal && writer->has_numeric_decimals)
        return decimal_write_value(value, schema, &writer->out);
    struct bytes bytes = private_bytes(value->as.bytes);
    text_write("\"", &writer->out);
    base64_encode(is_decimal ? decimal_shortest(bytes) : bytes, &writer->out);
    text_write("\"", &writer->out);
    return NULL;
}

static klamm_error *write_value(struct json_writer *writer, const klamm_value *value,
                                const klamm_schema *schema, int depth);

static klamm_error *write_item(struct json_writer *writer, const klamm_value *list,
                               const klamm_schema *schema, size_t index, int depth) {
    klamm_error *error =
        write_value(writer, &list->as.list.items[index], schema_of_item(schema, index), depth + 1);
    return error ? error_within_item(error, list->type, schema, index, depth) : NULL;
}

static klamm_error *write_sequence(struct json_writer *writer, const klamm_value *list,
                                   const klamm_schema *schema, int depth) {
    bool is_struct = list->type == KLAMM_STRUCT;
    klamm_error *error = NULL;
    buffer_append(&writer->out, is_struct ? "{" : "[", 1);
    for (size_t i = 0; !error && i < list->as.list.count; i++) {
        if (i > 0)
            text_write(",", &writer->out);
        if (is_struct) {
            write_string(bytes_of_text(schema->fields[i].name), &writer->out);
            text_write(":", &writer->out);
        }
        error = write_item(writer, list, schema, i, depth);
    }
    buffer_append(&writer->out, is_struct ? "}" : "]", 1);
    return error;
}

static bool has_string_keys(const klamm_value *map, const klamm_schema *schema) {
    if (schema)
        return schema->key_schema->type == KLAMM_STRING;
    for (size_t i = 0; i < map->as.list.count; i++) {
        if (map->as.list.items[2 * i].type != KLAMM_STRING)
            return false;
    }
    return true;
}

/* An object, or else an array of pairs. */
static klamm_error *write_map(struct json_writer *writer, const klamm_value *map,
                              const klamm_schema *schema, int depth) {
    struct buffer *out = &writer->out;
    bool is_object = has_string_keys(map, schema);
    buffer_append(out, is_object ? "{" : "[", 1);
    for (size_t i = 0; i < list_length(map); i += 2) {
        if (i > 0)
            text_write(",", out);
        buffer_append(out, "[", !is_object);
        size_t key_start = out->size;
        klamm_error *error = write_item(writer, map, schema, i, depth);
        if (!error && is_object && out->data[key_start] != '"') {
            out->size = key_start;
            text_write("\"null\"", out);
        }
        buffer_append(out, is_object ? ":" : ",", 1);
        if (error || (error = write_item(writer, map, schema, i + 1, depth)))
            return error;
        buffer_append(out, "]", !is_object);
    }
    buffer_append(out, is_object ? "}" : "]", 1);
    return NULL;
}

static klamm_error *write_value(struct json_writer *writer, const klamm_value *value,
                                const klamm_schema *schema, int depth) {
    struct buffer *out = &writer->out;
    if (writer->uses_defaults)
        value = value_or_default(value, schema);
    klamm_error *error = value_check_surface(value, schema, depth);
    if (error || (error = output_check_size(out->size)))
        return error;
    switch (value->type) {
    case KLAMM_NULL:
        text_write("null", out);
        return !schema || schema->is_optional ? NULL : value_missing(schema);
    case KLAMM_BOOLEAN: text_write(value->as.boolean ? "true" : "false", out); return NULL;
    case KLAMM_FLOAT32:
    case KLAMM_FLOAT64: write_real(value, out); return NULL;
    case KLAMM_STRING: write_string(private_bytes(value->as.bytes), out); return NULL;
    case KLAMM_BYTES: return write_bytes(writer, value, schema);
    case KLAMM_MAP: return write_map(writer, value, schema, depth);
    case KLAMM_ARRAY:
    case KLAMM_STRUCT: return write_sequence(writer, value, schema, depth);
    default: integer_write(value->as.integer, out); return NULL;
    }
}

klamm_error *json_write_value(struct json_writer *writer, const klamm_data *data) {
    return write_value(writer, &data->value, data->schema, 0);
}

/* Schemas */

static inline void write_text_member(const char *start, const char *text, struct buffer *out) {
    if (!text)
        return;
    text_write(start, out);
    write_string(bytes_of_text(text), out);
}

static void write_labels(const klamm_schema *schema, struct buffer *out) {
    text_write(schema->is_optional ? ",\"optional\":true" : ",\"optional\":false", out);
    write_text_member(",\"name\":", schema->name, out);
    if (schema->has_version) {
        text_write(",\"version\":", out);
        integer_write(schema->version, out);
    }
    write_text_member(",\"doc\":", schema->doc, out);
    for (size_t i = 0; i < schema->parameter_count; i++) {
        text_write(i == 0 ? ",\"parameters\":{" : ",", out);
        write_string(bytes_of_text(schema->parameters[i].key), out);
        text_write(":", out);
        write_string(bytes_of_text(schema->parameters[i].value), out);
    }
    buffer_append(out, "}", schema->parameter_count > 0);
}

static klamm_error *write_schema(struct json_writer *writer, const klamm_schema *schema,
                                 const char *field_name, int depth);

static klamm_error *write_contents(struct json_writer *writer, const klamm_schema *schema,
                                   int depth) {
    struct buffer *out = &writer->out;
    klamm_error *error = schema_check_list(schema, depth);
    if (error)
        return error;
    if (schema->type == KLAMM_STRUCT) {
        text_write(",\"fields\":[", out);
        for (size_t i = 0; !error && i < schema->field_count; i++) {
            buffer_append(out, ",", i > 0);
            error =
                write_schema(writer, schema->fields[i].schema, schema->fields[i].name, depth + 1);
        }
        text_write("]", out);
        return error;
    }
    if (schema->type == KLAMM_MAP) {
        text_write(",\"keys\":", out);
        error = write_schema(writer, schema->key_schema, NULL, depth + 1);
    }
    text_write(schema->type == KLAMM_MAP ? ",\"values\":" : ",\"items\":", out);
    return error ? error : write_schema(writer, schema->value_schema, NULL, depth + 1);
}

static klamm_error *write_schema(struct json_writer *writer, const klamm_schema *schema,
                                 const char *field_name, int depth) {
    struct buffer *out = &writer->out;
    if (schema->type < KLAMM_BOOLEAN || schema->type > KLAMM_STRUCT)
        return klamm_fail("a schema has the unknown type %d", (int)schema->type);
    text_write("{\"type\":\"", out);
    text_write(json_type_name(schema->type), out);
    text_write("\"", out);
    klamm_error *error = output_check_size(out->size);
    if (error ||
        (data_type_is_list(schema->type) && (error = write_contents(writer, schema, depth))))
        return error;
    write_labels(schema, out);
    if (schema->default_value.type != KLAMM_NULL) {
        text_write(",\"default\":", out);
        error = write_value(writer, &schema->default_value, schema, depth);
    }
    write_text_member(",\"field\":", field_name, out);
    text_write("}", out);
    return error;
}

klamm_error *json_write_schema(struct json_writer *writer, const klamm_schema *schema) {
    if (schema)
        return write_schema(writer, schema, NULL, 0);
    text_write("null", &writer->out);
    return NULL;
}
