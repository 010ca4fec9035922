/* api/share_states.h: how a handler asks about a share group's stored state. */
#pragma once

#include "server/request.h"
#include "server/share/service.h"

/* It lives in the request's arena, and so does its answer. */
struct state_question {
    struct state_call call;
    struct request *req;
    void *context;
    void (*answered)(struct state_question *question);
};

/* With room for that many items, and none yet. */
NEVER_NULL struct state_question *state_question_new(struct request *req, const char *group_id,
                                                     int32_t max_item_count, void *context);
NEVER_NULL struct share_state_request_item *state_question_add(struct state_question *question,
                                                               enum share_action action);
/* Calls `answered` later, on the request's loop; or at once, with INVALID_REQUEST, if two items are
 * about the same. */
void state_question_send(struct state_question *question,
                         void (*answered)(struct state_question *question));

/* Until some share group has fetched there is no such topic, and so no state. */
bool has_share_states(const struct request *req);
/* The code of the whole call, as a client would understand it. */
enum kafka_code state_question_code(const struct state_question *question);
