#include "connect/converters/header_text.h"

#include "base/base64.h"
#include "connect/converters/converters.h"
#include "connect/converters/json_parser.h"
#include "connect/data/date_format.h"
#include "connect/data/decimal.h"
#include "connect/data/map.h"
#include "connect/data/number.h"
#include "connect/data/unicode.h"

static void write_quoted(struct bytes text, struct buffer *out) {
    text_write("\"", out);
    for (size_t i = 0; i < text.size; i++) {
        buffer_append(out, "\\", text.data[i] == '"' || text.data[i] == '\\');
        buffer_append(out, &text.data[i], 1);
    }
    text_write("\"", out);
}

static klamm_error *write_value(const klamm_value *value, const klamm_schema *schema, int depth,
                                struct buffer *out);

static klamm_error *write_list(const klamm_value *list, const klamm_schema *schema, int depth,
                               struct buffer *out) {
    text_write(list->type == KLAMM_ARRAY ? "[" : "{", out);
    for (size_t i = 0; i < list_length(list); i++) {
        const klamm_value *item = &list->as.list.items[i];
        text_write(i == 0 ? "" : list->type == KLAMM_MAP && i % 2 ? ":" : ",", out);
        if (list->type == KLAMM_STRUCT) {
            write_quoted(bytes_of_text(schema->fields[i].name), out);
            text_write(":", out);
            item = value_or_default(item, schema->fields[i].schema);
        }
        klamm_error *error = write_value(item, schema_of_item(schema, i), depth + 1, out);
        if (error)
            return error_within_item(error, list->type, schema, i, depth);
    }
    text_write(list->type == KLAMM_ARRAY ? "]" : "}", out);
    return NULL;
}

static klamm_error *write_value(const klamm_value *value, const klamm_schema *schema, int depth,
                                struct buffer *out) {
    klamm_error *error = value_check_surface(value, schema, depth);
    if (error || (error = output_check_size(out->size)))
        return error;
    enum logical_type logical = schema_logical_type(schema);
    switch (value->type) {
    case KLAMM_NULL: text_write("null", out); break;
    case KLAMM_BOOLEAN: text_write(value->as.boolean ? "true" : "false", out); break;
    case KLAMM_FLOAT32:
    case KLAMM_FLOAT64: real_write(value->as.real, value->type, out); break;
    case KLAMM_STRING: write_quoted(private_bytes(value->as.bytes), out); break;
    case KLAMM_BYTES:
        if (logical)
            return decimal_write_value(value, schema, out);
        buffer_append(out, "\"", depth > 0);
        base64_encode(private_bytes(value->as.bytes), out);
        buffer_append(out, "\"", depth > 0);
        break;
    case KLAMM_ARRAY:
    case KLAMM_MAP:
    case KLAMM_STRUCT: return write_list(value, schema, depth, out);
    default:
        if (logical)
            moment_write(logical, value, out);
        else
            integer_write(value->as.integer, out);
    }
    return NULL;
}

klamm_error *header_text_write(const klamm_data *data, klamm_arena *arena, klamm_bytes *text) {
    *text = data->value.type == KLAMM_STRING ? data->value.as.bytes : (klamm_bytes){0};
    if (data->value.type == KLAMM_STRING || data->value.type == KLAMM_NULL)
        return NULL;
    struct buffer out = {0};
    klamm_error *error = write_value(&data->value, data->schema, 0, &out);
    if (!error)
        *text = public_bytes(arena_bytes(&arena->arena, buffer_bytes(&out)));
    buffer_free(&out);
    return error;
}

static bool is_written_as(const klamm_data *data, struct bytes text) {
    struct buffer out = {0};
    klamm_error *error = write_value(&data->value, data->schema, 0, &out);
    bool is_same = !error && bytes_equal(buffer_bytes(&out), text);
    klamm_error_free(error);
    buffer_free(&out);
    return is_same;
}

static klamm_data plain_data(klamm_value value) {
    return (klamm_data){klamm_schema_of(value.type, false), value};
}

