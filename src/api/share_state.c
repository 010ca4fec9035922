#include "api/handlers.h"
#include "api/share_states.h"

static void answered(struct state_question *question) {
    request_reply(question->req, &question->call.out);
}

void handle_share_state(struct request *req, const struct share_state_request *in) {
    struct state_question *question = state_question_new(req, in->group_id, 0, NULL);
    struct err err;
    if (!request_authorize(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err)) {
        question->call.out.error_code = (int16_t)err.code;
        answered(question);
        return;
    }
    question->call.in = *in;
    question->call.stays_here = true;
    state_question_send(question, answered);
}
