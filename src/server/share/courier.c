#include "server/share/courier.h"

#include "metadata/topic_name.h"
#include "server/broker_links.h"

enum { RETRY_DELAY_MS = 20 };

struct courier {
    struct shard *shard;
    struct coordinator *coordinator;
    struct list resting; /* Calls that wait to be tried again. */
    bool is_stopped;
};

struct courier *courier_new(struct shard *shard, struct coordinator *coordinator) {
    struct courier *courier = NEW(struct courier);
    courier->shard = shard;
    courier->coordinator = coordinator;
    return courier;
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
    struct coordinator_place place;
    arena_free(state_call_arena(call));
    if (courier->is_stopped ||
        !coordinator_locate(&shard->view->image, SHARE_STATE_TOPIC, call->in.group_id, &place)) {
        end_attempt(call, COORDINATOR_NOT_AVAILABLE);
        return;
    }
    if (place.leader == shard->broker->node_id || call->stays_here) {
        call->operation = (struct operation){place.partition_index, decide, .done = decided};
        coordinator_submit(courier->coordinator, shard, &call->operation);
        return;
    }
    /* A partition of the state that is slow to commit must not hold up the others. */
    struct outbound *outbound = broker_links_reach(
        shard->links, place.leader, (struct lane){LANE_SHARE_STATE, place.partition_index});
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
    LIST_EACH(&courier->resting, struct state_call, call, link) {
        list_remove(&courier->resting, &call->link);
        timer_stop(courier->shard->loop, &call->timer);
        end_attempt(call, COORDINATOR_NOT_AVAILABLE);
    }
}

void courier_free(struct courier *courier) { free(courier); }
