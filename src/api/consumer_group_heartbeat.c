#include "api/group_answers.h"
#include "api/handlers.h"
#include "group/modern/patterns.h"

static bool decide(void *context, const struct group_step *step, struct err *err) {
    struct consumer_heartbeat *beat = context;
    beat->arena = &step->call->arena;
    return groups_consumer_heartbeat(step->groups, beat, step->decision, err);
}

/* A join that has no id of its own would make a second member. */
static bool lacks_news(const void *context) {
    const struct consumer_heartbeat *beat = context;
    const struct consumer_group_heartbeat_response *out = beat->out;
    if (beat->in->member_epoch != JOIN_EPOCH)
        return out->member_epoch == beat->in->member_epoch && !out->assignment;
    return beat->in->member_id[0] && out->assignment->topic_partition_count == 0;
}

static const struct heartbeat_kind kind = {ANSWER_SHAPE(consumer_group_heartbeat_response), decide,
                                           .lacks_news = lacks_news};

struct heartbeat {
    struct consumer_heartbeat beat;
    struct request *req;
    struct job job;
    struct err err; /* Its code stays NO_ERROR for a sound pattern. */
};

static void check_pattern(struct job *job) {
    struct heartbeat *heartbeat = CONTAINER_OF(job, struct heartbeat, job);
    if (pattern_check(heartbeat->beat.in->subscribed_topic_regex, &heartbeat->err))
        heartbeat->err.code = NO_ERROR;
}

static void pattern_checked(struct job *job) {
    struct heartbeat *heartbeat = CONTAINER_OF(job, struct heartbeat, job);
    struct consumer_heartbeat *beat = &heartbeat->beat;
    if (heartbeat->err.code == NO_ERROR)
        heartbeat_send(heartbeat->req, &kind, beat->in->group_id, beat, beat->out);
    else
        heartbeat_refuse(heartbeat->req, &kind, beat->out, &heartbeat->err);
}

void handle_consumer_group_heartbeat(struct request *req,
                                     const struct consumer_group_heartbeat_request *in) {
    struct consumer_group_heartbeat_response *out =
        consumer_group_heartbeat_response_new(req->arena);
    struct err err;
    if (!check_protocol_is_enabled(req, CONSUMER_PROTOCOL, "consumer", &err) ||
        !request_authorize(req, ACL_READ, GROUP_RESOURCE(in->group_id), &err) ||
        !request_authorize_topics(req, in->subscribed_topic_names, in->subscribed_topic_name_count,
                                  &err)) {
        heartbeat_refuse(req, &kind, out, &err);
        return;
    }
    struct consumer_heartbeat beat = {in, out, .version = req->version, .client_id = req->client_id,
                                      .client_host = request_client_host(req)};
    if (!in->subscribed_topic_regex || !in->subscribed_topic_regex[0] || in->member_epoch < 0) {
        heartbeat_send(req, &kind, in->group_id, arena_copy(req->arena, &beat, sizeof(beat)), out);
        return;
    }
    struct heartbeat *heartbeat = ARENA_NEW(req->arena, struct heartbeat);
    *heartbeat = (struct heartbeat){beat, req};
    pool_submit(group_service_pool(req->shard->broker->groups), &heartbeat->job, check_pattern,
                req->shard->loop, pattern_checked);
}
