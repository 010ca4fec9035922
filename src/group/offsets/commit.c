/* OffsetCommit and TxnOffsetCommit. */
#include "group/classic/members.h"
#include "group/consumer/offsets.h"
#include "group/java_string.h"
#include "group/records.h"

enum { FIRST_VERSION_WITH_GROUP_NOT_FOUND = 9, FIRST_VERSION_WITH_TOPIC_IDS = 10 };

static enum kafka_code admit(struct groups *groups, const struct offset_commit_request *in,
                             int version, struct decision *decision) {
    struct group *group = groups_find(groups, in->group_id);
    if (group && group_kind(group) == SHARE_GROUP)
        return GROUP_ID_NOT_FOUND;
    if (group && group_has_member_epochs(group))
        return consumer_admit_commit(group->modern, in, version);
    if (group)
        return classic_admit_commit(group, in->member_id, in->group_instance_id,
                                    in->generation_id_or_member_epoch, decision);
    if (in->generation_id_or_member_epoch < 0)
        return NO_ERROR; /* One who picks its own partitions. Replay will add the group. */
    return version >= FIRST_VERSION_WITH_GROUP_NOT_FOUND ? GROUP_ID_NOT_FOUND : ILLEGAL_GENERATION;
}

/* Kafka measures it in Java's characters, whatever the setting's name says. */
static bool metadata_fits(const char *metadata, const struct coordinator_settings *settings) {
    return (int64_t)java_string_length(metadata) <= settings->offset_metadata_max_length;
}

static void commit_topic(const struct groups *groups, const struct image *image,
                         const struct offset_commit_request *in, int version, int32_t index,
                         struct offset_commit_response_topic *out, enum kafka_code admission,
                         struct decision *decision) {
    const struct offset_commit_request_topic *wanted = &in->topics[index];
    bool by_id = version >= FIRST_VERSION_WITH_TOPIC_IDS;
    const struct topic_state *topic = by_id ? image_find_topic_by_id(image, wanted->topic_id)
                                            : image_find_topic(image, wanted->name);
    for (int32_t i = 0; i < wanted->partition_count; i++) {
        const struct offset_commit_request_partition *partition = &wanted->partitions[i];
        const char *metadata = partition->committed_metadata ? partition->committed_metadata : "";
        int16_t *code = &out->partitions[i].error_code;
        if (*code != NO_ERROR)
            continue;
        if (!topic && by_id)
            *code = UNKNOWN_TOPIC_ID;
        else if (!topic || !topic_find_partition(topic, partition->partition_index))
            *code = UNKNOWN_TOPIC_OR_PARTITION;
        else if (admission != NO_ERROR)
            *code = (int16_t)admission;
        else if (!metadata_fits(metadata, &groups->settings))
            *code = OFFSET_METADATA_TOO_LARGE;
        if (!topic || *code != NO_ERROR)
            continue;

        struct offset_commit_value value = {
            .offset = partition->committed_offset,
            .leader_epoch = partition->committed_leader_epoch,
            .metadata = metadata,
            .commit_timestamp = decision->wall_ms,
            .expire_timestamp = in->retention_time_ms == -1
                                    ? -1
                                    : add_saturating(decision->wall_ms, in->retention_time_ms),
            .topic_id = topic->id,
        };
        /* Once the commit is too large it will be dropped, so it need not grow further. */
        if (decision_fits_one_batch(decision))
            emit_offset_record(decision, in->group_id, topic->name, partition->partition_index,
                               &value);
    }
}

/* A commit takes effect whole or not at all. The code is the one that Kafka gives. */
static void refuse_oversized(const char *group_id, struct offset_commit_response *out,
                             struct decision *decision) {
    decision_drop_records(decision);
    for (int32_t t = 0; t < out->topic_count; t++)
        for (int32_t p = 0; p < out->topics[t].partition_count; p++)
            if (out->topics[t].partitions[p].error_code == NO_ERROR)
                out->topics[t].partitions[p].error_code = UNKNOWN_SERVER_ERROR;
    group_note(group_id, decision,
               "refused a commit larger than max.message.bytes of __consumer_offsets, %zu",
               decision->max_batch_bytes);
}

static void commit(const struct groups *groups, const struct image *image,
                   const struct offset_commit_request *in, int version, enum kafka_code admission,
                   struct offset_commit_response *out, struct decision *decision) {
    for (int32_t i = 0; i < in->topic_count; i++)
        commit_topic(groups, image, in, version, i, &out->topics[i], admission, decision);
    if (!decision_fits_one_batch(decision))
        refuse_oversized(in->group_id, out, decision);
}

void groups_commit_offsets(struct groups *groups, const struct image *image,
                           const struct offset_commit_request *in, int version,
                           struct offset_commit_response *out, struct decision *decision) {
    commit(groups, image, in, version, admit(groups, in, version, decision), out, decision);
}

/* A producer need not say for which member it commits (KIP-447). It is not that member, so it
 * renews no session, and its commit is good while the group waits for an assignment. */
static enum kafka_code admit_producer(struct groups *groups, const struct offset_commit_request *in,
                                      int version, struct decision *decision) {
    const struct group *group = groups_find(groups, in->group_id);
    int32_t generation = in->generation_id_or_member_epoch;
    if (!group || group_kind(group) == SHARE_GROUP || group_is_empty(group))
        return admit(groups, in, version, decision);
    if (generation < 0 && !in->member_id[0] && !in->group_instance_id)
        return NO_ERROR;
    struct member *member;
    return group_kind(group) == CLASSIC_GROUP
               ? member_identify_in_generation(&group->classic, in->member_id,
                                               in->group_instance_id, generation, &member)
               : admit(groups, in, version, decision);
}

void groups_commit_in_transaction(struct groups *groups, const struct image *image,
                                  const struct offset_commit_request *in, int version,
                                  struct offset_commit_response *out, struct decision *decision) {
    commit(groups, image, in, version, admit_producer(groups, in, version, decision), out,
           decision);
}
