/* To the transaction, the group's partition of __consumer_offsets is one more that it writes to. */
#include "schema/txn_offset_commit.h"

#include "api/committing.h"
#include "api/handlers.h"
#include "api/txn_turn.h"
#include "server/txn/enlisting.h"

enum {
    FIRST_VERSION_WITH_LOADING = 2,
    FIRST_VERSION_WITH_ABORTABLE = 4,
    FIRST_VERSION_OF_PROTOCOL_2 = 5,
    FIRST_VERSION_WITH_TOPIC_IDS = 6,
    /* The versions of OffsetCommit whose rules apply. */
    AS_VERSION_WITH_NAMES = 9,
    AS_VERSION_WITH_IDS = 10,
};

struct commit {
    struct request *req;
    struct offset_commit_request in;
    struct offset_commit_response *out;
    struct operation_transaction transaction;
    struct txn_partition partition;
    struct enlisting enlisting;
};

static struct offset_commit_request plain_request(const struct txn_offset_commit_request *in,
                                                  struct arena *arena) {
    struct offset_commit_request plain = offset_commit_request_defaults;
    plain.group_id = in->group_id;
    plain.generation_id_or_member_epoch = in->generation_id_or_member_epoch;
    plain.member_id = in->member_id;
    plain.group_instance_id = in->group_instance_id;
    plain.topic_count = in->topic_count;
    plain.topics = offset_commit_request_topic_new(arena, in->topic_count);
    for (int32_t t = 0; t < in->topic_count; t++) {
        const struct txn_offset_commit_request_topic *topic = &in->topics[t];
        plain.topics[t] = (struct offset_commit_request_topic){
            topic->name, topic->topic_id,
            offset_commit_request_partition_new(arena, topic->partition_count),
            topic->partition_count};
        for (int32_t p = 0; p < topic->partition_count; p++) {
            const struct txn_offset_commit_request_partition *from = &topic->partitions[p];
            plain.topics[t].partitions[p] = (struct offset_commit_request_partition){
                from->partition_index, from->committed_offset, from->committed_leader_epoch,
                from->committed_metadata};
        }
    }
    return plain;
}

static int16_t code_for_version(int16_t code, int version) {
    if (code == COORDINATOR_LOAD_IN_PROGRESS && version < FIRST_VERSION_WITH_LOADING)
        return COORDINATOR_NOT_AVAILABLE;
    if ((code == GROUP_ID_NOT_FOUND || code == STALE_MEMBER_EPOCH) &&
        version < FIRST_VERSION_WITH_TOPIC_IDS)
        return ILLEGAL_GENERATION;
    return code;
}

static const void *response_for(struct request *req, const struct offset_commit_response *plain) {
    struct txn_offset_commit_response *out = txn_offset_commit_response_new(req->arena);
    out->topic_count = plain->topic_count;
    out->topics = txn_offset_commit_response_topic_new(req->arena, plain->topic_count);
    for (int32_t t = 0; t < plain->topic_count; t++) {
        const struct offset_commit_response_topic *topic = &plain->topics[t];
        out->topics[t] = (struct txn_offset_commit_response_topic){
            topic->name, topic->topic_id,
            txn_offset_commit_response_partition_new(req->arena, topic->partition_count),
            topic->partition_count};
        for (int32_t p = 0; p < topic->partition_count; p++)
            out->topics[t].partitions[p] = (struct txn_offset_commit_response_partition){
                topic->partitions[p].partition_index,
                code_for_version(topic->partitions[p].error_code, req->version)};
    }
    return out;
}

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    bool has_ids = inquiry->req->version >= FIRST_VERSION_WITH_TOPIC_IDS;
    groups_commit_in_transaction(step->groups, step->image, inquiry->in,
                                 has_ids ? AS_VERSION_WITH_IDS : AS_VERSION_WITH_NAMES,
                                 inquiry->out, step->decision);
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    commit_response_refuse(inquiry->out, code);
}

static const void *finish(const struct inquiry *inquiry) {
    return response_for(inquiry->req, inquiry->out);
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse, .finish = finish};

static void go_on(struct commit *commit, enum kafka_code code) {
    if (code != NO_ERROR) {
        commit_response_refuse(commit->out, code);
        request_reply(commit->req, response_for(commit->req, commit->out));
        return;
    }
    struct inquiry *inquiry = inquiry_new(commit->req, &kind, &commit->in, commit->out);
    inquiry->transaction = &commit->transaction;
    inquiry_add_group(inquiry, commit->in.group_id, 0);
    inquiry_send(inquiry);
}

static void enlisted(struct enlisting *enlisting) {
    struct commit *commit = CONTAINER_OF(enlisting, struct commit, enlisting);
    go_on(commit, enlisting_code_for_writer(enlisting->what.codes[0],
                                            commit->req->version >= FIRST_VERSION_WITH_ABORTABLE));
}

static enum kafka_code begin_guard(struct commit *commit, struct txn_producer producer,
                                   bool *is_open) {
    const struct view *view = request_view(commit->req);
    struct coordinator_place place;
    if (!coordinator_locate(&view->image, OFFSETS_TOPIC, commit->in.group_id, &place))
        return NOT_COORDINATOR;
    commit->partition = (struct txn_partition){OFFSETS_TOPIC, place.partition_index};
    commit->transaction.producer_id = producer.id;
    struct err err;
    struct partition *partition =
        hosted_topic_partition(view_find_topic(view, OFFSETS_TOPIC), place.partition_index, &err);
    struct batch batch = {
        .producer_id = producer.id, .producer_epoch = producer.epoch, .base_sequence = NO_SEQUENCE};
    if (partition &&
        partition_check_transaction(partition, &batch, is_open, &commit->transaction.guard, &err))
        return NO_ERROR;
    return err.code == INVALID_PRODUCER_EPOCH ? err.code : NOT_COORDINATOR;
}

void handle_txn_offset_commit(struct request *req, const struct txn_offset_commit_request *in) {
    struct txn_producer producer = {in->producer_id, in->producer_epoch};
    struct commit *commit = ARENA_NEW(req->arena, struct commit);
    commit->req = req;
    commit->in = plain_request(in, req->arena);
    bool has_work, is_open = false;
    commit->out =
        commit_response_for(req, &commit->in, req->version >= FIRST_VERSION_WITH_TOPIC_IDS,
                            request_check_writer(req, in->transactional_id, producer), &has_work);
    if (!has_work) {
        request_reply(req, response_for(req, commit->out));
        return;
    }
    int16_t protocol =
        req->version >= FIRST_VERSION_OF_PROTOCOL_2 ? TXN_PROTOCOL_2 : TXN_PROTOCOL_OLD;
    commit->transaction.guard.is_version_2 = protocol == TXN_PROTOCOL_2;
    enum kafka_code code = begin_guard(commit, producer, &is_open);
    if (code != NO_ERROR || is_open || !enlisting_is_needed(request_view(req)->config, protocol)) {
        go_on(commit, code);
        return;
    }
    commit->enlisting = (struct enlisting){
        .what = {in->transactional_id, producer, protocol, protocol < TXN_PROTOCOL_2,
                 &commit->partition, 1},
        .arena = req->arena,
        .done = enlisted,
    };
    enlisting_start(req->shard, &commit->enlisting);
}
