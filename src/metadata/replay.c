#include "metadata/replay.h"

#include "metadata/credentials.h"
#include "metadata/levels.h"
#include "metadata/load.h"
#include "metadata/partition_state.h"
#include "metadata/quotas.h"
#include "metadata/record.h"
#include "metadata/topic_name.h"

static bool replay_cluster(struct image *image, const void *body, struct err *err) {
    const struct cluster_record *record = body;
    size_t length = strlen(record->cluster_id);
    if (image->cluster_id[0] || length == 0 || length > MAX_CLUSTER_ID_BYTES)
        return fail(err, CORRUPT_MESSAGE, "the cluster id is repeated, empty or too long");
    memcpy(image->cluster_id, record->cluster_id, length + 1);
    image->level = FIRST_LEVEL;
    return true;
}

static void broker_destroy(void *value) {
    arena_free(&((struct broker_state *)value)->arena);
    free(value);
}

static bool replay_broker(struct image *image, const void *body, struct err *err) {
    const struct broker_record *record = body;
    if (record->broker_id < 0 || record->broker_epoch < 0)
        return fail(err, CORRUPT_MESSAGE, "broker %d has a negative id or epoch",
                    record->broker_id);
    struct broker_state *broker = NEW(struct broker_state);
    struct arena *arena = &broker->arena;
    shared_init(&broker->shared, broker_destroy);
    broker->id = record->broker_id;
    broker->epoch = record->broker_epoch;
    broker->incarnation_id = record->incarnation_id;
    broker->is_fenced = record->is_fenced;
    broker->min_level = record->min_level;
    broker->max_level = record->max_level;
    broker->rack = arena_text(arena, record->rack);
    broker->directory_count = record->directory_count;
    broker->directories = arena_copy(arena, record->directories,
                                     (size_t)record->directory_count * sizeof(struct uuid));
    broker->directory_paths = ARENA_ARRAY(arena, const char *, record->directory_count);
    for (int32_t i = 0; i < record->directory_count; i++)
        broker->directory_paths[i] =
            arena_text(arena, i < record->directory_path_count ? record->directory_paths[i] : "");
    broker->cordoned_log_dirs = arena_text(arena, record->cordoned_log_dirs);
    broker->endpoint_count = record->endpoint_count;
    broker->endpoints = ARENA_ARRAY(arena, struct endpoint, record->endpoint_count);
    for (int32_t i = 0; i < record->endpoint_count; i++) {
        const struct broker_record_endpoint *from = &record->endpoints[i];
        broker->endpoints[i] =
            (struct endpoint){arena_text(arena, from->listener), arena_text(arena, from->host),
                              from->port, from->security_protocol};
    }
    tree_put_take(&image->brokers, broker_compare_id, &broker->id, broker);
    return true;
}

static bool replay_remove_broker(struct image *image, const void *body, struct err *err) {
    int32_t id = ((const struct remove_broker_record *)body)->broker_id;
    if (!image_find_broker(image, id))
        return fail(err, CORRUPT_MESSAGE, "there is no broker %d to remove", id);
    tree_remove(&image->brokers, broker_compare_id, &id);
    return true;
}

static void controller_destroy(void *value) {
    arena_free(&((struct controller_state *)value)->arena);
    free(value);
}

static bool replay_controller(struct image *image, const void *body, struct err *err) {
    const struct controller_record *record = body;
    if (record->node_id < 0)
        return fail(err, CORRUPT_MESSAGE, "controller %d has a negative id", record->node_id);
    struct controller_state *voter = NEW(struct controller_state);
    shared_init(&voter->shared, controller_destroy);
    voter->id = record->node_id;
    voter->endpoint = (struct endpoint){arena_text(&voter->arena, record->listener),
                                        arena_text(&voter->arena, record->host), record->port};
    voter->min_level = record->min_level;
    voter->max_level = record->max_level;
    voter->is_controller_only = record->is_controller_only;
    tree_put_take(&image->controllers, controller_compare_id, &voter->id, voter);
    return true;
}

