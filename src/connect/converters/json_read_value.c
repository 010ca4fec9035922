#include "base/base64.h"
#include "connect/converters/json_reader.h"
#include "connect/data/decimal.h"
#include "connect/data/map.h"
#include "connect/data/number.h"

#include <math.h>

enum { VALUE_WEIGHT_BYTES = 32, FEW_MEMBERS = 16 };

static klamm_error *add_weight(struct json_reader *reader, size_t count, size_t text_bytes) {
    reader->weight_bytes += count * VALUE_WEIGHT_BYTES + text_bytes;
    if (reader->weight_bytes <= DATA_MAX_BYTES)
        return NULL;
    return klamm_fail("with its defaults and absent fields, a value is larger than %zu bytes",
                      DATA_MAX_BYTES);
}

static klamm_error *add_weight_of(struct json_reader *reader, const klamm_value *value,
                                  const klamm_schema *schema) {
    if (value->type == KLAMM_STRING || value->type == KLAMM_BYTES)
        return add_weight(reader, 0, value->as.bytes.size);
    klamm_error *error = NULL;
    for (size_t i = 0; !error && data_type_is_list(value->type) && i < list_length(value); i++) {
        const klamm_schema *item_schema = schema_of_item(schema, i);
        size_t name_bytes = value->type == KLAMM_STRUCT ? strlen(schema->fields[i].name) : 0;
        if (!(error = add_weight(reader, 1, name_bytes)))
            error = add_weight_of(reader, value_or_default(&value->as.list.items[i], item_schema),
                                  item_schema);
    }
    return error;
}

static klamm_error *mismatch(const struct json_node *node, const klamm_schema *schema) {
    ASSERT(schema); /* Without one, the node decides the type. */
    return klamm_fail("found %s where the schema has type %s", json_node_description(node),
                      schema_logical_type(schema) ? schema->name : json_type_name(schema->type));
}

static bool is_number(const struct json_node *node) {
    return node->kind == JSON_KIND_INTEGER || node->kind == JSON_KIND_FRACTION;
}

/* A fraction is cut off. */
static klamm_error *read_integer(const struct json_node *node, const klamm_schema *schema,
                                 klamm_value *value) {
    enum logical_type logical = schema_logical_type(schema);
    if (logical ? node->kind != JSON_KIND_INTEGER : !is_number(node))
        return mismatch(node, schema);
    int64_t *integer = &value->as.integer;
    bool fits = node->kind == JSON_KIND_INTEGER && integer_read(node->text, integer);
    if (!fits) {
        struct decimal decimal;
        klamm_error *error = decimal_read(&decimal, node->text);
        if (error)
            return error;
        fits = decimal_to_integer(&decimal, integer);
    }
    klamm_type type = schema ? schema->type : KLAMM_INT64;
    if (!fits || integer_narrowed(type, *integer) != *integer)
        return klamm_fail("%.*s does not fit in type %s", (int)MIN(node->text.size, 40),
                          node->text.data, data_type_name(type));
    return logical == LOGICAL_TIME ? time_of_day_check(*integer) : NULL;
}

/* Only zeros before any exponent. */
static bool is_written_zero(struct bytes text) {
    size_t at = 0;
    while (at < text.size && strchr("-0.", text.data[at]))
        at++;
    return at == text.size || !is_digit(text.data[at]);
}

/* JSON has no number for NaN or an infinity, so they are strings. */
static klamm_error *read_real(const struct json_node *node, const klamm_schema *schema,
                              klamm_value *value) {
    double *real = &value->as.real;
    bool ok = (is_number(node) || node->kind == JSON_KIND_STRING) &&
              real_read(node->text, value->type, real) && (is_number(node) || !isfinite(*real));
    if (!ok)
        return mismatch(node, schema);
    if (*real == 0 && is_written_zero(node->text))
        *real = 0; /* Kafka reads by way of a BigDecimal, which has no negative zero. */
    return NULL;
}

static klamm_error *read_base64(struct json_reader *reader, struct bytes text, klamm_value *value) {
    struct buffer decoded = {0}, joined = {0};
    bool ok = base64_decode(text, &decoded);
    if (!ok) { /* It may be in lines. */
        for (size_t i = 0; i < text.size; i++)
            buffer_append(&joined, &text.data[i], text.data[i] > ' ');
        ok = base64_decode(buffer_bytes(&joined), &decoded);
    }
    value->as.bytes = public_bytes(arena_bytes(reader->arena, buffer_bytes(&decoded)));
    buffer_free(&decoded);
    buffer_free(&joined);
    return ok ? NULL : klamm_fail("a string for type bytes is not padded base64");
}

