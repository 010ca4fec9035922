/* The group's coordinator says whether it is empty, and then its state's coordinator resets it. */
#include "schema/alter_share_group_offsets.h"
#include "api/auto_create.h"
#include "api/handlers.h"
#include "api/share_states.h"
#include "api/topic_lookup.h"
#include "server/group_service.h"

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    const struct alter_share_group_offsets_request *in = inquiry->in;
    struct alter_share_group_offsets_response *out = inquiry->out;
    struct err err;
    if (groups_check_idle_share_group(step->groups, in->group_id, true, step->decision, &err))
        return;
    out->error_code = (int16_t)err.code;
    out->error_message = arena_text(&step->call->arena, err.message);
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    *(struct alter_share_group_offsets_response *)inquiry->out =
        (struct alter_share_group_offsets_response){.error_code = (int16_t)code};
}

static void answered(struct state_question *question) {
    struct alter_share_group_offsets_response *out = question->context;
    const struct share_state_response_result *result = question->call.out.results;
    out->error_code = (int16_t)state_question_code(question);
    if (out->error_code != NO_ERROR)
        out->response_count = 0;
    for (int32_t t = 0; t < out->response_count; t++)
        for (int32_t p = 0; p < out->responses[t].partition_count; p++)
            if (out->responses[t].partitions[p].error_code == NO_ERROR)
                out->responses[t].partitions[p].error_code = result++->error_code;
    request_reply(question->req, out);
}

static void add_topic(struct state_question *question,
                      const struct alter_share_group_offsets_request_topic *wanted,
                      struct alter_share_group_offsets_response_topic *out) {
    struct request *req = question->req;
    struct err err;
    const struct hosted_topic *topic =
        request_find_topic(req, ACL_READ, wanted->topic_name, (struct uuid){{0}}, &err);
    out->topic_name = wanted->topic_name;
    out->partition_count = wanted->partition_count;
    out->partitions =
        alter_share_group_offsets_response_partition_new(req->arena, wanted->partition_count);
    if (topic)
        out->topic_id = topic->state->id;
    for (int32_t i = 0; i < wanted->partition_count; i++) {
        int32_t index = out->partitions[i].partition_index = wanted->partitions[i].partition_index;
        if (!topic || !topic_find_partition(topic->state, index)) {
            out->partitions[i].error_code =
                (int16_t)(topic ? UNKNOWN_TOPIC_OR_PARTITION : err.code);
            continue;
        }
        struct share_state_request_item *item = state_question_add(question, SHARE_RESET);
        item->topic_id = out->topic_id;
        item->partition_index = index;
        item->start_offset = wanted->partitions[i].start_offset;
    }
}

static void reset(struct request *req, void *context) {
    const struct inquiry *inquiry = context;
    const struct alter_share_group_offsets_request *in = inquiry->in;
    struct alter_share_group_offsets_response *out = inquiry->out;
    int32_t count = 0;
    for (int32_t i = 0; i < in->topic_count; i++)
        count += in->topics[i].partition_count;
    struct state_question *question = state_question_new(req, in->group_id, count, out);
    out->response_count = in->topic_count;
    out->responses = alter_share_group_offsets_response_topic_new(req->arena, in->topic_count);
    for (int32_t i = 0; i < in->topic_count; i++)
        add_topic(question, &in->topics[i], &out->responses[i]);
    state_question_send(question, answered);
}

static void carry_on(const struct inquiry *inquiry) {
    const struct alter_share_group_offsets_response *out = inquiry->out;
    if (out->error_code != NO_ERROR)
        request_reply(inquiry->req, out);
    else
        auto_create_if_missing(inquiry->req, SHARE_STATE_TOPIC, reset, (void *)inquiry);
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse, .carry_on = carry_on};

void handle_alter_share_group_offsets(struct request *req,
                                      const struct alter_share_group_offsets_request *in) {
    struct alter_share_group_offsets_response *out =
        alter_share_group_offsets_response_new(req->arena);
    out->error_code = (int16_t)request_check_group(req, ACL_READ, in->group_id);
    if (out->error_code != NO_ERROR)
        request_reply(req, out);
    else
        inquire(req, &kind, in->group_id, in, out);
}
