#include "server/membership.h"

#include "controller/brokers.h"
#include "server/controller_runtime.h"

struct joining {
    struct controller_call call;
    struct broker *broker;
    struct broker_record registration;
    struct arena arena;
    void (*joined)(void *context);
    void *context;
};

static void ask(struct joining *joining,
                void *(*decide)(struct controller_call *call, const void *in),
                void (*done)(struct controller_call *call)) {
    arena_free(&joining->call.arena);
    joining->call = (struct controller_call){.decide = decide,
                                             .in = &joining->registration,
                                             .loop = joining->broker->control_loop,
                                             .done = done};
    controller_runtime_call(joining->broker->controller, &joining->call);
}

static void *decide_unfencing(struct controller_call *call, const void *in) {
    const struct broker_record *registration = in;
    struct err err;
    bool ok = controller_unfence_broker(call->controller, registration->broker_id,
                                        registration->broker_epoch, &call->step, &err);
    ASSERT(ok); /* Nothing else registers with a controller in the same process. */
    controller_call_settle(call, true);
    return NULL;
}

static void unfenced(struct controller_call *call) {
    struct joining *joining = CONTAINER_OF(call, struct joining, call);
    joining->joined(joining->context);
    arena_free(&call->arena);
    arena_free(&joining->arena);
    free(joining);
}

static void *decide_registration(struct controller_call *call, const void *in) {
    int64_t *epoch = ARENA_NEW(&call->arena, int64_t);
    *epoch = controller_register_broker(call->controller, in, &call->step);
    controller_call_settle(call, true);
    return epoch;
}

/* The answer comes only when its metadata is being served, so the logs are open by now. */
static void registered(struct controller_call *call) {
    struct joining *joining = CONTAINER_OF(call, struct joining, call);
    joining->registration.broker_epoch = *(const int64_t *)call->response;
    ask(joining, decide_unfencing, unfenced);
}

static struct broker_record describe_self(const struct broker *broker,
                                          const struct listeners *listeners, struct arena *arena) {
    const struct broker_config *config = broker->static_config;
    struct broker_record record = {
        .broker_id = broker->node_id,
        .rack = config->broker_rack,
        .endpoints = broker_record_endpoint_new(arena, (int32_t)config->listeners.count),
        .directories = ARENA_ARRAY(arena, struct uuid, broker->folders->log_dir_count),
        .directory_count = broker->folders->log_dir_count,
    };
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener *listener = listeners_at(listeners, i);
        record.endpoints[record.endpoint_count++] = (struct broker_record_endpoint){
            listener->config->name, listener->advertised_host, listener->advertised_port,
            (int16_t)listener->config->protocol};
    }
    for (int32_t i = 0; i < record.directory_count; i++)
        record.directories[i] = broker->folders->items[i].id;
    return record;
}

void membership_join(struct broker *broker, const struct listeners *listeners,
                     void (*joined)(void *context), void *context) {
    struct joining *joining = NEW(struct joining);
    joining->broker = broker;
    joining->registration = describe_self(broker, listeners, &joining->arena);
    joining->joined = joined;
    joining->context = context;
    ask(joining, decide_registration, registered);
}