static klamm_error *read_decimal(struct json_reader *reader, struct bytes text,
                                 const klamm_schema *schema, klamm_value *value) {
    struct decimal decimal;
    int32_t scale;
    klamm_error *error;
    if ((error = schema_decimal_scale(schema, &scale)) || (error = decimal_read(&decimal, text)) ||
        (error = decimal_rescale(&decimal, scale)))
        return error;
    value->as.bytes = public_bytes(decimal_pack(&decimal, reader->arena));
    return add_weight(reader, 0, value->as.bytes.size);
}

static klamm_error *read_bytes(struct json_reader *reader, const struct json_node *node,
                               const klamm_schema *schema, klamm_value *value) {
    if (is_number(node) && schema_logical_type(schema) == LOGICAL_DECIMAL)
        return read_decimal(reader, node->text, schema, value);
    if (node->kind != JSON_KIND_STRING)
        return mismatch(node, schema);
    klamm_error *error = read_base64(reader, node->text, value);
    return error ? error : value_check_surface(value, schema, 0);
}

/* An absent node is a null. */
static klamm_error *read_value(struct json_reader *reader, const struct json_node *node,
                               const klamm_schema *schema, int depth, klamm_value *value);

static klamm_error *open_list(struct json_reader *reader, size_t count, int depth,
                              klamm_value *list, klamm_value **items) {
    list->as.list.count = count;
    klamm_error *error =
        depth < KLAMM_MAX_DEPTH ? add_weight(reader, list_length(list), 0) : value_too_deep();
    size_t length = error ? 0 : list_length(list);
    list->as.list.items = *items = arena_alloc(reader->arena, length * sizeof(klamm_value));
    return error;
}

/* An array, or a map that is an object: either way its items are the nodes that follow. */
static klamm_error *read_items(struct json_reader *reader, const struct json_node *node,
                               const klamm_schema *schema, int depth, const klamm_value *list,
                               klamm_value *items) {
    const struct json_node *item = node + 1;
    for (size_t i = 0; i < list_length(list); i++, item = json_node_next(item)) {
        klamm_error *error =
            read_value(reader, item, schema_of_item(schema, i), depth + 1, &items[i]);
        if (error)
            return error_within_item(error, list->type, schema, i, depth);
    }
    return NULL;
}

static klamm_error *read_pairs(struct json_reader *reader, const struct json_node *node,
                               const klamm_schema *schema, int depth, klamm_value *items) {
    const struct json_node *pair = node + 1;
    const klamm_value entry = {KLAMM_MAP, .as.list.count = 1};
    for (size_t i = 0; i < node->count; i++, pair = json_node_next(pair)) {
        if (pair->kind != JSON_KIND_ARRAY || pair->count != 2)
            return klamm_fail("entry %zu of a map is not an array of a key and a value", i);
        klamm_error *error = read_items(reader, pair, schema, depth, &entry, &items[2 * i]);
        if (error)
            return error;
    }
    return NULL;
}

static klamm_error *read_collection(struct json_reader *reader, const struct json_node *node,
                                    const klamm_schema *schema, int depth, klamm_value *value) {
    bool is_map = value->type == KLAMM_MAP;
    bool has_pairs = is_map && schema && schema->key_schema->type != KLAMM_STRING;
    if (node->kind != (is_map && !has_pairs ? JSON_KIND_OBJECT : JSON_KIND_ARRAY))
        return mismatch(node, schema);
    klamm_value *items;
    klamm_error *error = open_list(reader, node->count, depth, value, &items);
    if (!error)
        error = has_pairs ? read_pairs(reader, node, schema, depth, items)
                          : read_items(reader, node, schema, depth, value, items);
    if (!error && is_map)
        *value = map_hashed(items, node->count, MAP_DEFAULT_CAPACITY, reader->arena);
    return error;
}

static bool has_fields_in_order(const struct json_node *object, const klamm_schema *schema) {
    if (object->count != schema->field_count)
        return false;
    const struct json_node *name = object + 1;
    for (size_t i = 0; i < object->count; i++, name = json_node_next(name + 1)) {
        if (!bytes_equal(name->text, bytes_of_text(schema->fields[i].name)))
            return false;
    }
    return true;
}

