/* MaskField. What it hides is sensitive, so no error quotes a value. */
#include "connect/data/decimal.h"
#include "connect/transforms/members.h"

struct mask_field {
    struct transform base;
    struct names fields;
    struct bytes replacement;
    bool is_number;
    struct decimal number; /* The replacement if it is one, or zero if there is none. */
    int64_t integer;
    double real;
};

static const klamm_key mask_field_keys[] = {
    {"fields", KLAMM_KEY_LIST, NULL, "The fields to mask.", KLAMM_KEY_REQUIRED},
    {"replacement", KLAMM_KEY_STRING, NULL,
     "What masked strings and numbers become. Without it a field becomes zero, false or empty."},
    DEFAULTS_KEY,
};

static bool mask_field_configure(struct mask_field *mask, const klamm_config *config) {
    mask->replacement = bytes_of_text(klamm_config_text(config, "replacement"));
    if (mask->replacement.data && mask->replacement.size == 0)
        return transform_reject(&mask->base, "replacement", "it is empty; leave it out instead");
    klamm_error *error = decimal_read(&mask->number, mask->replacement.data ? mask->replacement
                                                                            : bytes_of_text("0"));
    mask->is_number = !error;
    klamm_error_free(error);
    if (mask->is_number) {
        decimal_to_integer(&mask->number, &mask->integer);
        mask->real = decimal_to_real(&mask->number, KLAMM_FLOAT64);
    }
    return names_require(&mask->fields, &mask->base, config, "fields");
}

static klamm_error *mask_decimal(struct decimal number, struct member *member, klamm_arena *arena) {
    int32_t scale;
    klamm_error *error;
    if ((error = schema_decimal_scale(member->schema, &scale)) ||
        (error = decimal_rescale(&number, scale)))
        return error;
    member->value.as.bytes = public_bytes(decimal_pack(&number, &arena->arena));
    return NULL;
}

static klamm_error *mask_member(const struct mask_field *mask, struct member *member,
                                klamm_arena *arena) {
    klamm_type type = member->value.type;
    enum logical_type logical = schema_logical_type(member->schema);
    bool is_number = logical ? logical == LOGICAL_DECIMAL
                             : klamm_type_is_integer(type) || data_type_is_real(type);
    if (type == KLAMM_NULL)
        return NULL;
    if (is_number && !mask->is_number)
        return klamm_fail("it is a number, but the replacement is not");
    if (type == KLAMM_STRUCT || (type == KLAMM_BYTES && !is_number))
        return klamm_fail("type %s cannot be masked; ReplaceField can drop it",
                          data_type_name(type));
    if (logical == LOGICAL_DECIMAL)
        return mask_decimal(mask->number, member, arena);
    if (type == KLAMM_STRING)
        member->value = string_value(mask->replacement.data ? mask->replacement : EMPTY_BYTES);
    else if (is_number)
        member->value = data_type_is_real(type)
                            ? real_value(type, mask->real)
                            : klamm_integer_value(type, integer_narrowed(type, mask->integer));
    else if (mask->replacement.data)
        return klamm_fail("only a string or a number can take a replacement");
    else
        member->value = klamm_list_value(type, NULL, 0); /* All zeros, whatever the type. */
    return NULL;
}

static klamm_error *mask_field_apply(struct mask_field *mask, struct job *job) {
    struct members members;
    klamm_error *error = members_open(&members, job);
    if (error)
        return error;
    for (size_t i = 0; i < members.count; i++) {
        struct member *member = &members.items[i];
        if (names_hold(&mask->fields, member->name) &&
            (error = mask_member(mask, member, job->arena)))
            return error_within_field(error, member->name);
    }
    members_add_absent(&members, &mask->fields);
    if (members.is_struct)
        members.labels = *job->data->schema;
    return members_close(&members, job->data);
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(mask_field, "MaskField");
