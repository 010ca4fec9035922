#include "api/committing.h"
#include "api/handlers.h"

enum { FIRST_VERSION_WITH_TOPIC_IDS = 10 };

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    groups_commit_offsets(step->groups, step->image, inquiry->in, inquiry->req->version,
                          inquiry->out, step->decision);
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    commit_response_refuse(inquiry->out, code);
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse};

void handle_offset_commit(struct request *req, const struct offset_commit_request *in) {
    bool has_work;
    struct offset_commit_response *out = commit_response_for(
        req, in, req->version >= FIRST_VERSION_WITH_TOPIC_IDS, NO_ERROR, &has_work);
    if (has_work)
        inquire(req, &kind, in->group_id, in, out);
    else
        request_reply(req, out);
}
