/* The transforms that add, drop, rename and move whole fields: InsertField, ReplaceField,
 * ValueToKey and HoistField. */
#include "connect/data/map.h"
#include "connect/transforms/members.h"

enum { TOPIC, PARTITION, OFFSET, TIMESTAMP, STATIC, INSERTION_COUNT };

struct insert_field {
    struct transform base;
    struct member insertions[INSERTION_COUNT]; /* Those with a name are wanted. */
};

#define SUFFIXES " With ! after it the field is required; with ? or nothing, optional."
static const klamm_key insert_field_keys[] = {
    [TOPIC] = {"topic.field", KLAMM_KEY_STRING, NULL, "The field for the topic." SUFFIXES},
    [PARTITION] = {"partition.field", KLAMM_KEY_STRING, NULL,
                   "The field for the partition." SUFFIXES},
    [OFFSET] = {"offset.field", KLAMM_KEY_STRING, NULL, "The field for a sink's offset." SUFFIXES},
    [TIMESTAMP] = {"timestamp.field", KLAMM_KEY_STRING, NULL,
                   "The field for the timestamp." SUFFIXES},
    [STATIC] = {"static.field", KLAMM_KEY_STRING, NULL, "The field for static.value." SUFFIXES},
    {"static.value", KLAMM_KEY_STRING, NULL, "The string that static.field gets."},
    DEFAULTS_KEY,
};

static bool insert_field_configure(struct insert_field *insert, const klamm_config *config) {
    static const klamm_type types[] = {[TOPIC] = KLAMM_STRING,
                                       [PARTITION] = KLAMM_INT32,
                                       [OFFSET] = KLAMM_INT64,
                                       [STATIC] = KLAMM_STRING};
    bool has_any = false;
    for (size_t i = 0; i < INSERTION_COUNT; i++) {
        const char *text = klamm_config_text(config, insert_field_keys[i].name);
        if (!text)
            continue;
        size_t size = strlen(text);
        int suffix = size > 0 ? text[size - 1] : 0;
        size -= suffix == '!' || suffix == '?';
        insert->insertions[i] =
            (struct member){bytes_of_text(arena_text_n(&insert->base.arena->arena, text, size)),
                            i == TIMESTAMP ? schema_of_moment(LOGICAL_TIMESTAMP, suffix != '!')
                                           : klamm_schema_of(types[i], suffix != '!')};
        has_any = true;
    }
    struct member *fixed = &insert->insertions[STATIC];
    fixed->value = klamm_text_value(klamm_config_text(config, "static.value"));
    if (fixed->name.data && fixed->value.type == KLAMM_NULL)
        return transform_reject(&insert->base, "static.value", "static.field needs it");
    return has_any || transform_reject(&insert->base, "static.field",
                                       "nothing is inserted; set this, topic.field, "
                                       "partition.field, offset.field or timestamp.field");
}

