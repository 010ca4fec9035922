#include "server/control/membership.h"

#include "base/logger.h"
#include "metadata/levels.h"
#include "schema/broker_calls.h"
#include "server/control/feed.h"
#include "server/controller_call.h"
#include "server/hosting.h"

enum {
    RETRY_MS = 100,
    LEAVING_CHECK_MS = 20,
    /* After a handover, for the other brokers to hear of it and for parked requests to be answered
     * with the new leaders. */
    LINGER_MS = 100,
};

enum phase { IDLE, REGISTERING, MEMBER, UNREGISTERED };

struct membership {
    struct broker *broker;
    const struct listeners *listeners;
    struct membership_observer observer;
    struct arena arena;
    bool is_stopped;

    enum phase phase;
    struct register_broker_request registration;
    struct broker_heartbeat_request heartbeat;
    struct controller_call call;
    bool is_calling, is_overdue;
    struct timer timer;
    int64_t epoch, duplicate_since_ms;
    bool is_ready, is_leaving, has_handed_over;
    struct timer leaving_timer;
    int64_t leave_by_ms, controller_seen_ms;

    struct register_controller_request voter;
    struct controller_call voter_call;
};

struct membership *membership_new(struct broker *broker, const struct listeners *listeners,
                                  struct membership_observer observer) {
    struct membership *membership = NEW(struct membership);
    *membership = (struct membership){broker, listeners, observer, .epoch = -1};
    return membership;
}

void membership_free(struct membership *membership) {
    if (membership)
        arena_free(&membership->arena);
    free(membership);
}

int64_t membership_epoch(const struct membership *membership) { return membership->epoch; }

static void give_up(struct membership *membership, int code, const char *message) {
    struct err err;
    err_set(&err, (enum kafka_code)code, "the controller refuses this node: %s",
            message ? message : kafka_code_name(code));
    membership->observer.failed(membership->observer.context, &err);
}

/* The second comes from a controller that has yet to learn that it was deposed. */
static bool is_passing(int code) { return code == REQUEST_TIMED_OUT || code == NOT_CONTROLLER; }

/* A broker's calls */

static void call_next(struct timer *timer);

static void call_after(struct membership *membership, int64_t delay_ms) {
    membership->is_overdue = membership->is_calling;
    if (!membership->is_calling && !membership->is_stopped)
        timer_start(membership->broker->control_loop, &membership->timer, delay_ms, call_next);
}

/* The id may be held by this node's own earlier run, until that one's session has ended. */
static bool may_outwait_duplicate(struct membership *membership) {
    int64_t now_ms = loop_now_ms(membership->broker->control_loop);
    if (membership->duplicate_since_ms == 0) {
        membership->duplicate_since_ms = now_ms;
        LOG_WARN("another process is registered as broker %d; waiting to see if it is still alive",
                 membership->broker->node_id);
    }
    return now_ms - membership->duplicate_since_ms <
           2 * (int64_t)membership->broker->static_config->broker_session_timeout_ms;
}

static void registration_answered(struct membership *membership,
                                  const struct register_broker_response *answer) {
    if (answer->error_code == NO_ERROR) {
        membership->phase = MEMBER;
        membership->epoch = answer->broker_epoch;
        call_after(membership, membership->broker->static_config->broker_heartbeat_interval_ms);
        membership->observer.registered(membership->observer.context);
    } else if (is_passing(answer->error_code)) {
        membership->duplicate_since_ms = 0;
        call_after(membership, RETRY_MS);
    } else if (answer->error_code == DUPLICATE_BROKER_REGISTRATION &&
               may_outwait_duplicate(membership)) {
        call_after(membership, RETRY_MS);
    } else {
        give_up(membership, answer->error_code, answer->error_message);
    }
}

static void heartbeat_answered(struct membership *membership,
                               const struct broker_heartbeat_response *answer) {
    if (answer->error_code == BROKER_ID_NOT_REGISTERED) {
        membership->phase = UNREGISTERED;
        LOG_ERROR("this broker has been unregistered; restart it to have it join again");
    } else if (answer->error_code == NO_ERROR) {
        membership->has_handed_over = membership->heartbeat.wants_shutdown && answer->is_fenced;
        call_after(membership,
                   membership->is_overdue
                       ? 0
                       : membership->broker->static_config->broker_heartbeat_interval_ms);
    } else if (is_passing(answer->error_code)) {
        call_after(membership, RETRY_MS);
    } else {
        give_up(membership, answer->error_code, answer->error_message);
    }
}

