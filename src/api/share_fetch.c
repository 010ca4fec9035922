#include "api/handlers.h"
#include "api/share_visits.h"

static void reply(struct request *req, const struct share_fetch_response *out) {
    request_reply(req, out);
}

void handle_share_fetch(struct request *req, const struct share_fetch_request *in) {
    share_visit(req, in, true, reply);
}
