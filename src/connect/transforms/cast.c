/* Cast. Numbers narrow as they do in Java: a fraction is cut off, a floating-point number stops at
 * the ends of an int or a long, and then only the low bits are kept. */
#include "connect/converters/header_text.h"
#include "connect/data/decimal.h"
#include "connect/data/number.h"
#include "connect/transforms/members.h"

#include <math.h>
#include <strings.h>

struct cast {
    struct transform base;
    struct names fields; /* None if the whole is cast. */
    klamm_type *types, whole_type;
};

static const klamm_key cast_keys[] = {
    {"spec", KLAMM_KEY_LIST, NULL,
     "The type for the whole, or field:type,field:type. The types are int8, int16, int32, int64, "
     "float32, float64, boolean and string.",
     KLAMM_KEY_REQUIRED},
    DEFAULTS_KEY,
};

static bool read_type(struct cast *cast, const char *name, klamm_type *type) {
    for (*type = KLAMM_BOOLEAN; *type <= KLAMM_STRING; ++*type) {
        if (strcasecmp(name, data_type_name(*type)) == 0)
            return true;
    }
    return transform_reject(
        &cast->base, "spec",
        "a type must be int8, int16, int32, int64, float32, float64, boolean or "
        "string");
}

static bool cast_configure(struct cast *cast, const klamm_config *config) {
    size_t count;
    const char *const *items = klamm_config_list(config, "spec", cast->base.arena, &count);
    if (count == 0)
        return transform_reject(&cast->base, "spec", "the list is empty");
    if (count == 1 && !strchr(items[0], ':'))
        return read_type(cast, items[0], &cast->whole_type);
    const char **names;
    bool ok = names_read_pairs(&cast->fields, &names, &cast->base, config, "spec");
    cast->types = klamm_allocate(cast->base.arena, count, sizeof(klamm_type));
    for (size_t i = 0; ok && i < count; i++)
        ok = read_type(cast, names[i], &cast->types[i]);
    return ok;
}

static int64_t real_to_integer(double real, bool is_long) {
    int64_t max = is_long ? INT64_MAX : INT32_MAX;
    if (isnan(real))
        return 0;
    return real >= (double)max ? max : real <= (double)(-max - 1) ? -max - 1 : (int64_t)real;
}

static klamm_value cast_integer(int64_t integer, klamm_type type) {
    if (type == KLAMM_BOOLEAN)
        return boolean_value(integer != 0);
    if (data_type_is_real(type))
        return real_value(type, type == KLAMM_FLOAT32 ? (float)integer : (double)integer);
    return klamm_integer_value(type, integer_narrowed(type, integer));
}

static klamm_error *cast_decimal(klamm_data *data, klamm_type type) {
    struct decimal decimal;
    int64_t integer;
    klamm_error *error = decimal_of_value(&decimal, &data->value, data->schema);
    if (error)
        return error;
    decimal_to_integer(&decimal, &integer);
    data->value = data_type_is_real(type) ? real_value(type, decimal_to_real(&decimal, type))
                                          : cast_integer(integer, type);
    return NULL;
}

/* Java's parseDouble() passes over space, and the suffix of a literal. */
static struct bytes bare_real(struct bytes text) {
    while (text.size > 0 && text.data[0] <= ' ')
        text = (struct bytes){text.data + 1, text.size - 1};
    while (text.size > 0 && text.data[text.size - 1] <= ' ')
        text.size--;
    if (text.size > 1 && text.data[text.size - 2] <= '9' &&
        strchr("fFdD", text.data[text.size - 1]))
        text.size--;
    return text;
}

static klamm_error *cast_string(klamm_value *value, klamm_type type) {
    struct bytes text = private_bytes(value->as.bytes);
    bool ok = true;
    *value = (klamm_value){type};
    if (type == KLAMM_BOOLEAN)
        value->as.boolean = text.size == 4 && strncasecmp((const char *)text.data, "true", 4) == 0;
    else if (data_type_is_real(type))
        ok = real_read(bare_real(text), type, &value->as.real);
    else
        ok = integer_read(text, &value->as.integer) &&
             integer_narrowed(type, value->as.integer) == value->as.integer;
    return ok ? NULL
              : klamm_fail("the string is not a number that fits in type %s", data_type_name(type));
}

/* Changes the value, and leaves the schema. */
static klamm_error *cast_value(klamm_data *data, klamm_type type, klamm_arena *arena) {
    klamm_value *value = &data->value;
    if (value->type == KLAMM_NULL)
        return NULL;
    klamm_error *error = value_check_surface(value, data->schema, 0);
    if (error)
        return error;
    bool is_decimal = schema_logical_type(data->schema) == LOGICAL_DECIMAL;
    if (data_type_is_list(value->type) ||
        (value->type == KLAMM_BYTES && !is_decimal && type != KLAMM_STRING))
        return klamm_fail("type %s cannot be cast to %s", data_type_name(value->type),
                          data_type_name(type));
    if (type == KLAMM_STRING) {
        klamm_bytes text;
        error = header_text_write(data, arena, &text);
        *value = string_value(private_bytes(text));
        return error;
    }
    if (is_decimal)
        return cast_decimal(data, type);
    if (value->type == KLAMM_STRING)
        return cast_string(value, type);
    if (!data_type_is_real(value->type))
        *value = cast_integer(value->type == KLAMM_BOOLEAN ? value->as.boolean : value->as.integer,
                              type);
    else if (data_type_is_real(type))
        *value = real_value(type, value->as.real);
    else
        *value = cast_integer(real_to_integer(value->as.real, type == KLAMM_INT64), type);
    return NULL;
}

/* The new schema has the old one's name and other labels only if it is to keep them. */
static klamm_error *cast_data(klamm_data *data, klamm_type type, bool keeps_labels,
                              klamm_arena *arena) {
    klamm_error *error = cast_value(data, type, arena);
    if (error || !data->schema)
        return error;
    klamm_data default_data = {data->schema, data->schema->default_value};
    klamm_schema schema = keeps_labels ? *data->schema : (klamm_schema){0};
    error = cast_value(&default_data, type, arena);
    schema.type = type;
    schema.is_optional = data->schema->is_optional;
    schema.default_value = default_data.value;
    data->schema = arena_copy(&arena->arena, &schema, sizeof(schema));
    return error;
}

static klamm_error *cast_fields(const struct cast *cast, struct job *job) {
    struct members members;
    klamm_error *error = members_open(&members, job);
    if (error)
        return error;
    for (size_t i = 0; i < members.count; i++) {
        struct member *member = &members.items[i];
        ptrdiff_t index = names_find(&cast->fields, member->name);
        klamm_data data = {member->schema, member->value};
        if (index >= 0 && (error = cast_data(&data, cast->types[index], false, job->arena)))
            return error_within_field(error, member->name);
        *member = (struct member){member->name, data.schema, data.value};
    }
    members_add_absent(&members, &cast->fields);
    members.labels.is_optional = members.is_struct && job->data->schema->is_optional;
    return members_close(&members, job->data);
}

static klamm_error *cast_apply(struct cast *cast, struct job *job) {
    klamm_data data = *job->data;
    if (data.value.type == KLAMM_NULL)
        return NULL;
    if (cast->fields.count > 0)
        return cast_fields(cast, job);
    klamm_error *error =
        cast_data(&data, cast->whole_type, !schema_logical_type(data.schema), job->arena);
    if (!error)
        *job->data = data;
    return error;
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(cast, "Cast");
