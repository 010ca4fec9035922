#include "group/consumer/offsets.h"

#include "group/streams/streams.h"

enum { FIRST_COMMIT_VERSION_WITH_EPOCHS = 9, FIRST_COMMIT_VERSION_WITH_TOPIC_IDS = 10 };

static enum kafka_code stale_code(const struct modern_member *member) {
    return member_is_classic(member) ? ILLEGAL_GENERATION : STALE_MEMBER_EPOCH;
}

static bool has_held_since(const struct modern_member *member, struct partition_key key,
                           int32_t epoch) {
    const struct set_item *item = set_find(member->progress.assigned, key);
    if (!item)
        item = set_find(member->progress.revoking, key);
    return item && item->epoch <= epoch;
}

static bool has_read_since(const struct modern_member *member, const struct topic_state *topic,
                           int32_t index, int32_t epoch) {
    const struct streams_group *streams = member->group->streams;
    if (!streams)
        return has_held_since(member, (struct partition_key){topic->id, index}, epoch);
    const struct topic_reader *reader = streams_readers(streams, topic->name);
    while (reader &&
           !has_held_since(member, task_key(ACTIVE_TASK, reader->subtopology, index), epoch))
        reader = reader->next;
    return reader != NULL;
}

/* A commit may cross a heartbeat that raises the epoch. That harms nothing for a partition which
 * the member has held all the while (KIP-1251). */
static bool has_held_all(const struct modern_member *member, const struct offset_commit_request *in,
                         int version) {
    const struct image *image = &member->group->group->set->now.image;
    for (int32_t t = 0; t < in->topic_count; t++) {
        const struct offset_commit_request_topic *wanted = &in->topics[t];
        const struct topic_state *topic = version >= FIRST_COMMIT_VERSION_WITH_TOPIC_IDS
                                              ? image_find_topic_by_id(image, wanted->topic_id)
                                              : image_find_topic(image, wanted->name);
        for (int32_t p = 0; topic && p < wanted->partition_count; p++) {
            if (!has_read_since(member, topic, wanted->partitions[p].partition_index,
                                in->generation_id_or_member_epoch))
                return false;
        }
    }
    return true;
}

enum kafka_code consumer_admit_commit(const struct modern_group *modern,
                                      const struct offset_commit_request *in, int version) {
    int32_t epoch = in->generation_id_or_member_epoch;
    if (epoch < 0 && modern_member_count(modern) == 0)
        return NO_ERROR;
    const struct modern_member *member = modern_find_member(modern, in->member_id);
    if (!member)
        return UNKNOWN_MEMBER_ID;
    if (!member_is_classic(member) && version < FIRST_COMMIT_VERSION_WITH_EPOCHS)
        return UNSUPPORTED_VERSION;
    bool is_current = epoch == member->progress.epoch ||
                      (epoch < member->progress.epoch && has_held_all(member, in, version));
    return is_current ? NO_ERROR : stale_code(member);
}

enum kafka_code consumer_admit_fetch(const struct modern_group *modern, const char *member_id,
                                     int32_t epoch) {
    if (!member_id && epoch < 0)
        return NO_ERROR;
    const struct modern_member *member = member_id ? modern_find_member(modern, member_id) : NULL;
    if (!member)
        return UNKNOWN_MEMBER_ID;
    return epoch == member->progress.epoch ? NO_ERROR : stale_code(member);
}
