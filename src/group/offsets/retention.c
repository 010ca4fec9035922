#include "group/offsets/retention.h"

#include "base/text.h"
#include "group/records.h"

static void drop_offset(const struct group *group, const struct topic_offsets *offsets,
                        const struct committed_offset *offset, struct decision *decision) {
    emit_offset_record(decision, group->id, offsets->topic->name, offset->partition, NULL);
}

/* One tombstone drops both the committed and the pending offsets of a partition. */
static void drop_pending(const struct pending_partition *pending, struct decision *decision) {
    emit_offset_record(decision, pending->group->id, pending->topic, pending->partition, NULL);
}

void retention_drop_all_offsets(const struct group *group, struct decision *decision) {
    TABLE_EACH(&group->pending.partitions, struct pending_partition, pending, entry)
        drop_pending(pending, decision);
    TABLE_EACH(&group->offsets.topics, struct topic_offsets, offsets, entry) {
        TABLE_EACH(&offsets->partitions, struct committed_offset, offset, entry)
            drop_offset(group, offsets, offset, decision);
    }
}

static bool is_subscribed(const struct group *group, const char *topic) {
    return group->modern ? modern_is_subscribed(group->modern, topic)
                         : classic_is_subscribed(&group->classic, topic);
}

/* Share groups have no offsets here, and stay until they are deleted. */
static bool lets_offsets_expire(const struct group *group) {
    if (group_kind(group) == CLASSIC_GROUP)
        return classic_lets_offsets_expire(&group->classic);
    return group_has_member_epochs(group) &&
           group->modern->subscriptions.unmatched_pattern_count == 0;
}

static int64_t retention_start_ms(const struct group *group, int64_t commit_timestamp_ms) {
    if (!group->modern)
        return classic_retention_start_ms(&group->classic, commit_timestamp_ms);
    return MAX(commit_timestamp_ms, group_is_empty(group) ? group->modern->assigned_at_ms : 0);
}

static bool has_expired(const struct group *group, const struct committed_offset *offset,
                        int64_t wall_ms) {
    if (offset->expire_timestamp_ms != -1)
        return wall_ms >= offset->expire_timestamp_ms;
    int64_t since_ms = retention_start_ms(group, offset->commit_timestamp_ms);
    return wall_ms >= add_saturating(since_ms, group->set->settings.offsets_retention_ms);
}

static void expire_group(const struct group *group, struct decision *decision) {
    if (!lets_offsets_expire(group))
        return;
    size_t expired = 0, kept = 0;
    TABLE_EACH(&group->offsets.topics, struct topic_offsets, offsets, entry) {
        bool is_in_use = is_subscribed(group, offsets->topic->name);
        TABLE_EACH(&offsets->partitions, struct committed_offset, offset, entry) {
            if (is_in_use || !has_expired(group, offset, decision->wall_ms) ||
                pending_has(&group->pending, offsets->topic->name, offset->partition)) {
                kept++;
                continue;
            }
            drop_offset(group, offsets, offset, decision);
            expired++;
        }
    }
    if (expired > 0)
        group_note(group->id, decision, "expired offsets: %zu", expired);
    if (kept == 0 && group_is_empty(group) && pending_is_empty(&group->pending)) {
        emit_group_removal(group, decision);
        group_note(group->id, decision, "removed: it has no members and no offsets");
    }
}

static void check_retention(struct deadline *deadline, struct decision *decision) {
    struct groups *groups = CONTAINER_OF(deadline, struct groups, retention_check);
    TABLE_EACH(&groups->by_id, struct group, group, entry)
        expire_group(group, decision);
    retention_schedule(groups, decision);
}

void retention_schedule(struct groups *groups, const struct decision *decision) {
    int64_t interval_ms = groups->settings.offsets_retention_check_interval_ms;
    deadline_set(&groups->deadlines, &groups->retention_check,
                 add_saturating(decision->now_ms, interval_ms), check_retention);
}

/* `live` is the topic that now has the name, if any. */
static void drop_earlier_topic(const struct indexed_topic *topic, const struct topic_state *live,
                               struct decision *decision) {
    LIST_EACH(&topic->holders, struct topic_offsets, offsets, holder) {
        const struct group *group = CONTAINER_OF(offsets->store, struct group, offsets);
        size_t dropped = 0;
        TABLE_EACH(&offsets->partitions, struct committed_offset, offset, entry) {
            if (live && committed_offset_is_for(offset, live->id))
                continue;
            drop_offset(group, offsets, offset, decision);
            dropped++;
        }
        if (dropped > 0)
            group_note(group->id, decision, "dropped offsets of deleted topic %s: %zu", topic->name,
                       dropped);
    }
}

void retention_drop_deleted_topics(const struct groups *groups, const struct image *image,
                                   struct decision *decision) {
    TABLE_EACH(&groups->offset_index.topics, struct indexed_topic, topic, entry)
        drop_earlier_topic(topic, image_find_topic(image, topic->name), decision);
    LIST_EACH(&groups->pending_index.partitions, struct pending_partition, pending, link) {
        const struct topic_state *live = image_find_topic(image, pending->topic);
        if (!live || !pending_partition_is_for(pending, live->id))
            drop_pending(pending, decision);
    }
}

void groups_topic_deleted(const struct groups *groups, const char *name,
                          struct decision *decision) {
    const struct indexed_topic *topic =
        TABLE_FIND_TEXT(&groups->offset_index.topics, name, struct indexed_topic, entry);
    if (topic) /* Even if the name is in use again, nobody could commit to the new topic yet. */
        drop_earlier_topic(topic, NULL, decision);
    LIST_EACH(&groups->pending_index.partitions, struct pending_partition, pending, link) {
        if (text_equal(pending->topic, name))
            drop_pending(pending, decision);
    }
}

enum kafka_code groups_delete_offsets(const struct groups *groups, const char *group_id,
                                      struct offset_delete_response *out,
                                      struct decision *decision) {
    const struct group *group = groups_find(groups, group_id);
    if (!group || group_kind(group) == SHARE_GROUP)
        return GROUP_ID_NOT_FOUND;
    if (!classic_is_empty(&group->classic) && !classic_is_of_consumers(&group->classic))
        return NON_EMPTY_GROUP;
    for (int32_t t = 0; t < out->topic_count; t++) {
        struct offset_delete_response_topic *topic = &out->topics[t];
        const struct topic_offsets *offsets = offset_store_find_topic(&group->offsets, topic->name);
        bool is_in_use = is_subscribed(group, topic->name);
        for (int32_t p = 0; p < topic->partition_count; p++) {
            struct offset_delete_response_partition *partition = &topic->partitions[p];
            if (partition->error_code == NO_ERROR && is_in_use)
                partition->error_code = GROUP_SUBSCRIBED_TO_TOPIC;
            if (partition->error_code == NO_ERROR &&
                (topic_offsets_find(offsets, partition->partition_index) ||
                 pending_has(&group->pending, topic->name, partition->partition_index)))
                emit_offset_record(decision, group_id, topic->name, partition->partition_index,
                                   NULL);
        }
    }
    return NO_ERROR;
}
