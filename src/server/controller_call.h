/* server/controller_call.h: a request for the active controller to decide, wherever that is. It is
 * sent again, to the same controller or its successor, until it is answered or its time is up. */
#pragma once

#include "access/authorize.h"
#include "controller/controller.h"
#include "net/outbound.h"
#include "placement/placement.h"
#include "server/api.h"
#include "server/broker.h"

/* What the answer waits for, beyond the commit of all that it rests on. */
enum call_visibility {
    VISIBLE_LATER,
    VISIBLE_TO_CONTROL_LOOP,
    VISIBLE_TO_SHARDS,
};

struct controller_call {
    /* The caller sets these, and zeroes the rest. What they point to must last until `done`. */
    const struct api *api; /* A CONTROLLER_API. */
    int version;
    const void *in;
    struct principal principal;
    const char *client_id; /* May be null. */
    int64_t timeout_ms;
    enum call_visibility visibility;
    bool is_urgent;    /* It does not queue behind this node's other calls. */
    bool is_forwarded; /* By another node, so it is decided here or refused. */
    struct loop *loop;
    /* On `loop`, exactly once. There is always a response: without a decision its codes are
     * `refusal`, and then the call may or may not take effect. The caller frees the arena. */
    void (*done)(struct controller_call *call);

    void *response;
    int64_t sequence; /* The journal's entry on which it rests. */
    enum kafka_code
        refusal; /* NO_ERROR, REQUEST_TIMED_OUT, or NOT_CONTROLLER if it was forwarded. */
    struct arena arena;

    /* For the API's `decide`, which runs on the control loop. Its result must not borrow from the
     * controller, which will have moved on by the time it is read. */
    const struct controller *controller;
    struct controller_step step;

    /* The rest is server/control's. */
    struct control *control;
    struct task task;
    struct link link;
    struct timer deadline;
    struct list *queue; /* The one that it is in, if any. */
    bool has_expired, is_rehearsal;
    bool is_behind_placer; /* That, and no lack of a controller, is why it was refused. */
    int64_t placing_work;
};

/* From any thread. A shard that calls must be held until the call is done. */
void controller_ask(struct broker *broker, struct controller_call *call);

/* A call in this node's own name, with the API's newest version and request.timeout.ms. */
struct controller_call controller_call_of_node(const struct broker *broker, int api_key,
                                               const void *in, struct loop *loop,
                                               void (*done)(struct controller_call *call));

static inline bool controller_call_needs_placer(const struct controller_call *call) {
    return call->api->needs_placer && call->api->needs_placer(call->in);
}

/* The rest is for `decide`. */

/* It asks this before each decision. That is also where a call without a controller gets its
 * refusal, so that every API reports that in its own form. */
MUST_USE bool controller_call_authorize(const struct controller_call *call,
                                        enum acl_operation operation, struct resource resource,
                                        struct err *err);
/* The same, for a question whose "no" refuses nothing and so is not logged. */
bool controller_call_is_allowed(const struct controller_call *call, enum acl_operation operation,
                                struct resource resource);
/* After each decision: replays the records that it emitted, or for a mere validation drops them. */
void controller_call_settle(struct controller_call *call, bool takes_effect);
/* For a call that needs the placer, which may be decided more than once: see
 * server/control/placing.h. The placement lasts until `decide` returns. */
MUST_USE bool controller_call_place(struct controller_call *call, const char *topic,
                                    const struct properties *settings,
                                    const struct placement_spec *spec, struct placement *placement,
                                    struct err *err);
