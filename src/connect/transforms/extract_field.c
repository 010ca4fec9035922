/* ExtractField, and the paths by which it names a nested field. */
#include "connect/transforms/members.h"

struct extract_field {
    struct transform base;
    const char *steps[KLAMM_MAX_DEPTH];
    int step_count;
};

static const klamm_key extract_field_keys[] = {
    {"field", KLAMM_KEY_STRING, NULL, "The field that takes the place of the whole.",
     KLAMM_KEY_REQUIRED},
    {"field.syntax.version", KLAMM_KEY_STRING, "V1",
     "With V2, dots part the steps of a path, and backticks go around a name that has dots.",
     .choices = "V1,V2"},
    DEFAULTS_KEY,
};

/* Each of these copies one step to `*to`, and returns the dot or the end that follows it. */

static const char *copy_plain_step(const char *at, char **to) {
    while (*at && *at != '.')
        *(*to)++ = *at++;
    return at;
}

/* It ends at a backtick before a dot or the end, unless a backslash escapes that. NULL if none. */
static const char *copy_quoted_step(const char *at, char **to) {
    for (at++; *at; at++) {
        bool is_escape = at[0] == '\\' && at[1] == '`' && (at[2] == '.' || !at[2]);
        if (at[0] == '`' && (at[1] == '.' || !at[1]))
            return at + 1;
        at += is_escape;
        *(*to)++ = *at;
    }
    return NULL;
}

static bool extract_field_configure(struct extract_field *extract, const klamm_config *config) {
    const char *at = klamm_config_text(config, "field");
    if (strcmp(klamm_config_text(config, "field.syntax.version"), "V1") == 0) {
        extract->steps[extract->step_count++] = at;
        return true;
    }
    for (char *to = klamm_allocate(extract->base.arena, strlen(at) + 1, 1);; to++, at++) {
        if (extract->step_count == KLAMM_MAX_DEPTH)
            return transform_reject(&extract->base, "field", "a path has at most %d steps",
                                    KLAMM_MAX_DEPTH);
        extract->steps[extract->step_count++] = to;
        at = *at == '`' ? copy_quoted_step(at, &to) : copy_plain_step(at, &to);
        if (!at)
            return transform_reject(&extract->base, "field", "a backtick is not closed");
        if (!*at)
            return true;
    }
}

/* A null has a null in each field. */
static klamm_error *step_into(klamm_data *data, const char *name, bool uses_defaults) {
    bool is_null = data->value.type == KLAMM_NULL;
    klamm_error *error = is_null ? NULL : members_check(data, 0);
    if (error)
        return error;
    if (!data->schema) {
        const klamm_value *value = klamm_map_get(&data->value, name);
        data->value = value ? *value : (klamm_value){0};
        return NULL;
    }
    ptrdiff_t index = klamm_schema_find_field(data->schema, name);
    if (index < 0)
        return klamm_fail("the schema has no field \"%.100s\"", name);
    data->schema = data->schema->fields[index].schema;
    if (!is_null) {
        const klamm_value *value = &data->value.as.list.items[index];
        data->value = uses_defaults ? *value_or_default(value, data->schema) : *value;
    }
    return NULL;
}

static klamm_error *extract_field_apply(struct extract_field *extract, struct job *job) {
    klamm_data data = *job->data;
    for (int i = 0; i < extract->step_count; i++) {
        bool is_last = i == extract->step_count - 1;
        klamm_error *error = step_into(&data, extract->steps[i], job->uses_defaults || !is_last);
        if (error)
            return error;
    }
    *job->data = data;
    return NULL;
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(extract_field, "ExtractField");
