#include "schema/delete_records.h"

#include "api/handlers.h"
#include "api/topic_lookup.h"
#include "os/pool.h"
#include "server/commit_wait.h"

struct deletion {
    struct commit_wait wait;
    struct request *req;
    int64_t offset;
    bool is_waiting;
    struct delete_records_response_partition *out;
    struct deletion *next;
};

struct deletions {
    struct job job;
    struct request *req;
    int32_t timeout_ms;
    struct deletion *first;
};

static void delete_all(struct job *job) {
    const struct deletions *all = CONTAINER_OF(job, struct deletions, job);
    for (struct deletion *deletion = all->first; deletion; deletion = deletion->next) {
        struct err err;
        if (!partition_delete_records(deletion->wait.partition, deletion->offset,
                                      &deletion->wait.write.end_offset, &err))
            deletion->out->error_code = (int16_t)err.code;
    }
}

static void followers_have_deleted(struct commit_wait *wait, const struct err *failure) {
    struct deletion *deletion = CONTAINER_OF(wait, struct deletion, wait);
    deletion->is_waiting = false;
    if (failure)
        deletion->out->error_code = (int16_t)failure->code;
    else
        deletion->out->low_watermark = wait->write.end_offset;
    request_finish_part(deletion->req);
}

static void await_followers(struct job *job) {
    const struct deletions *all = CONTAINER_OF(job, struct deletions, job);
    for (struct deletion *deletion = all->first; deletion; deletion = deletion->next) {
        if (deletion->out->error_code != NO_ERROR)
            continue;
        deletion->wait.is_deletion = deletion->is_waiting = true;
        deletion->wait.done = followers_have_deleted;
        request_add_part(all->req);
        commit_wait_start(&deletion->wait, all->req->shard->loop, all->timeout_ms);
    }
    request_finish_part(all->req);
}

static void hurry(void *context, bool may_hear) {
    struct deletions *all = context;
    if (may_hear)
        return;
    all->timeout_ms = 0;
    for (struct deletion *deletion = all->first; deletion; deletion = deletion->next)
        if (deletion->is_waiting)
            commit_wait_expire(&deletion->wait);
}

static struct partition *find_deletable(struct request *req, const char *name, int32_t index,
                                        struct err *err) {
    const struct hosted_topic *topic =
        request_find_topic(req, ACL_DELETE, name, (struct uuid){{0}}, err);
    struct partition *partition = topic ? hosted_topic_partition(topic, index, err) : NULL;
    if (partition && topic->is_internal)
        fail(err, INVALID_TOPIC_EXCEPTION, "the records of an internal topic cannot be deleted");
    else if (partition && topic->config.cleanup_policy == CLEANUP_COMPACT)
        fail(err, POLICY_VIOLATION, "the topic's cleanup.policy does not allow deletion");
    else
        return partition;
    return NULL;
}

void handle_delete_records(struct request *req, const struct delete_records_request *in) {
    struct delete_records_response *out = delete_records_response_new(req->arena);
    out->topics = delete_records_response_topic_new(req->arena, in->topic_count);
    out->topic_count = in->topic_count;
    struct deletions *all = ARENA_NEW(req->arena, struct deletions);
    *all = (struct deletions){.req = req, .timeout_ms = in->timeout_ms};
    struct deletion **last = &all->first;
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct delete_records_request_topic *topic = &in->topics[i];
        out->topics[i] = (struct delete_records_response_topic){
            topic->name, delete_records_response_partition_new(req->arena, topic->partition_count),
            topic->partition_count};
        for (int32_t j = 0; j < topic->partition_count; j++) {
            struct delete_records_response_partition *result = &out->topics[i].partitions[j];
            result->partition_index = topic->partitions[j].partition_index;
            result->low_watermark = -1;
            struct err err;
            struct partition *partition =
                find_deletable(req, topic->name, result->partition_index, &err);
            if (!partition) {
                result->error_code = (int16_t)err.code;
                continue;
            }
            *last = ARENA_NEW(req->arena, struct deletion);
            **last = (struct deletion){.wait.partition = partition,
                                       .req = req,
                                       .offset = topic->partitions[j].offset,
                                       .out = result};
            last = &(*last)->next;
        }
    }
    if (all->first) {
        request_hold_view(req);
        request_add_part(req);
        req->hurry = hurry;
        req->hurry_context = all;
        pool_submit(req->shard->broker->read_pool, &all->job, delete_all, req->shard->loop,
                    await_followers);
    }
    request_reply_when_done(req, out);
}
