#include "server/control/router.h"

#include "os/clock.h"
#include "os/machine.h"
#include "server/api.h"
#include "server/control/controller_runtime.h"
#include "server/control/feed.h"
#include "server/control/voter_links.h"
#include "server/shard.h"

enum { RETRY_PAUSE_MS = 20 };

/* One connection to the active controller. It decides one call at a time, so a call that waits here
 * can still be given up without touching the others. */
struct lane {
    struct router *router;
    struct list waiting;
    struct controller_call *call; /* The one on its way. */
    struct exchange exchange;
    struct forward_request request;
    struct forward_response response;
    struct buffer body;
};

struct router {
    struct control *control;
    struct lane lanes[LANE_COUNT];
    struct list decided;
    int64_t visible_sequences[VISIBLE_TO_SHARDS + 1];
    struct timer pause;
    struct rng rng;
};

struct router *router_new(struct control *control) {
    struct router *router = NEW(struct router);
    router->control = control;
    for (int i = 0; i < LANE_COUNT; i++)
        router->lanes[i].router = router;
    router->visible_sequences[VISIBLE_LATER] = INT64_MAX;
    router->rng = machine_rng();
    return router;
}

void router_free(struct router *router) { free(router); }

static struct lane *lane_of(struct router *router, const struct controller_call *call) {
    return &router->lanes[call->is_urgent                      ? URGENT_LANE
                          : controller_call_needs_placer(call) ? PLACING_LANE
                                                               : USUAL_LANE];
}

static void enqueue(struct list *queue, struct controller_call *call) {
    call->queue = queue;
    list_append(queue, &call->link);
}

static void dequeue(struct controller_call *call) {
    if (call->queue)
        list_remove(call->queue, &call->link);
    call->queue = NULL;
}

static void report(struct task *task) {
    struct controller_call *call = CONTAINER_OF(task, struct controller_call, task);
    call->done(call);
}

static void finish(struct controller_call *call) {
    dequeue(call);
    timer_stop(call->control->broker->control_loop, &call->deadline);
    loop_post(call->loop, &call->task, report);
}

/* The API words the refusal itself, from a controller that is never asked to decide anything. */
static void refuse(struct router *router, struct controller_call *call) {
    const struct control *control = router->control;
    const struct image *image = feed_image(control->feed);
    struct controller controller;
    struct buffer records = {0};
    controller_init(&controller, image ? image : &(struct image){0},
                    control->broker->static_config);
    call->refusal = call->is_forwarded ? NOT_CONTROLLER : REQUEST_TIMED_OUT;
    call->is_behind_placer =
        control_active_id(control) != NO_BROKER && controller_call_needs_placer(call);
    call->controller = &controller;
    call->step = (struct controller_step){.now_ms = clock_now_ms(),
                                          .wall_ms = clock_wall_ms(),
                                          .rng = &router->rng,
                                          .arena = &call->arena,
                                          .records = &records};
    call->response = call->api->decide(call, call->in);
    ASSERT(records.size == 0);
    call->controller = NULL;
    call->step = (struct controller_step){0};
    controller_free(&controller);
    finish(call);
}

void router_deliver(struct router *router, struct controller_call *call) {
    if (call->sequence <= router->visible_sequences[call->visibility] || call->has_expired ||
        router->control->is_stopping)
        finish(call);
    else
        enqueue(&router->decided, call);
}

void router_note_visible(struct router *router, enum call_visibility visibility, int64_t sequence) {
    router->visible_sequences[visibility] = sequence;
    LIST_EACH(&router->decided, struct controller_call, call, link) {
        if (call->sequence <= router->visible_sequences[call->visibility])
            finish(call);
    }
}

static void resume(struct timer *timer) {
    router_dispatch(CONTAINER_OF(timer, struct router, pause));
}

void router_retry(struct router *router, struct controller_call *call) {
    arena_free(&call->arena);
    if (call->is_forwarded || call->has_expired || router->control->is_stopping) {
        refuse(router, call);
        return;
    }
    call->queue = &lane_of(router, call)->waiting;
    list_prepend(call->queue, &call->link);
    timer_start(router->control->broker->control_loop, &router->pause, RETRY_PAUSE_MS, resume);
}

static bool read_answer(struct controller_call *call, const struct forward_response *answer) {
    const struct message_type *type = call->api->response_type;
    struct reader reader = reader_of(answer->body);
    struct err err;
    call->sequence = answer->sequence;
    call->response = arena_alloc(&call->arena, type->layout->size);
    return message_decode(type, &reader, call->version, &call->arena, call->response, &err);
}

static void forwarded(struct exchange *exchange) {
    struct lane *lane = CONTAINER_OF(exchange, struct lane, exchange);
    struct controller_call *call = lane->call;
    lane->call = NULL;
    buffer_free(&lane->body);
    if (exchange->has_failed || lane->response.error_code != NO_ERROR ||
        !read_answer(call, &lane->response)) {
        router_retry(lane->router, call);
        return;
    }
    router_deliver(lane->router, call);
    router_dispatch(lane->router);
}

