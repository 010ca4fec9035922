/* A heartbeat that finds internal topics missing has them created, in its sender's name, and tells
 * the sender why that failed. The next finds them there. */
#include "api/auto_create.h"
#include "api/group_answers.h"
#include "api/handlers.h"
#include "group/streams/layout.h"

static bool decide(void *context, const struct group_step *step, struct err *err) {
    struct streams_heartbeat *beat = context;
    beat->arena = &step->call->arena;
    return groups_streams_heartbeat(step->groups, beat, step->decision, err);
}

static void topics_created(struct request *req, void *response, void *context) {
    enum { MAX_SHOWN = 3 };
    const struct create_topics_response *created = response;
    const struct streams_heartbeat *beat = context;
    const char **detail = beat->missing.detail;
    int32_t failure_count = 0;
    for (int32_t i = 0; i < created->topic_count; i++) {
        const struct create_topics_response_topic *topic = &created->topics[i];
        if (topic->error_code == NO_ERROR || topic->error_code == TOPIC_ALREADY_EXISTS ||
            ++failure_count > MAX_SHOWN)
            continue;
        *detail = arena_printf(req->arena, "%s%s%s (%s)", *detail,
                               failure_count == 1 ? "; Creation failed: " : ", ", topic->name,
                               topic->error_message ? topic->error_message
                                                    : kafka_code_name(topic->error_code));
    }
    if (failure_count > MAX_SHOWN)
        *detail = arena_printf(req->arena, "%s and %d more", *detail, failure_count - MAX_SHOWN);
    request_reply(req, beat->out);
}

static void create_missing_topics(struct request *req, void *context) {
    const struct streams_heartbeat *beat = context;
    if (beat->missing.count > 0)
        auto_create_as_given(req, beat->missing.topics, beat->missing.count, topics_created,
                             context);
    else
        request_reply(req, beat->out);
}

static const struct heartbeat_kind kind = {ANSWER_SHAPE(streams_group_heartbeat_response), decide,
                                           create_missing_topics};

static bool read_topology(struct request *req, struct streams_heartbeat *beat, struct err *err) {
    if (!beat->in->topology)
        return true;
    beat->topology = topology_of_request(beat->in->topology, err);
    if (!beat->topology)
        return false;
    arena_hold(req->arena, beat->topology);
    return request_authorize_topics(req, beat->topology->names->names, beat->topology->names->count,
                                    err);
}

void handle_streams_group_heartbeat(struct request *req,
                                    const struct streams_group_heartbeat_request *in) {
    struct streams_heartbeat *beat = ARENA_NEW(req->arena, struct streams_heartbeat);
    *beat = (struct streams_heartbeat){in, streams_group_heartbeat_response_new(req->arena),
                                       .version = req->version, .client_id = req->client_id,
                                       .client_host = request_client_host(req)};
    struct err err;
    if (check_streams_are_enabled(req, &err) &&
        request_authorize(req, ACL_READ, GROUP_RESOURCE(in->group_id), &err) &&
        read_topology(req, beat, &err))
        heartbeat_send(req, &kind, in->group_id, beat, beat->out);
    else
        heartbeat_refuse(req, &kind, beat->out, &err);
}
