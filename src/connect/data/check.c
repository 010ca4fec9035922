#include "connect/data/check.h"

#include "connect/data/decimal.h"

#include <inttypes.h>

enum { MAX_NAMED_DEPTH = 4, MAX_NAME_BYTES = 60 };

klamm_error *value_too_deep(void) {
    return klamm_fail("arrays, maps and structs nest more than %d deep", KLAMM_MAX_DEPTH);
}

klamm_error *value_missing(const klamm_schema *schema) {
    return klamm_fail("found null or nothing where the schema requires type %s",
                      data_type_name(schema->type));
}

/* Kafka takes the midnight at either end. */
klamm_error *time_of_day_check(int64_t time_ms) {
    if (time_ms < 0 || time_ms > DAY_MS)
        return klamm_fail("a Time is %" PRId64 " ms; expected 0 to %" PRId64, time_ms, DAY_MS);
    return NULL;
}

klamm_error *schema_check_list(const klamm_schema *schema, int depth) {
    if (depth >= KLAMM_MAX_DEPTH)
        return value_too_deep();
    if (schema->type != KLAMM_STRUCT) {
        bool is_whole = schema->value_schema && (schema->type == KLAMM_ARRAY || schema->key_schema);
        return is_whole ? NULL
                        : klamm_fail("the schema of type %s does not say what it holds",
                                     data_type_name(schema->type));
    }
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!schema->fields || !schema->fields[i].name || !schema->fields[i].schema)
            return klamm_fail("field %zu of a struct lacks a name or a schema", i);
    }
    return NULL;
}

static klamm_error *check_list(const klamm_value *value, const klamm_schema *schema, int depth) {
    if (value->as.list.count > 0 && !value->as.list.items)
        return klamm_fail("the items of a non-empty %s are NULL", data_type_name(value->type));
    if (!schema && value->type == KLAMM_STRUCT)
        return klamm_fail("a struct has no schema");
    if (!schema)
        return depth < KLAMM_MAX_DEPTH ? NULL : value_too_deep();
    if (value->type == KLAMM_STRUCT && value->as.list.count != schema->field_count)
        return klamm_fail("a struct has %zu items but its schema has %zu fields",
                          value->as.list.count, schema->field_count);
    return schema_check_list(schema, depth);
}

static klamm_error *check_decimal(klamm_bytes unscaled, const klamm_schema *schema) {
    int32_t scale;
    klamm_error *error = schema_decimal_scale(schema, &scale);
    return error ? error : decimal_check_size(private_bytes(unscaled));
}

klamm_error *value_check_surface(const klamm_value *value, const klamm_schema *schema, int depth) {
    klamm_type type = value->type;
    if (type == KLAMM_NULL) {
        if (!schema || schema->is_optional || schema->default_value.type != KLAMM_NULL)
            return NULL;
        return value_missing(schema);
    }
    if (schema && schema->type != type)
        return klamm_fail("found type %s where the schema has %s", data_type_name(type),
                          data_type_name(schema->type));
    if ((unsigned)type > KLAMM_STRUCT)
        return klamm_fail("a value has the unknown type %d", (int)type);
    if (data_type_is_list(type))
        return check_list(value, schema, depth);
    if (klamm_type_is_integer(type) &&
        integer_narrowed(type, value->as.integer) != value->as.integer)
        return klamm_fail("%" PRId64 " does not fit in type %s", value->as.integer,
                          data_type_name(type));
    if ((type == KLAMM_STRING || type == KLAMM_BYTES) && !value->as.bytes.data)
        return klamm_fail("the data of a value of type %s is NULL", data_type_name(type));
    switch (schema_logical_type(schema)) {
    case LOGICAL_DECIMAL: return check_decimal(value->as.bytes, schema);
    case LOGICAL_TIME: return time_of_day_check(value->as.integer);
    default: return NULL;
    }
}

klamm_error *error_within_field(klamm_error *error, struct bytes name) {
    size_t size = MIN(name.size, MAX_NAME_BYTES);
    while (size > 0 && size < name.size && (name.data[size] & 0xc0) == 0x80)
        size--;
    return klamm_error_within(error, "field \"%.*s\"", (int)size, name.data);
}

klamm_error *error_within_item(klamm_error *error, klamm_type list_type, const klamm_schema *schema,
                               size_t index, int depth) {
    if (depth >= MAX_NAMED_DEPTH)
        return error;
    if (list_type == KLAMM_STRUCT)
        return error_within_field(error, bytes_of_text(schema->fields[index].name));
    if (list_type == KLAMM_MAP)
        return klamm_error_within(error, "map %s %zu", index % 2 ? "value" : "key", index / 2);
    return klamm_error_within(error, "item %zu", index);
}

static klamm_error *check(const klamm_value *value, const klamm_schema *schema, int depth) {
    klamm_error *error = value_check_surface(value, schema, depth);
    if (error || !data_type_is_list(value->type))
        return error;
    for (size_t i = 0; i < list_length(value); i++) {
        error = check(&value->as.list.items[i], schema_of_item(schema, i), depth + 1);
        if (error)
            return error_within_item(error, value->type, schema, i, depth);
    }
    return NULL;
}

klamm_error *klamm_data_check(const klamm_data *data) {
    return check(&data->value, data->schema, 0);
}