static void forward(struct lane *lane, struct controller_call *call, struct outbound *outbound) {
    const struct message_type *type = call->api->request_type;
    message_encode(type, call->in, call->version, &lane->body, NULL);
    int64_t left_ms = timer_remaining_ms(&call->deadline);
    lane->call = call;
    lane->request = (struct forward_request){
        .cluster_id = arena_text(&call->arena, control_cluster_id(lane->router->control)),
        .principal_name = call->principal.name,
        .principal_host = call->principal.host,
        .api_key = type->key,
        .api_version = (int16_t)call->version,
        .timeout_ms = (int32_t)MIN(left_ms, INT32_MAX),
        .body = buffer_bytes(&lane->body),
        .client_id = call->client_id,
    };
    /* A connection that has silently died must not hold up the heartbeats behind this call. */
    int64_t limit_ms =
        call->is_urgent
            ? lane->router->control->broker->static_config->broker_session_timeout_ms / 3
            : INT64_MAX;
    lane->exchange = (struct exchange){
        EXCHANGE(forward, 0, 0, &lane->request, &lane->response),
        .arena = &call->arena,
        .timeout_ms = MAX(MIN(left_ms, limit_ms), 1),
        .done = forwarded,
    };
    outbound_send(outbound, &lane->exchange);
}

void router_dispatch(struct router *router) {
    struct control *control = router->control;
    const struct voter_link *active = voter_links_active(control->links);
    for (size_t i = 0; i < COUNT_OF(router->lanes); i++) {
        struct lane *lane = &router->lanes[i];
        struct controller_call *call;
        while ((call = LIST_FIRST_ITEM(&lane->waiting, struct controller_call, link))) {
            bool is_local = control->role == VOTER_ACTIVE;
            if (!is_local && (!active || lane->call || timer_is_running(&router->pause)))
                break;
            dequeue(call);
            if (is_local)
                controller_runtime_decide(control->runtime, call);
            else
                forward(lane, call, active->lanes[i]);
        }
    }
}

/* One that the runtime or the wire has is left to come back, which both do in bounded time. */
static void expire(struct timer *timer) {
    struct controller_call *call = CONTAINER_OF(timer, struct controller_call, deadline);
    struct router *router = call->control->router;
    call->has_expired = true;
    if (call->queue == &router->decided)
        finish(call);
    else if (call->queue)
        refuse(router, call);
}

void router_stop(struct router *router) {
    timer_stop(router->control->broker->control_loop, &router->pause);
    for (size_t i = 0; i < COUNT_OF(router->lanes); i++)
        LIST_EACH(&router->lanes[i].waiting, struct controller_call, call, link) {
            refuse(router, call);
        }
    LIST_EACH(&router->decided, struct controller_call, call, link) {
        finish(call);
    }
}

static void admit(struct task *task) {
    struct controller_call *call = CONTAINER_OF(task, struct controller_call, task);
    struct control *control = call->control;
    if (control->is_stopping || (call->is_forwarded && control->role != VOTER_ACTIVE)) {
        refuse(control->router, call);
        return;
    }
    timer_start(control->broker->control_loop, &call->deadline, call->timeout_ms, expire);
    enqueue(&lane_of(control->router, call)->waiting, call);
    router_dispatch(control->router);
}

void controller_ask(struct broker *broker, struct controller_call *call) {
    ASSERT(call->api->decide && call->timeout_ms > 0);
    call->control = broker->control;
    loop_post(broker->control_loop, &call->task, admit);
}

struct controller_call controller_call_of_node(const struct broker *broker, int api_key,
                                               const void *in, struct loop *loop,
                                               void (*done)(struct controller_call *call)) {
    const struct api *api = broker->apis->by_key[api_key];
    return (struct controller_call){
        .api = api,
        .version = api->versions.max,
        .in = in,
        .principal = NODE_PRINCIPAL,
        .timeout_ms = broker->static_config->request_timeout_ms,
        .loop = loop,
        .done = done,
    };
}

static struct access access_of(const struct controller_call *call) {
    return (struct access){call->controller->config, &call->controller->image, &call->principal};
}

bool controller_call_is_allowed(const struct controller_call *call, enum acl_operation operation,
                                struct resource resource) {
    return call->refusal == NO_ERROR && access_allows(access_of(call), operation, resource);
}

bool controller_call_authorize(const struct controller_call *call, enum acl_operation operation,
                               struct resource resource, struct err *err) {
    if (call->refusal != NO_ERROR && call->is_behind_placer)
        return fail(
            err, call->refusal,
            "the controller did not decide in time; the request may yet take effect. If its "
            "placer is a plug-in, see its log for whether that is slow");
    if (call->refusal != NO_ERROR)
        return fail(err, call->refusal,
                    "no controller answered in time; the request may yet take effect. Are most of "
                    "the voters running?");
    if (controller_call_is_allowed(call, operation, resource))
        return true;
    shard_deny(call->control->broker->control_shard,
               &(struct denial){access_of(call), operation, resource, call->api->name}, err);
    return false;
}
