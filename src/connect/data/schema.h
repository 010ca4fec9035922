/* connect/data/schema.h: what converters and transforms need of schemas, beyond <klamm/data.h>. */
#pragma once

#include "connect/sdk/arena.h"

#include <klamm/connector.h>

enum logical_type { NOT_LOGICAL, LOGICAL_DATE, LOGICAL_TIME, LOGICAL_TIMESTAMP, LOGICAL_DECIMAL };

/* In lower case, as "int32". Takes any number. */
const char *data_type_name(klamm_type type);

enum logical_type schema_find_logical_type(const klamm_schema *schema);
/* Takes a null schema. One with a logical type's name but another type is not logical. */
static inline enum logical_type schema_logical_type(const klamm_schema *schema) {
    return schema && schema->name ? schema_find_logical_type(schema) : NOT_LOGICAL;
}
/* The schema of a date, time or timestamp, which lasts for ever. */
const klamm_schema *schema_of_moment(enum logical_type type, bool is_optional);
const klamm_schema *schema_of_decimal(int32_t scale, klamm_arena *arena);
MUST_USE klamm_error *schema_decimal_scale(const klamm_schema *schema, int32_t *scale);

/* Fails if two fields have one name. */
MUST_USE klamm_error *schema_check_field_names(const klamm_schema *schema, struct arena *arena);

/* Some order for searching in, and none for showing. */
static inline int bytes_order(struct bytes a, struct bytes b) {
    return a.size != b.size ? COMPARE(a.size, b.size) : memcmp(a.data, b.data, a.size);
}

/* What a value stands for: if it is null, its schema's default. Takes a null schema. */
static inline const klamm_value *value_or_default(const klamm_value *value,
                                                  const klamm_schema *schema) {
    return value->type == KLAMM_NULL && schema ? &schema->default_value : value;
}

static inline bool data_type_is_real(klamm_type type) {
    return type == KLAMM_FLOAT32 || type == KLAMM_FLOAT64;
}

static inline bool data_type_is_list(klamm_type type) { return type >= KLAMM_ARRAY; }

/* The low bits of a number, as a cast in Java keeps them. */
static inline int64_t integer_narrowed(klamm_type type, int64_t integer) {
    return type == KLAMM_INT8    ? (int8_t)integer
           : type == KLAMM_INT16 ? (int16_t)integer
           : type == KLAMM_INT32 ? (int32_t)integer
                                 : integer;
}

static inline klamm_value real_value(klamm_type type, double real) {
    return (klamm_value){type, {.real = type == KLAMM_FLOAT32 ? (float)real : real}};
}

static inline klamm_value boolean_value(bool boolean) {
    return (klamm_value){KLAMM_BOOLEAN, {.boolean = boolean}};
}

static inline klamm_value string_value(struct bytes text) {
    return klamm_bytes_value(KLAMM_STRING, text.data, text.size);
}

/* The schema of the list's item at that index; NULL if the list has none. */
static inline const klamm_schema *schema_of_item(const klamm_schema *list, size_t index) {
    if (!list)
        return NULL;
    if (list->type == KLAMM_STRUCT)
        return index < list->field_count ? list->fields[index].schema : NULL;
    return list->type == KLAMM_MAP && index % 2 == 0 ? list->key_schema : list->value_schema;
}

/* The number of values in `as.list.items`. */
static inline size_t list_length(const klamm_value *list) {
    return list->as.list.count * (list->type == KLAMM_MAP ? 2 : 1);
}