static int compare_names(const void *left, const void *right) {
    const struct json_node *a = *(const struct json_node *const *)left;
    const struct json_node *b = *(const struct json_node *const *)right;
    int order = bytes_order(a->text, b->text);
    return order != 0 ? order : COMPARE(b, a); /* The last of equals comes first. */
}

static const struct json_node **sort_names(const struct json_node *object, struct arena *arena) {
    const struct json_node **names = ARENA_ARRAY(arena, const struct json_node *, object->count);
    for (size_t i = 0; i < object->count; i++)
        names[i] = i == 0 ? object + 1 : json_node_next(names[i - 1] + 1);
    qsort((void *)names, object->count, sizeof(const struct json_node *), compare_names);
    return names;
}

static const struct json_node *search_names(const struct json_node **names, size_t count,
                                            struct bytes name) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (bytes_order(names[middle]->text, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && bytes_equal(names[low]->text, name) ? names[low] + 1 : NULL;
}

static klamm_error *read_struct(struct json_reader *reader, const struct json_node *node,
                                const klamm_schema *schema, int depth, klamm_value *value) {
    if (!schema || node->kind != JSON_KIND_OBJECT)
        return mismatch(node, schema);
    klamm_value *items;
    klamm_error *error = open_list(reader, schema->field_count, depth, value, &items);
    if (error)
        return error;
    bool is_in_order = has_fields_in_order(node, schema);
    const struct json_node **sorted =
        is_in_order || node->count <= FEW_MEMBERS ? NULL : sort_names(node, reader->arena);
    const struct json_node *member = NULL;
    for (size_t i = 0; i < schema->field_count; i++) {
        struct bytes name = bytes_of_text(schema->fields[i].name);
        if (is_in_order)
            member = member ? json_node_next(member) + 1 : node + 2;
        else
            member =
                sorted ? search_names(sorted, node->count, name) : json_node_member(node, name);
        if ((error = add_weight(reader, 0, name.size)) ||
            (error = read_value(reader, member, schema->fields[i].schema, depth + 1, &items[i])))
            return error_within_item(error, KLAMM_STRUCT, schema, i, depth);
    }
    return NULL;
}

static klamm_error *read_null(struct json_reader *reader, const klamm_schema *schema,
                              klamm_value *value) {
    *value = schema && reader->uses_defaults ? schema->default_value : (klamm_value){0};
    if (schema && !schema->is_optional && value->type == KLAMM_NULL)
        return value_missing(schema);
    /* Even where the null stays, a transform or another converter may put the default there. */
    return schema ? add_weight_of(reader, &schema->default_value, schema) : NULL;
}

static klamm_error *read_value(struct json_reader *reader, const struct json_node *node,
                               const klamm_schema *schema, int depth, klamm_value *value) {
    static const klamm_type natural_types[] = {
        [JSON_KIND_BOOLEAN] = KLAMM_BOOLEAN,  [JSON_KIND_INTEGER] = KLAMM_INT64,
        [JSON_KIND_FRACTION] = KLAMM_FLOAT64, [JSON_KIND_STRING] = KLAMM_STRING,
        [JSON_KIND_ARRAY] = KLAMM_ARRAY,      [JSON_KIND_OBJECT] = KLAMM_MAP};
    if (!node || node->kind == JSON_KIND_NULL)
        return read_null(reader, schema, value);
    *value = (klamm_value){schema ? schema->type : natural_types[node->kind]};
    switch (value->type) {
    case KLAMM_BOOLEAN:
        if (node->kind != JSON_KIND_BOOLEAN)
            return mismatch(node, schema);
        value->as.boolean = node->text.data[0] == 't';
        return NULL;
    case KLAMM_STRING:
        value->as.bytes = public_bytes(node->text);
        return node->kind == JSON_KIND_STRING ? NULL : mismatch(node, schema);
    case KLAMM_FLOAT32:
    case KLAMM_FLOAT64: return read_real(node, schema, value);
    case KLAMM_BYTES: return read_bytes(reader, node, schema, value);
    case KLAMM_ARRAY:
    case KLAMM_MAP: return read_collection(reader, node, schema, depth, value);
    case KLAMM_STRUCT: return read_struct(reader, node, schema, depth, value);
    default: return read_integer(node, schema, value);
    }
}

klamm_error *json_read_value(struct json_reader *reader, const struct json_node *node,
                             const klamm_schema *schema, klamm_value *value) {
    return read_value(reader, node, schema, 0, value);
}
