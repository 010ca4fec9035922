#include "api/handlers.h"
#include "group/modern/patterns.h"
#include "server/group_service.h"

static void set_error(struct consumer_group_heartbeat_response *out, enum kafka_code code,
                      const char *message) {
    *out = consumer_group_heartbeat_response_defaults;
    out->error_code = (int16_t)code;
    out->error_message = message;
}

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    struct consumer_heartbeat beat = *(const struct consumer_heartbeat *)inquiry->in;
    beat.arena = &step->call->arena;
    struct err err;
    if (!groups_consumer_heartbeat(step->groups, &beat, step->decision, &err))
        set_error(beat.out, err.code, arena_text(beat.arena, err.message));
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    set_error(inquiry->out, code, NULL);
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse};

static bool check_is_enabled(const struct broker_config *config, struct err *err) {
    return (config->group_coordinator_rebalance_protocols & CONSUMER_PROTOCOL) ||
           fail(err, UNSUPPORTED_VERSION,
                "the broker's group.coordinator.rebalance.protocols lacks consumer; use "
                "group.protocol=classic");
}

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
    const struct consumer_heartbeat *beat = &heartbeat->beat;
    if (heartbeat->err.code == NO_ERROR) {
        inquire(heartbeat->req, &kind, beat->in->group_id, beat, beat->out);
        return;
    }
    set_error(beat->out, heartbeat->err.code, heartbeat->err.message);
    request_reply(heartbeat->req, beat->out);
}

void handle_consumer_group_heartbeat(struct request *req,
                                     const struct consumer_group_heartbeat_request *in) {
    struct consumer_group_heartbeat_response *out =
        consumer_group_heartbeat_response_new(req->arena);
    struct err err;
    if (!check_is_enabled(request_view(req)->config, &err) ||
        !request_authorize(req, ACL_READ, GROUP_RESOURCE(in->group_id), &err) ||
        !request_authorize_topics(req, in->subscribed_topic_names, in->subscribed_topic_name_count,
                                  &err)) {
        set_error(out, err.code, err.message);
        request_reply(req, out);
        return;
    }
    struct consumer_heartbeat beat = {in, out, .version = req->version, .client_id = req->client_id,
                                      .client_host = request_client_host(req)};
    if (!in->subscribed_topic_regex || !in->subscribed_topic_regex[0] || in->member_epoch < 0) {
        inquire(req, &kind, in->group_id, arena_copy(req->arena, &beat, sizeof(beat)), out);
        return;
    }
    struct heartbeat *heartbeat = ARENA_NEW(req->arena, struct heartbeat);
    *heartbeat = (struct heartbeat){beat, req};
    pool_submit(group_service_pool(req->shard->broker->groups), &heartbeat->job, check_pattern,
                req->shard->loop, pattern_checked);
}
