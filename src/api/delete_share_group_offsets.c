/* The group's coordinator says whether it is empty, and then its state's coordinator deletes. */
#include "schema/delete_share_group_offsets.h"
#include "api/handlers.h"
#include "api/share_states.h"
#include "api/topic_lookup.h"
#include "server/group_service.h"

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    const struct delete_share_group_offsets_request *in = inquiry->in;
    struct delete_share_group_offsets_response *out = inquiry->out;
    struct err err;
    if (groups_check_idle_share_group(step->groups, in->group_id, false, step->decision, &err))
        return;
    out->error_code = (int16_t)err.code;
    out->error_message = arena_text(&step->call->arena, err.message);
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    *(struct delete_share_group_offsets_response *)inquiry->out =
        (struct delete_share_group_offsets_response){.error_code = (int16_t)code};
}

/* Also for a question that was never sent, since there is no state at all. */
static void answered(struct state_question *question) {
    struct delete_share_group_offsets_response *out = question->context;
    const struct share_state_response_result *result = question->call.out.results;
    out->error_code = (int16_t)state_question_code(question);
    if (out->error_code != NO_ERROR)
        out->response_count = 0;
    for (int32_t i = 0; i < out->response_count; i++) {
        struct delete_share_group_offsets_response_topic *topic = &out->responses[i];
        if (topic->error_code != NO_ERROR)
            continue;
        topic->error_code = (int16_t)(result ? result++->error_code : UNKNOWN_TOPIC_OR_PARTITION);
        if (topic->error_code == UNKNOWN_TOPIC_OR_PARTITION)
            topic->error_message = "the group has no offsets for this topic";
    }
    request_reply(question->req, out);
}

static void carry_on(const struct inquiry *inquiry) {
    struct request *req = inquiry->req;
    const struct delete_share_group_offsets_request *in = inquiry->in;
    struct delete_share_group_offsets_response *out = inquiry->out;
    if (out->error_code != NO_ERROR) {
        request_reply(req, out);
        return;
    }
    struct state_question *question = state_question_new(req, in->group_id, in->topic_count, out);
    out->response_count = in->topic_count;
    out->responses = delete_share_group_offsets_response_topic_new(req->arena, in->topic_count);
    for (int32_t i = 0; i < in->topic_count; i++) {
        struct delete_share_group_offsets_response_topic *result = &out->responses[i];
        struct err err;
        result->topic_name = in->topics[i].topic_name;
        const struct hosted_topic *topic =
            request_find_topic(req, ACL_READ, result->topic_name, (struct uuid){{0}}, &err);
        if (topic)
            state_question_add(question, SHARE_DELETE)->topic_id = result->topic_id =
                topic->state->id;
        else
            result->error_code = (int16_t)err.code;
    }
    if (has_share_states(req))
        state_question_send(question, answered);
    else
        answered(question);
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse, .carry_on = carry_on};

void handle_delete_share_group_offsets(struct request *req,
                                       const struct delete_share_group_offsets_request *in) {
    struct delete_share_group_offsets_response *out =
        delete_share_group_offsets_response_new(req->arena);
    out->error_code = (int16_t)request_check_group(req, ACL_DELETE, in->group_id);
    if (out->error_code != NO_ERROR)
        request_reply(req, out);
    else
        inquire(req, &kind, in->group_id, in, out);
}
