#include "connect/data/schema.h"

#include "base/repeats.h"
#include "base/text.h"

const char *data_type_name(klamm_type type) {
    static const char *const names[] = {"null",  "boolean", "int8",    "int16",  "int32",
                                        "int64", "float32", "float64", "string", "bytes",
                                        "array", "map",     "struct"};
    return (size_t)type < COUNT_OF(names) ? names[type] : "unknown type";
}

const klamm_value *klamm_map_get(const klamm_value *map, const char *key) {
    if (!map || map->type != KLAMM_MAP)
        return NULL;
    struct bytes wanted = bytes_of_text(key);
    for (size_t i = 0; i < map->as.list.count; i++) {
        const klamm_value *entry = &map->as.list.items[2 * i];
        if (entry->type == KLAMM_STRING && bytes_equal(private_bytes(entry->as.bytes), wanted))
            return entry + 1;
    }
    return NULL;
}

const klamm_schema *klamm_schema_of(klamm_type type, bool is_optional) {
#define BOTH(type) [type] = {{type, false}, {type, true}}
    static const klamm_schema schemas[][2] = {
        BOTH(KLAMM_BOOLEAN), BOTH(KLAMM_INT8),   BOTH(KLAMM_INT16),
        BOTH(KLAMM_INT32),   BOTH(KLAMM_INT64),  BOTH(KLAMM_FLOAT32),
        BOTH(KLAMM_FLOAT64), BOTH(KLAMM_STRING), BOTH(KLAMM_BYTES)};
#undef BOTH
    return type >= KLAMM_BOOLEAN && type <= KLAMM_BYTES ? &schemas[type][is_optional] : NULL;
}

bool klamm_schema_is_named(const klamm_schema *schema, const char *name) {
    return schema && schema->name && text_equal(schema->name, name);
}

const char *klamm_schema_parameter(const klamm_schema *schema, const char *key) {
    for (size_t i = 0; schema && i < schema->parameter_count; i++) {
        if (text_equal(schema->parameters[i].key, key))
            return schema->parameters[i].value;
    }
    return NULL;
}

ptrdiff_t klamm_schema_find_field(const klamm_schema *schema, const char *name) {
    for (size_t i = 0; schema && i < schema->field_count; i++) {
        if (text_equal(schema->fields[i].name, name))
            return (ptrdiff_t)i;
    }
    return -1;
}

#define BOTH(type, name)                                                                           \
    {                                                                                              \
        {type, false, true, 1, name}, { type, true, true, 1, name }                                \
    }
static const klamm_schema logical_schemas[][2] = {
    [LOGICAL_DATE] = BOTH(KLAMM_INT32, KLAMM_DATE),
    [LOGICAL_TIME] = BOTH(KLAMM_INT32, KLAMM_TIME),
    [LOGICAL_TIMESTAMP] = BOTH(KLAMM_INT64, KLAMM_TIMESTAMP),
    [LOGICAL_DECIMAL] = BOTH(KLAMM_BYTES, KLAMM_DECIMAL)};
#undef BOTH

enum logical_type schema_find_logical_type(const klamm_schema *schema) {
    for (enum logical_type type = LOGICAL_DATE; type <= LOGICAL_DECIMAL; type++) {
        const klamm_schema *logical = logical_schemas[type];
        if (schema->type == logical->type && strcmp(schema->name, logical->name) == 0)
            return type;
    }
    return NOT_LOGICAL;
}

const klamm_schema *schema_of_moment(enum logical_type type, bool is_optional) {
    ASSERT(type >= LOGICAL_DATE && type <= LOGICAL_TIMESTAMP);
    return &logical_schemas[type][is_optional];
}

const klamm_schema *schema_of_decimal(int32_t scale, klamm_arena *arena) {
    klamm_property parameter = {"scale", klamm_printf(arena, "%d", scale)};
    klamm_schema schema = logical_schemas[LOGICAL_DECIMAL][false];
    schema.parameters = arena_copy(&arena->arena, &parameter, sizeof(parameter));
    schema.parameter_count = 1;
    return arena_copy(&arena->arena, &schema, sizeof(schema));
}

klamm_error *schema_decimal_scale(const klamm_schema *schema, int32_t *scale) {
    /* This runs for each value, so it must not take longer for a larger schema. */
    enum { MAX_PARAMETERS = 100, MAX_SCALE_BYTES = 20 };
    *scale = 0;
    if (schema->parameter_count > MAX_PARAMETERS)
        return klamm_fail("a Decimal's schema has more than %d parameters", MAX_PARAMETERS);
    const char *text = klamm_schema_parameter(schema, "scale");
    if (!text)
        return klamm_fail("a Decimal's schema needs the parameter \"scale\"");
    if (strnlen(text, MAX_SCALE_BYTES) == MAX_SCALE_BYTES || !text_to_i32(text, scale) ||
        *scale < -KLAMM_MAX_DECIMAL_DIGITS || *scale > KLAMM_MAX_DECIMAL_DIGITS)
        return klamm_fail("a Decimal's scale is \"%.40s\"; expected a whole number from -%d to %d",
                          text, KLAMM_MAX_DECIMAL_DIGITS, KLAMM_MAX_DECIMAL_DIGITS);
    return NULL;
}

static int compare_field_names(const void *a, const void *b) {
    return strcmp(((const klamm_field *)a)->name, ((const klamm_field *)b)->name);
}

klamm_error *schema_check_field_names(const klamm_schema *schema, struct arena *arena) {
    enum repeat *repeats =
        FIND_REPEATS(arena, schema->fields, (int32_t)schema->field_count, compare_field_names);
    for (size_t i = 0; i < schema->field_count; i++) {
        if (repeats[i] != NOT_REPEATED)
            return klamm_fail("a struct cannot have two fields named \"%.100s\"",
                              schema->fields[i].name);
    }
    return NULL;
}
