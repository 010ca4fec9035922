#include "api/handlers.h"
#include "schema/store_calls.h"
#include "store/quorum.h"

void handle_voter_status(struct request *req, const struct voter_status_request *in) {
    struct voter_status_response *out = voter_status_response_new(req->arena);
    struct err err;
    if (request_authorize(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err)) {
        quorum_answer_voter(req->shard->broker->quorum, in, req->arena, out);
    } else {
        out->error_code = (int16_t)err.code;
        out->error_message = err.message;
    }
    request_reply(req, out);
}