static void topic_destroy(void *value) {
    struct topic_state *topic = value;
    tree_free(&topic->partitions);
    properties_free(&topic->settings);
    free(topic);
}

static struct topic_state *topic_new(struct uuid id, const char *name) {
    size_t name_size = strlen(name) + 1;
    struct topic_state *topic = memory_zeroed(1, sizeof(*topic) + name_size);
    shared_init(&topic->shared, topic_destroy);
    topic->id = id;
    memcpy(topic->name, name, name_size);
    return topic;
}

static void *topic_clone(const void *value) {
    const struct topic_state *original = value;
    struct topic_state *topic = topic_new(original->id, original->name);
    topic->partitions = tree_copy(&original->partitions);
    topic->settings = properties_copy(&original->settings);
    return topic;
}

static struct topic_state *edit_topic(struct image *image, struct uuid id, struct err *err) {
    struct topic_state *topic = tree_edit(&image->topics, topic_compare_id, &id, topic_clone);
    if (!topic)
        fail(err, CORRUPT_MESSAGE, "there is no topic %s", uuid_format(id).text);
    return topic;
}

static bool replay_topic(struct image *image, const void *body, struct err *err) {
    const struct topic_record *record = body;
    if (!topic_name_check(record->name, err))
        return false;
    if (image_find_topic_by_id(image, record->topic_id) ||
        image_find_similar_name(image, record->name))
        return fail(err, CORRUPT_MESSAGE, "the name or id of topic '%s' is in use", record->name);
    size_t name_size = strlen(record->name) + 1;
    struct topic_name *name = memory_alloc(sizeof(*name) + name_size);
    shared_init(&name->shared, free);
    name->id = record->topic_id;
    memcpy(name->name, record->name, name_size);
    tree_put_take(&image->folded_names, topic_name_compare_folded, name->name, shared_ref(name));
    tree_put_take(&image->topic_names, topic_name_compare, name->name, name);
    tree_put_take(&image->topics, topic_compare_id, &record->topic_id,
                  topic_new(record->topic_id, record->name));
    return true;
}

static bool replay_partition(struct image *image, const void *body, struct err *err) {
    const struct partition_record *record = body;
    struct topic_state *topic = edit_topic(image, record->topic_id, err);
    if (!topic)
        return false;
    int32_t count = topic_partition_count(topic);
    if (record->partition_index < 0 || record->partition_index > count)
        return fail(err, CORRUPT_MESSAGE, "partition %d of '%s' is out of order",
                    record->partition_index, topic->name);
    struct partition_state *partition = partition_state_new(record, err);
    if (!partition)
        return err_prefix(err, "partition %d of '%s'", record->partition_index, topic->name);
    image->partition_count += record->partition_index == count;
    image_count_load(image, topic_find_partition(topic, partition->index), partition);
    tree_put_take(&topic->partitions, partition_compare_index, &partition->index, partition);
    return true;
}

static bool replay_remove_topic(struct image *image, const void *body, struct err *err) {
    (void)err;
    const struct remove_topic_record *record = body;
    const struct topic_state *topic = image_find_topic_by_id(image, record->topic_id);
    if (topic) {
        image->partition_count -= topic_partition_count(topic);
        TREE_EACH(&topic->partitions, struct partition_state, partition) {
            image_count_load(image, partition, NULL);
        }
        tree_remove(&image->topic_names, topic_name_compare, topic->name);
        tree_remove(&image->folded_names, topic_name_compare_folded, topic->name);
        tree_remove(&image->topics, topic_compare_id, &record->topic_id);
    }
    struct removed_topic *removed = NEW(struct removed_topic);
    shared_init(&removed->shared, free);
    removed->id = record->topic_id;
    removed->removed_at_ms = record->removed_at_ms;
    tree_put_take(&image->removed_topics, removed_topic_compare_id, &removed->id, removed);
    return true;
}

static void set_or_remove(struct properties *settings, const char *key, const char *value) {
    if (value)
        properties_set(settings, key, value);
    else
        properties_remove(settings, key);
}

