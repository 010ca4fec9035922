#include "api/handlers.h"
#include "server/control/feed.h"

void handle_follow(struct request *req, const struct follow_request *in) {
    feed_serve(req->shard->broker->control->feed, req, in);
}