static void call_answered(struct controller_call *call) {
    struct membership *membership = CONTAINER_OF(call, struct membership, call);
    membership->is_calling = false;
    if (!membership->is_stopped && membership->phase == REGISTERING)
        registration_answered(membership, call->response);
    else if (!membership->is_stopped)
        heartbeat_answered(membership, call->response);
    arena_free(&call->arena);
}

static void call_next(struct timer *timer) {
    struct membership *membership = CONTAINER_OF(timer, struct membership, timer);
    struct broker *broker = membership->broker;
    bool registers = membership->phase == REGISTERING;
    membership->heartbeat =
        (struct broker_heartbeat_request){broker->node_id, membership->epoch, membership->is_ready,
                                          membership->is_leaving, broker->hosting->size_bytes};
    membership->call = controller_call_of_node(
        broker, registers ? API_KEY_REGISTER_BROKER : API_KEY_BROKER_HEARTBEAT,
        registers ? (const void *)&membership->registration : &membership->heartbeat,
        broker->control_loop, call_answered);
    membership->call.is_urgent = true;
    /* So that a connection which has silently died is replaced well within the session. */
    membership->call.timeout_ms = MAX(broker->static_config->broker_session_timeout_ms / 3, 1);
    if (membership->is_leaving)
        membership->call.visibility = VISIBLE_TO_SHARDS;
    membership->is_calling = true;
    controller_ask(broker, &membership->call);
}

static void add_endpoints(struct membership *membership, bool inter_broker) {
    struct register_broker_request *out = &membership->registration;
    const struct listener *listener;
    for (size_t i = 0; (listener = listeners_at(membership->listeners, i)); i++)
        if (!listener->config->is_controller && listener->config->is_inter_broker == inter_broker)
            out->endpoints[out->endpoint_count++] = (struct register_broker_request_endpoint){
                listener->config->name, listener->advertised_host, listener->advertised_port,
                (int16_t)listener->config->protocol};
}

static void register_broker(struct membership *membership, const char *cluster_id,
                            const struct storage *storage) {
    const struct broker *broker = membership->broker;
    const struct broker_config *config = broker->static_config;
    struct arena *arena = &membership->arena;
    struct register_broker_request *out = &membership->registration;
    *out = (struct register_broker_request){
        .broker_id = broker->node_id,
        .cluster_id = arena_text(arena, cluster_id),
        .incarnation_id = broker->incarnation_id,
        .previous_broker_epoch = storage->clean_epoch,
        .lacks_replicas = partition_folders_lack_replicas(storage->partition_folders),
        .min_level = FIRST_LEVEL,
        .max_level = highest_supported_level(config),
        .rack = config->broker_rack,
        .endpoints = register_broker_request_endpoint_new(arena, (int32_t)config->listeners.count),
        .directories = ARENA_ARRAY(arena, struct uuid, broker->folders->log_dir_count),
        .directory_paths = ARENA_ARRAY(arena, const char *, broker->folders->log_dir_count),
        .cordoned_log_dirs = text_list_join(config->cordoned_log_dirs, arena),
    };
    add_endpoints(membership, true);
    add_endpoints(membership, false);
    for (int i = 0; i < broker->folders->log_dir_count; i++) {
        if (uuid_is_zero(broker->folders->items[i].id))
            continue;
        out->directories[out->directory_count++] = broker->folders->items[i].id;
        out->directory_paths[out->directory_path_count++] = config->log_dirs.items[i];
    }
    membership->phase = REGISTERING;
    call_next(&membership->timer);
}

/* A voter's call */

static void ask_as_voter(struct membership *membership);

static void voter_answered(struct controller_call *call) {
    struct membership *membership = CONTAINER_OF(call, struct membership, voter_call);
    const struct register_controller_response *answer = call->response;
    bool asks_again = is_passing(answer->error_code);
    if (!membership->is_stopped && !asks_again && answer->error_code != NO_ERROR)
        give_up(membership, answer->error_code, answer->error_message);
    arena_free(&call->arena);
    if (!membership->is_stopped && asks_again)
        ask_as_voter(membership);
}

