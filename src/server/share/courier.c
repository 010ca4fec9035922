#include "server/share/courier.h"

#include "base/table.h"
#include "base/text.h"
#include "group/groups.h"
#include "metadata/topic_name.h"

enum { RETRY_DELAY_MS = 20 };

struct route {
    struct table_entry entry;
    struct route_key {
        int32_t broker_id, lane;
    } key;
    int64_t broker_epoch;
    struct outbound *outbound;
};

struct courier {
    struct shard *shard;
    struct coordinator *coordinator;
    struct table routes;
    struct list resting; /* Calls that wait to be tried again. */
    bool is_stopped;
};

struct courier *courier_new(struct shard *shard, struct coordinator *coordinator) {
    struct courier *courier = NEW(struct courier);
    courier->shard = shard;
    courier->coordinator = coordinator;
    return courier;
}

static void close_route(struct courier *courier, struct route *route) {
    table_remove(&courier->routes, &route->entry);
    outbound_free(route->outbound);
    free(route);
}

void courier_view_changed(struct courier *courier) {
    TABLE_EACH(&courier->routes, struct route, route, entry) {
        const struct broker_state *broker =
            image_find_broker(&courier->shard->view->image, route->key.broker_id);
        if (!broker || broker->epoch != route->broker_epoch || broker->is_fenced)
            close_route(courier, route);
    }
}

/* Replies come in order, so each partition of the state has a lane of its own: one that is slow to
 * commit must not hold up the others. */
static struct outbound *reach(struct courier *courier, struct route_key key) {
    const struct shard *shard = courier->shard;
    const struct broker_state *broker = image_find_broker(&shard->view->image, key.broker_id);
    if (courier->is_stopped || !broker || broker->is_fenced || broker->endpoint_count == 0)
        return NULL;
    struct route *route = TABLE_FIND(&courier->routes, &key, sizeof(key), struct route, entry);
    if (route)
        return route->outbound;
    route = NEW(struct route);
    route->key = key;
    route->broker_epoch = broker->epoch;
    char *client_id = text_printf("broker-%d-share", shard->broker->node_id);
    struct outbound_options options = {
        .host = broker->endpoints[0].host,
        .port = broker->endpoints[0].port,
        .client_id = client_id,
        .connect_timeout_ms = shard->view->config->socket_connection_setup_timeout_ms,
        .max_response_bytes = INT32_MAX,
        .socket = {-1, -1},
    };
    route->outbound = outbound_new(shard->loop, shard->broker->read_pool, &options);
    free(client_id);
    table_add(&courier->routes, &route->entry, &route->key, sizeof(key));
    return route->outbound;
}

struct outbound *courier_reach(struct courier *courier, int32_t broker_id) {
    return reach(courier, (struct route_key){broker_id, -1});
}

static void report(struct task *task) {
    struct state_call *call = CONTAINER_OF(task, struct state_call, task);
    struct shard *shard = call->courier->shard;
    call->done(call);
    shard_release(shard);
}

static void attempt(struct state_call *call);

static void retry(struct timer *timer) {
    struct state_call *call = CONTAINER_OF(timer, struct state_call, timer);
    list_remove(&call->courier->resting, &call->link);
    attempt(call);
}

static void end_attempt(struct state_call *call, enum kafka_code code) {
    struct courier *courier = call->courier;
    struct loop *loop = courier->shard->loop;
    if (code != NO_ERROR)
        call->out = (struct share_state_response){(int16_t)code};
    if (code == NO_ERROR || call->stays_here || courier->is_stopped ||
        loop_now_ms(loop) + RETRY_DELAY_MS >= call->deadline_ms) {
        loop_post(loop, &call->task, report);
        return;
    }
    list_append(&courier->resting, &call->link);
    timer_start(loop, &call->timer, RETRY_DELAY_MS, retry);
}

static void decide(struct operation *operation, void *states, const struct image *image,
                   struct decision *decision) {
    struct state_call *call = CONTAINER_OF(operation, struct state_call, operation);
    share_states_decide(states, image, &call->in, &call->out, state_call_arena(call), decision);
}

static void decided(struct operation *operation) {
    end_attempt(CONTAINER_OF(operation, struct state_call, operation), operation->failure);
}

static void exchanged(struct exchange *exchange) {
    struct state_call *call = CONTAINER_OF(exchange, struct state_call, exchange);
    bool is_list = call->in.item_count == 1 && call->in.items[0].action == SHARE_LIST;
    if (exchange->has_failed)
        end_attempt(call, COORDINATOR_NOT_AVAILABLE);
    else if (call->out.error_code == NO_ERROR && !is_list &&
             call->out.result_count != call->in.item_count)
        end_attempt(call, UNKNOWN_SERVER_ERROR);
    else
        end_attempt(call, (enum kafka_code)call->out.error_code);
}

static void attempt(struct state_call *call) {
    struct courier *courier = call->courier;
    struct shard *shard = courier->shard;
    const struct topic_state *topic = image_find_topic(&shard->view->image, SHARE_STATE_TOPIC);
    arena_free(state_call_arena(call));
    if (!topic || topic_partition_count(topic) == 0 || courier->is_stopped) {
        end_attempt(call, COORDINATOR_NOT_AVAILABLE);
        return;
    }
    int32_t index = group_partition_for(call->in.group_id, topic_partition_count(topic));
    int32_t leader = topic_find_partition(topic, index)->leader;
    if (leader == shard->broker->node_id || call->stays_here) {
        call->operation = (struct operation){index, decide, .done = decided};
        coordinator_submit(courier->coordinator, shard, &call->operation);
        return;
    }
    struct outbound *outbound = reach(courier, (struct route_key){leader, index});
    call->exchange = (struct exchange){
        EXCHANGE(share_state, 0, 0, &call->in, &call->out),
        .arena = state_call_arena(call),
        .timeout_ms = MAX(call->deadline_ms - loop_now_ms(shard->loop), 1),
        .done = exchanged,
    };
    if (outbound)
        outbound_send(outbound, &call->exchange);
    else
        end_attempt(call, COORDINATOR_NOT_AVAILABLE);
}

void courier_send(struct courier *courier, struct state_call *call) {
    struct shard *shard = courier->shard;
    call->courier = courier;
    call->deadline_ms =
        loop_now_ms(shard->loop) + shard->view->config->share_coordinator_write_timeout_ms;
    shard_hold(shard);
    attempt(call);
}

void courier_stop(struct courier *courier) {
    courier->is_stopped = true;
    TABLE_EACH(&courier->routes, struct route, route, entry)
        close_route(courier, route);
    LIST_EACH(&courier->resting, struct state_call, call, link) {
        list_remove(&courier->resting, &call->link);
        timer_stop(courier->shard->loop, &call->timer);
        end_attempt(call, COORDINATOR_NOT_AVAILABLE);
    }
}

void courier_free(struct courier *courier) {
    ASSERT(!courier->routes.first);
    free(courier);
}
