/* OffsetFetch. A group or an offset that does not exist is no error: it reads as offset -1. */
#include "group/consumer/offsets.h"

enum kafka_code groups_admit_fetch(const struct groups *groups,
                                   const struct offset_fetch_request_group *in) {
    const struct group *group = groups_find(groups, in->group_id);
    return group && group_has_member_epochs(group)
               ? consumer_admit_fetch(group->modern, in->member_id, in->member_epoch)
               : NO_ERROR;
}

static void describe_offset(const struct committed_offset *offset,
                            struct offset_fetch_response_group_partition *out,
                            struct arena *arena) {
    out->committed_offset = offset ? offset->offset : -1;
    out->committed_leader_epoch = offset ? offset->leader_epoch : -1;
    out->metadata = offset && offset->metadata ? arena_text(arena, offset->metadata) : "";
}

static void fetch_topic(const struct group *group, const struct image *image,
                        struct offset_fetch_response_group_topic *out, struct arena *arena) {
    const struct topic_state *topic = image_find_topic(image, out->name);
    const struct topic_offsets *offsets =
        group && topic ? offset_store_find_topic(&group->offsets, out->name) : NULL;
    /* The topic that was asked for by id may have been replaced since its name was looked up. */
    if (topic && !uuid_is_zero(out->topic_id) && !uuid_equal(out->topic_id, topic->id))
        offsets = NULL;
    for (int32_t i = 0; i < out->partition_count && arena->size_bytes <= GROUPS_MAX_ANSWER_BYTES;
         i++) {
        struct offset_fetch_response_group_partition *partition = &out->partitions[i];
        bool is_wanted = partition->error_code == NO_ERROR;
        describe_offset(is_wanted ? topic_offsets_find(offsets, partition->partition_index) : NULL,
                        partition, arena);
    }
}

void groups_fetch_offsets(const struct groups *groups, const struct image *image,
                          struct offset_fetch_response_group *out, struct arena *arena) {
    const struct group *group = groups_find(groups, out->group_id);
    for (int32_t i = 0; i < out->topic_count; i++)
        fetch_topic(group, image, &out->topics[i], arena);
}

void groups_fetch_all_offsets(const struct groups *groups, const struct image *image,
                              struct offset_fetch_response_group *out, struct arena *arena) {
    const struct group *group = groups_find(groups, out->group_id);
    out->topic_count = 0;
    if (!group)
        return;
    int32_t topic_count = (int32_t)table_count(&group->offsets.topics);
    out->topics = offset_fetch_response_group_topic_new(arena, topic_count);
    TABLE_EACH(&group->offsets.topics, struct topic_offsets, offsets, entry) {
        const struct topic_state *topic = image_find_topic(image, offsets->topic->name);
        if (!topic)
            continue;
        struct offset_fetch_response_group_topic *result = &out->topics[out->topic_count++];
        result->name = arena_text(arena, topic->name);
        result->topic_id = topic->id;
        result->partitions = offset_fetch_response_group_partition_new(
            arena, (int32_t)table_count(&offsets->partitions));
        TABLE_EACH(&offsets->partitions, struct committed_offset, offset, entry) {
            result->partitions[result->partition_count].partition_index = offset->partition;
            describe_offset(offset, &result->partitions[result->partition_count++], arena);
        }
    }
}

void groups_hide_unstable_offsets(const struct groups *groups,
                                  struct offset_fetch_response_group *out) {
    const struct group *group = groups_find(groups, out->group_id);
    for (int32_t t = 0; group && !pending_is_empty(&group->pending) && t < out->topic_count; t++) {
        const struct offset_fetch_response_group_topic *topic = &out->topics[t];
        for (int32_t p = 0; p < topic->partition_count; p++) {
            struct offset_fetch_response_group_partition *partition = &topic->partitions[p];
            if (partition->error_code != NO_ERROR ||
                !pending_has(&group->pending, topic->name, partition->partition_index))
                continue;
            describe_offset(NULL, partition, NULL);
            partition->error_code = UNSTABLE_OFFSET_COMMIT;
        }
    }
}