static bool replay_topic_setting(struct image *image, const void *body, struct err *err) {
    const struct topic_setting_record *record = body;
    struct topic_state *topic = edit_topic(image, record->topic_id, err);
    if (topic)
        set_or_remove(&topic->settings, record->key, record->value);
    return topic != NULL;
}

static void broker_settings_destroy(void *value) {
    properties_free(&((struct broker_settings *)value)->settings);
    free(value);
}

static bool replay_broker_setting(struct image *image, const void *body, struct err *err) {
    (void)err;
    const struct broker_setting_record *record = body;
    const struct properties *old = image_find_broker_settings(image, record->broker_id);
    struct broker_settings *entry = NEW(struct broker_settings);
    shared_init(&entry->shared, broker_settings_destroy);
    entry->broker_id = record->broker_id;
    if (old)
        entry->settings = properties_copy(old);
    set_or_remove(&entry->settings, record->key, record->value);
    tree_put_take(&image->broker_settings, broker_settings_compare_id, &entry->broker_id, entry);
    return true;
}

static void group_overrides_destroy(void *value) {
    properties_free(&((struct group_overrides *)value)->settings);
    free(value);
}

static bool replay_group_setting(struct image *image, const void *body, struct err *err) {
    (void)err;
    const struct group_setting_record *record = body;
    const struct properties *old = image_find_group_settings(image, record->group_id);
    size_t id_size = strlen(record->group_id) + 1;
    struct group_overrides *entry = memory_zeroed(1, sizeof(*entry) + id_size);
    shared_init(&entry->shared, group_overrides_destroy);
    memcpy(entry->group_id, record->group_id, id_size);
    if (old)
        entry->settings = properties_copy(old);
    set_or_remove(&entry->settings, record->key, record->value);
    bool is_empty = entry->settings.entries.count == 0;
    tree_put_take(&image->group_overrides, group_overrides_compare_id, entry->group_id, entry);
    if (is_empty)
        tree_remove(&image->group_overrides, group_overrides_compare_id, record->group_id);
    return true;
}

static bool replay_producer_ids(struct image *image, const void *body, struct err *err) {
    (void)err;
    image->next_producer_id = ((const struct producer_ids_record *)body)->next_producer_id;
    return true;
}

static bool replay_level(struct image *image, const void *body, struct err *err) {
    int16_t level = ((const struct level_record *)body)->level;
    if (level < FIRST_LEVEL)
        return fail(err, CORRUPT_MESSAGE, "there is no level %d of " LEVEL_FEATURE, level);
    if (!image->cluster_id[0])
        return fail(err, CORRUPT_MESSAGE, "a level comes before the cluster id");
    if (level < ACCESS_LEVEL && acls_count(&image->acls) > 0)
        return fail(err, CORRUPT_MESSAGE, "the level falls to %d while there are ACLs", level);
    image->level = level;
    if (level < TRANSACTIONS_LEVEL)
        image->transaction_version_lag = 0;
    if (level < TRIAL_LEVEL)
        image->trial_began_at_ms = 0;
    return true;
}

static bool replay_transaction_version(struct image *image, const void *body, struct err *err) {
    int16_t level = ((const struct transaction_version_record *)body)->level;
    if (level < 0 || level > LATEST_TRANSACTION_VERSION || image->level < TRANSACTIONS_LEVEL)
        return fail(err, CORRUPT_MESSAGE,
                    "there is no level %d of " TRANSACTION_FEATURE " at level %d of " LEVEL_FEATURE,
                    level, image->level);
    image->transaction_version_lag = (int16_t)(LATEST_TRANSACTION_VERSION - level);
    return true;
}

static bool replay_restore(struct image *image, const void *body, struct err *err) {
    (void)err;
    const struct restore_record *record = body;
    image->restored_at_ms = record->restored_at_ms;
    image->backup_sequence = record->backup_sequence;
    return true;
}

static bool replay_trial(struct image *image, const void *body, struct err *err) {
    if (image->level < TRIAL_LEVEL)
        return fail(err, CORRUPT_MESSAGE, "a record of level %d is at level %d of " LEVEL_FEATURE,
                    TRIAL_LEVEL, image->level);
    image->trial_began_at_ms = ((const struct trial_record *)body)->began_at_ms;
    return true;
}

