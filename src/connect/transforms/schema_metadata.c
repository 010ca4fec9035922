/* SetSchemaMetadata. */
#include "connect/transforms/members.h"

struct set_metadata {
    struct transform base;
    const char *name;
    bool has_version;
    int32_t version;
};

static const klamm_key set_metadata_keys[] = {
    {"schema.name", KLAMM_KEY_STRING, NULL, "The schema's new name."},
    {"schema.version", KLAMM_KEY_INT, NULL, "Its new version."},
    DEFAULTS_KEY,
};

static bool set_metadata_configure(struct set_metadata *set, const klamm_config *config) {
    set->name = klamm_config_text(config, "schema.name");
    set->has_version = klamm_config_has(config, "schema.version");
    set->version = (int32_t)klamm_config_integer(config, "schema.version");
    return set->name || set->has_version ||
           transform_reject(&set->base, "schema.name", "set this, schema.version or both");
}

static klamm_error *set_metadata_apply(struct set_metadata *set, struct job *job) {
    klamm_data *data = job->data;
    if (!data->schema)
        return data->value.type == KLAMM_NULL ? NULL : klamm_fail("there is no schema to change");
    klamm_schema *schema = arena_copy(&job->arena->arena, data->schema, sizeof(*schema));
    if (set->name)
        schema->name = set->name;
    if (set->has_version) {
        schema->has_version = true;
        schema->version = set->version;
    }
    if (data->value.type != KLAMM_STRUCT) {
        data->schema = schema;
        return NULL;
    }
    struct members members; /* For the sake of its defaults. */
    klamm_error *error = members_open(&members, job);
    members.labels = *schema;
    return error ? error : members_close(&members, data);
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(set_metadata, "SetSchemaMetadata");