/* The narrowest type that holds it. */
static bool infer_number(struct bytes text, klamm_data *data) {
    int64_t integer;
    if (integer_read(text, &integer)) {
        klamm_type type = KLAMM_INT8;
        while (integer_narrowed(type, integer) != integer)
            type++;
        *data = plain_data(klamm_integer_value(type, integer));
        return is_written_as(data, text);
    }
    double real;
    for (klamm_type type = KLAMM_FLOAT32; type <= KLAMM_FLOAT64; type++) {
        if (!real_read(text, type, &real))
            return false;
        *data = plain_data(real_value(type, real));
        if (is_written_as(data, text))
            return true;
    }
    return false;
}

static bool infer_decimal(struct bytes text, klamm_arena *arena, klamm_data *data) {
    struct decimal decimal;
    klamm_error *error = decimal_read(&decimal, text);
    if (error) {
        klamm_error_free(error);
        return false;
    }
    struct bytes unscaled = decimal_pack(&decimal, &arena->arena);
    *data = (klamm_data){schema_of_decimal(decimal.scale, arena),
                         klamm_bytes_value(KLAMM_BYTES, unscaled.data, unscaled.size)};
    return is_written_as(data, text);
}

/* What cannot be inferred is null, and so is not written back as it was. */
static klamm_value infer_item(const struct json_node *node, struct arena *arena) {
    klamm_data number;
    switch (node->kind) {
    case JSON_KIND_NULL: return (klamm_value){0};
    case JSON_KIND_BOOLEAN: return boolean_value(node->text.data[0] == 't');
    case JSON_KIND_STRING: return string_value(node->text);
    case JSON_KIND_INTEGER:
    case JSON_KIND_FRACTION:
        return infer_number(node->text, &number) ? number.value : (klamm_value){0};
    default: break;
    }
    size_t length = (size_t)node->count * (node->kind == JSON_KIND_OBJECT ? 2 : 1);
    klamm_value *items = ARENA_ARRAY(arena, klamm_value, length);
    const struct json_node *item = node + 1;
    for (size_t i = 0; i < length; i++, item = json_node_next(item))
        items[i] = infer_item(item, arena);
    return node->kind == JSON_KIND_OBJECT ? map_linked(items, node->count, arena)
                                          : klamm_list_value(KLAMM_ARRAY, items, node->count);
}

static bool infer_list(struct bytes text, klamm_arena *arena, klamm_data *data) {
    struct json_parser parser = {0};
    const struct json_node *root;
    klamm_error *error = json_parser_run(&parser, text, &arena->arena, &root);
    *data = (klamm_data){NULL, infer_item(root, &arena->arena)};
    klamm_error_free(error);
    json_parser_free(&parser);
    return is_written_as(data, text);
}

static bool infer(struct bytes text, klamm_arena *arena, klamm_data *data) {
    int first = text.size > 0 ? text.data[0] : 0;
    if (first == '[' || first == '{')
        return infer_list(text, arena, data);
    if (is_digit(first) || (first == '-' && text.size > 1 && is_digit(text.data[1])))
        return infer_number(text, data) || (moment_read(text, data) && is_written_as(data, text)) ||
               infer_decimal(text, arena, data);
    *data = plain_data(boolean_value(first == 't'));
    return bytes_equal(text, bytes_of_text(first == 't' ? "true" : "false"));
}

klamm_data header_text_read(struct bytes text, klamm_arena *arena) {
    klamm_data data = {0};
    if (!text.data || infer(text, arena, &data))
        return data;
    klamm_type type = unicode_is_valid(text) ? KLAMM_STRING : KLAMM_BYTES;
    return plain_data(klamm_bytes_value(type, text.data, text.size));
}

static klamm_error *encode_header(void *state, const char *topic, const klamm_data *data,
                                  klamm_arena *arena, klamm_bytes *bytes) {
    (void)state, (void)topic;
    return header_text_write(data, arena, bytes);
}

static klamm_error *decode_header(void *state, const char *topic, klamm_bytes bytes,
                                  klamm_arena *arena, klamm_data *data) {
    (void)state, (void)topic;
    *data = header_text_read(private_bytes(bytes), arena);
    return NULL;
}

const klamm_converter_class simple_header_converter = {
    CONVERTER("storage.SimpleHeaderConverter", NULL), .encode = encode_header,
    .decode = decode_header};