static const struct record_kind {
    const struct message_type *type;
    bool (*replay)(struct image *image, const void *body, struct err *err);
    int16_t level; /* The first that has it, if that is a later one than FIRST_LEVEL. */
} kinds[] = {
    [CLUSTER_RECORD_TYPE] = {&cluster_record_type, replay_cluster},
    [BROKER_RECORD_TYPE] = {&broker_record_type, replay_broker},
    [TOPIC_RECORD_TYPE] = {&topic_record_type, replay_topic},
    [PARTITION_RECORD_TYPE] = {&partition_record_type, replay_partition},
    [REMOVE_TOPIC_RECORD_TYPE] = {&remove_topic_record_type, replay_remove_topic},
    [TOPIC_SETTING_RECORD_TYPE] = {&topic_setting_record_type, replay_topic_setting},
    [BROKER_SETTING_RECORD_TYPE] = {&broker_setting_record_type, replay_broker_setting},
    [PRODUCER_IDS_RECORD_TYPE] = {&producer_ids_record_type, replay_producer_ids},
    [REMOVE_BROKER_RECORD_TYPE] = {&remove_broker_record_type, replay_remove_broker},
    [CONTROLLER_RECORD_TYPE] = {&controller_record_type, replay_controller},
    [LEVEL_RECORD_TYPE] = {&level_record_type, replay_level},
    [RESTORE_RECORD_TYPE] = {&restore_record_type, replay_restore},
    [TRIAL_RECORD_TYPE] = {&trial_record_type, replay_trial, TRIAL_LEVEL},
    [GROUP_SETTING_RECORD_TYPE] = {&group_setting_record_type, replay_group_setting},
    [TRANSACTION_VERSION_RECORD_TYPE] = {&transaction_version_record_type,
                                         replay_transaction_version, TRANSACTIONS_LEVEL},
    [ACL_RECORD_TYPE] = {&acl_record_type, replay_acl, ACCESS_LEVEL},
    [REMOVE_ACL_RECORD_TYPE] = {&remove_acl_record_type, replay_remove_acl, ACCESS_LEVEL},
    [QUOTA_RECORD_TYPE] = {&quota_record_type, replay_quota, ACCESS_LEVEL},
    [CREDENTIAL_RECORD_TYPE] = {&credential_record_type, replay_credential, ACCESS_LEVEL},
};

static bool replay_next(struct image *image, struct reader *reader, int16_t max_level,
                        struct err *err) {
    uint32_t key = read_uvarint(reader), version = read_uvarint(reader);
    if (reader->failed)
        return fail(err, CORRUPT_MESSAGE, "a record is cut short");
    if (key >= COUNT_OF(kinds) || !kinds[key].type || kinds[key].level > max_level ||
        version > (uint32_t)kinds[key].type->versions.max)
        return fail(err, UNSUPPORTED_VERSION,
                    "a record has type %u and version %u, which only a newer Klamm can read", key,
                    version);
    const struct record_kind *kind = &kinds[key];
    uint64_t scratch[64];
    struct arena arena;
    arena_init(&arena, scratch, sizeof(scratch));
    void *body = arena_alloc(&arena, kind->type->layout->size);
    bool ok = message_decode(kind->type, reader, (int)version, &arena, body, err) &&
              kind->replay(image, body, err);
    arena_free(&arena);
    return ok && (image->level <= max_level ||
                  fail(err, UNSUPPORTED_VERSION,
                       "the cluster is at level %d of " LEVEL_FEATURE ", but this release supports "
                       "at most %d; run a newer Klamm, or lower the level first",
                       image->level, max_level));
}

bool image_replay_within(struct image *image, struct bytes records, int16_t max_level,
                         struct err *err) {
    for (struct reader reader = reader_of(records); reader_left(&reader) > 0;)
        if (!replay_next(image, &reader, max_level, err))
            return false;
    return true;
}

bool image_replay(struct image *image, struct bytes records, struct err *err) {
    return image_replay_within(image, records, TRIAL_LEVEL, err);
}