static klamm_error *insert_field_apply(struct insert_field *insert, struct job *job) {
    const klamm_record *record = job->record;
    if (job->data->value.type == KLAMM_NULL)
        return NULL;
    if (insert->insertions[OFFSET].name.data && job->connector_kind != KLAMM_KIND_SINK)
        return klamm_fail("offset.field works only in a sink: a source's record has no offset yet");
    struct members members;
    klamm_error *error = members_open(&members, job);
    if (error)
        return error;
    klamm_value values[] = {[TOPIC] = klamm_text_value(record->topic),
                            [OFFSET] = klamm_integer_value(KLAMM_INT64, record->offset),
                            [STATIC] = insert->insertions[STATIC].value};
    if (record->partition != KLAMM_ANY_PARTITION)
        values[PARTITION] = klamm_integer_value(KLAMM_INT32, record->partition);
    if (record->timestamp_ms != KLAMM_NO_TIMESTAMP)
        values[TIMESTAMP] = klamm_integer_value(KLAMM_INT64, record->timestamp_ms);
    for (size_t i = 0; i < INSERTION_COUNT; i++) {
        struct member member = insert->insertions[i];
        member.value = values[i];
        if (member.name.data && (members.is_struct || member.value.type != KLAMM_NULL))
            members_add(&members, member);
    }
    return members_close(&members, job->data);
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(insert_field, "InsertField");

struct replace_field {
    struct transform base;
    struct names excluded, included, renamed;
    const char **new_names;
};

static const klamm_key replace_field_keys[] = {
    {"exclude", KLAMM_KEY_LIST, "", "The fields to drop, even if they are in include."},
    {"include", KLAMM_KEY_LIST, "", "The only fields to keep, unless it is empty."},
    {"renames", KLAMM_KEY_LIST, "", "New names, as old:new,old:new."},
    DEFAULTS_KEY,
};

static bool replace_field_configure(struct replace_field *replace, const klamm_config *config) {
    names_read(&replace->excluded, &replace->base, config, "exclude");
    names_read(&replace->included, &replace->base, config, "include");
    return names_read_pairs(&replace->renamed, &replace->new_names, &replace->base, config,
                            "renames");
}

static klamm_error *replace_field_apply(struct replace_field *replace, struct job *job) {
    if (job->data->value.type == KLAMM_NULL)
        return NULL;
    struct members members;
    klamm_error *error = members_open(&members, job);
    if (error)
        return error;
    size_t count = members.map_capacity = members.count;
    members.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct member member = members.items[i];
        if (names_hold(&replace->excluded, member.name) ||
            (replace->included.count > 0 && !names_hold(&replace->included, member.name)))
            continue;
        ptrdiff_t renamed = names_find(&replace->renamed, member.name);
        if (renamed >= 0) {
            member.name = bytes_of_text(replace->new_names[renamed]);
            members.has_new_names = true;
        }
        members.items[members.count++] = member;
    }
    return members_close(&members, job->data);
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(replace_field, "ReplaceField");

struct value_to_key {
    struct transform base;
    struct names fields;
};

static const klamm_key value_to_key_keys[] = {
    {"fields", KLAMM_KEY_LIST, NULL, "The value's fields that make the key.", KLAMM_KEY_REQUIRED},
    DEFAULTS_KEY,
};

static bool value_to_key_configure(struct value_to_key *copy, const klamm_config *config) {
    return names_require(&copy->fields, &copy->base, config, "fields");
}

static klamm_error *value_to_key_apply(struct value_to_key *copy, struct job *job) {
    struct members value;
    struct member *selected;
    klamm_error *error;
    if ((error = members_open(&value, job)) ||
        (error = members_select(&value, &copy->fields, &selected)))
        return error;
    struct members key = {selected, .arena = value.arena, .is_struct = value.is_struct};
    for (size_t i = 0; i < copy->fields.count; i++) {
        if (!names_is_superseded(&copy->fields, i))
            key.items[key.count++] = selected[i];
    }
    key.map_capacity = key.count;
    return members_close(&key, &job->record->key);
}

DEFINE_TRANSFORM(value_to_key, "ValueToKey");

struct hoist_field {
    struct transform base;
    struct bytes name;
};

static const klamm_key hoist_field_keys[] = {
    {"field", KLAMM_KEY_STRING, NULL, "The one field of the new struct or map.",
     KLAMM_KEY_REQUIRED},
};

static bool hoist_field_configure(struct hoist_field *hoist, const klamm_config *config) {
    hoist->name = bytes_of_text(klamm_config_text(config, "field"));
    return true;
}

static klamm_error *hoist_field_apply(struct hoist_field *hoist, struct job *job) {
    struct member member = {hoist->name, job->data->schema, job->data->value};
    struct members members = {&member, 1, .arena = &job->arena->arena,
                              .is_struct = member.schema != NULL};
    return members_close(&members, job->data);
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(hoist_field, "HoistField");