static void ask_as_voter(struct membership *membership) {
    struct broker *broker = membership->broker;
    membership->voter_call =
        controller_call_of_node(broker, API_KEY_REGISTER_CONTROLLER, &membership->voter,
                                broker->control_loop, voter_answered);
    membership->voter_call.is_urgent = true;
    controller_ask(broker, &membership->voter_call);
}

static void register_voter(struct membership *membership) {
    const struct broker_config *config = membership->broker->static_config;
    struct register_controller_request *out = &membership->voter;
    *out = (struct register_controller_request){
        config->node_id, "", "", 0, FIRST_LEVEL, highest_supported_level(config)};
    out->is_controller_only = !config->is_broker;
    const struct listener *listener;
    for (size_t i = 0; !*out->listener && (listener = listeners_at(membership->listeners, i));
         i++) {
        if (listener->config->is_controller) {
            out->listener = listener->config->name;
            out->host = listener->advertised_host;
            out->port = listener->advertised_port;
        }
    }
    ask_as_voter(membership);
}

void membership_join(struct membership *membership, const char *cluster_id,
                     const struct storage *storage) {
    const struct broker_config *config = membership->broker->static_config;
    if (config->is_broker)
        register_broker(membership, cluster_id, storage);
    if (config->is_controller)
        register_voter(membership);
}

/* Following the metadata */

bool membership_accepts(struct membership *membership, const struct image *image) {
    const struct broker_state *own = image_find_broker(image, membership->broker->node_id);
    if (membership->epoch < 0)
        return false;
    if (own && own->epoch > membership->epoch) {
        struct err err;
        err_set(&err, DUPLICATE_BROKER_REGISTRATION,
                "another process has registered as broker %d; give each its own node.id", own->id);
        membership->observer.failed(membership->observer.context, &err);
        return false;
    }
    return own ? own->epoch == membership->epoch : membership->is_ready;
}

void membership_note_published(struct membership *membership, const struct image *image) {
    const struct broker_state *own = image_find_broker(image, membership->broker->node_id);
    membership->is_ready = true;
    if (own && own->is_fenced && membership->phase == MEMBER && !membership->is_leaving)
        call_after(membership, 0);
}

/* Leaving */

static void finish_leaving(struct timer *timer) {
    struct membership *membership = CONTAINER_OF(timer, struct membership, leaving_timer);
    membership->observer.left(membership->observer.context);
}

static void check_leaving(struct timer *timer) {
    struct membership *membership = CONTAINER_OF(timer, struct membership, leaving_timer);
    const struct broker *broker = membership->broker;
    struct loop *loop = broker->control_loop;
    int64_t now_ms = loop_now_ms(loop);
    int64_t patience_ms = 2 * (int64_t)broker->static_config->controller_quorum_fetch_timeout_ms;
    if (control_active_id(broker->control) != NO_BROKER)
        membership->controller_seen_ms = now_ms;
    if (membership->has_handed_over) {
        timer_start(loop, timer, LINGER_MS, finish_leaving);
    } else if (membership->phase != MEMBER || now_ms >= membership->leave_by_ms ||
               now_ms - membership->controller_seen_ms >= patience_ms ||
               control_quorum_is_down(broker->control)) {
        LOG_WARN("stopping without handing over leadership, since no controller answers");
        finish_leaving(timer);
    } else {
        timer_start(loop, timer, LEAVING_CHECK_MS, check_leaving);
    }
}

void membership_leave(struct membership *membership) {
    const struct broker *broker = membership->broker;
    const struct broker_config *config = broker->static_config;
    const struct image *image = feed_image(broker->control->feed);
    bool is_alone =
        config->is_controller && config->voter_count <= 1 && image && image->brokers.count == 1;
    if (membership->phase != MEMBER || !config->controlled_shutdown_enable || is_alone) {
        timer_start(broker->control_loop, &membership->leaving_timer, 0, finish_leaving);
        return;
    }
    membership->is_leaving = true;
    membership->controller_seen_ms = loop_now_ms(broker->control_loop);
    membership->leave_by_ms = membership->controller_seen_ms + config->request_timeout_ms;
    call_after(membership, 0);
    timer_start(broker->control_loop, &membership->leaving_timer, 0, check_leaving);
}

void membership_stop(struct membership *membership) {
    membership->is_stopped = true;
    timer_stop(membership->broker->control_loop, &membership->timer);
    timer_stop(membership->broker->control_loop, &membership->leaving_timer);
}
