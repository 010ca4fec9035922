#include "base/text.h"
#include "group/errand.h"
#include "group/group.h"
#include "group/java_string.h"
#include "group/modern/fingerprint.h"
#include "group/modern/membership.h"
#include "group/modern/records.h"
#include "group/offsets/retention.h"
#include "group/records.h"

int32_t group_partition_for(const char *group_id, int32_t partition_count) {
    ASSERT(partition_count > 0);
    int32_t hash = java_string_hash(group_id);
    return (hash == INT32_MIN ? 0 : abs(hash)) % partition_count;
}

struct groups *groups_new(const struct broker_config *config) {
    struct groups *groups = NEW(struct groups);
    groups->settings = (struct coordinator_settings){
        .min_session_timeout_ms = config->group_min_session_timeout_ms,
        .max_session_timeout_ms = config->group_max_session_timeout_ms,
        .initial_rebalance_delay_ms = config->group_initial_rebalance_delay_ms,
        .max_size = config->group_max_size,
        .offset_metadata_max_length = config->offset_metadata_max_bytes,
        .offsets_retention_ms = config->offsets_retention_minutes * MINUTE_MS,
        .offsets_retention_check_interval_ms = config->offsets_retention_check_interval_ms,
    };
    return groups;
}

void groups_free(struct groups *groups) {
    if (!groups)
        return;
    TABLE_EACH(&groups->by_id, struct group, group, entry)
        groups_remove(group);
    heap_free(&groups->deadlines);
    errand_free(groups->errand);
    image_free(&groups->now.image);
    shared_unref(groups->now.config);
    free(groups);
}

void groups_observe(struct groups *groups, const struct image *image,
                    const struct broker_config *config) {
    struct surroundings *now = &groups->now;
    now->image_version++;
    now->names_version += !tree_is_same(&now->image.topic_names, &image->topic_names);
    if (!tree_is_same(&now->image.brokers, &image->brokers)) {
        uint64_t fingerprint = fingerprint_brokers(image);
        now->racks_version += fingerprint != now->racks_fingerprint;
        now->racks_fingerprint = fingerprint;
    }
    image_free(&now->image);
    now->image = image_copy(image);
    const struct broker_config *old = now->config;
    now->config = shared_ref(config);
    shared_unref(old);
}

void groups_activate(struct groups *groups, const struct image *image, struct decision *decision) {
    TABLE_EACH(&groups->by_id, struct group, group, entry) {
        if (group->recorded.data && group->modern) { /* See consumer/migration.h. */
            emit_modern_removal(group->modern, decision);
            groups_settle(groups, decision);
        }
        if (group->recorded.data)
            classic_restore(group, decision);
        if (group->modern)
            modern_activate(group->modern, decision);
    }
    retention_drop_deleted_topics(groups, image, decision);
    retention_schedule(groups, decision);
}

struct heap *groups_deadlines(struct groups *groups) { return &groups->deadlines; }

struct group *groups_find(const struct groups *groups, const char *group_id) {
    return TABLE_FIND_TEXT(&groups->by_id, group_id, struct group, entry);
}

struct group *groups_add(struct groups *groups, const char *group_id) {
    struct group *group = NEW(struct group);
    group->set = groups;
    group->id = text_copy(group_id);
    classic_init(group);
    table_add(&groups->by_id, &group->entry, group->id, strlen(group->id));
    return group;
}

void groups_remove(struct group *group) {
    table_remove(&group->set->by_id, &group->entry);
    classic_free(group);
    modern_free(group->modern);
    pending_free(group);
    offset_store_free(&group->offsets, &group->set->offset_index);
    bytes_free(group->recorded);
    free(group->id);
    free(group);
}

void groups_remove_if_bare(struct group *group) {
    if (!group->recorded.data && !group->modern && offset_store_is_empty(&group->offsets) &&
        pending_is_empty(&group->pending))
        groups_remove(group);
}

const char *group_kind_name(enum group_kind kind) {
    static const char *const names[] = {"classic", "consumer", "share", "streams"};
    return names[kind];
}

bool group_is_empty(const struct group *group) {
    return group->modern ? modern_member_count(group->modern) == 0
                         : classic_is_empty(&group->classic);
}

void emit_group_removal(const struct group *group, struct decision *decision) {
    if (group->modern)
        emit_modern_removal(group->modern, decision);
    else
        emit_group_record(decision, group->id, NULL);
}

void group_note(const char *group_id, struct decision *decision, const char *format, ...) {
    buffer_printf(&decision->notes, "group %s: ", group_id);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&decision->notes, format, arguments);
    va_end(arguments);
    buffer_append(&decision->notes, "", 1);
}
