/* A broker's life, as in server/control/membership.c: it registers, uses only metadata that has its
 * own registration, and never fences itself. A supervisor starts it again whenever it stops. */
#include "controller/duties.h"
#include "world.h"

#include <inttypes.h>

enum { TICK_MS = 20, HEARTBEAT_MS = 100, FOLLOW_MS = 30 };

void broker_call_controller(struct world *world, struct broker *broker, struct message message) {
    int64_t index =
        chance(world, 80) ? world->journal.holder : random_between(world, 0, VOTER_COUNT - 1);
    send_message(world, &broker->node, world->voters[index].node.id, message);
}

static void heartbeat(struct world *world, struct broker *broker) {
    struct message message = {HEARTBEAT, .broker_epoch = broker->epoch,
                              .is_ready = broker->config != NULL,
                              .wants_shutdown = broker->is_leaving};
    if (broker->epoch < 0)
        message = (struct message){REGISTER, .broker_epoch = broker->previous_epoch,
                                   .incarnation_id = broker->incarnation_id,
                                   .folder_id = broker->folder_id};
    broker_call_controller(world, broker, message);
    broker->next_heartbeat_ms = world->now_ms + HEARTBEAT_MS;
}

static void tick(struct world *world, struct node *node) {
    struct broker *broker = CONTAINER_OF(node, struct broker, node);
    if (world->now_ms >= broker->next_heartbeat_ms)
        heartbeat(world, broker);
    if (broker->epoch >= 0 && world->now_ms >= broker->next_follow_ms) {
        broker_call_controller(world, broker,
                               (struct message){FOLLOW, .sequence = broker->image.sequence});
        broker->next_follow_ms = world->now_ms + FOLLOW_MS;
    }
    for (int32_t i = 0; i < world->partition_count; i++)
        hosted_tick(world, broker, i);
    after(world, node, random_between(world, TICK_MS / 2, TICK_MS * 3 / 2), tick);
}

void broker_start(struct world *world, struct broker *broker) {
    trace(world, "broker %d starts", broker->node.id);
    broker->node = (struct node){broker->node.id, .is_up = true, .run = broker->node.run + 1};
    broker->incarnation_id = uuid_random(&world->rng);
    broker->previous_epoch = broker->clean_epoch;
    broker->epoch = broker->clean_epoch = -1;
    broker->is_leaving = false;
    broker->next_heartbeat_ms = broker->next_follow_ms = 0;
    after(world, &broker->node, 1, tick);
}

/* As when a probe of its port is refused. */
static void notice_that_it_is_gone(struct world *world, const struct broker *broker) {
    struct voter_node *voter = voter_in_charge(world);
    if (!voter)
        return;
    struct arena arena = {0};
    struct controller_step step = voter_step(world, voter, &arena);
    controller_broker_is_gone(&voter->controller, broker->node.id, broker->epoch, &step);
    voter_settle(world, voter);
    arena_free(&arena);
}

void broker_stop(struct world *world, struct broker *broker, bool is_clean) {
    trace(world, "broker %d stops %s", broker->node.id, is_clean ? "cleanly" : "uncleanly");
    broker->node.is_up = false;
    for (int32_t i = 0; i < world->partition_count; i++) {
        struct hosted *hosted = &broker->partitions[i];
        if (is_clean && hosted->is_open)
            disk_log_sync(&hosted->log, hosted->replica.high_watermark);
        hosted_close(hosted);
    }
    broker->clean_epoch = is_clean ? broker->epoch : -1;
    image_free(&broker->image);
    shared_unref(broker->config);
    broker->config = NULL;
    if (chance(world, 50))
        notice_that_it_is_gone(world, broker);
}

static void adopt(struct world *world, struct broker *broker, const struct image *image) {
    const struct broker_state *own = image_find_broker(image, broker->node.id);
    if (image->sequence <= broker->image.sequence || !own || own->epoch < broker->epoch)
        return;
    if (own->epoch > broker->epoch) { /* A registration of an earlier run has arrived late. */
        broker_stop(world, broker, true);
        return;
    }
    bool is_first = !broker->config;
    if (is_first || !tree_is_same(&image->broker_settings, &broker->image.broker_settings)) {
        shared_unref(broker->config);
        broker->config = image_broker_config(image, world->config);
    }
    image_free(&broker->image);
    broker->image = image_copy(image);
    for (int32_t i = 0; i < world->partition_count; i++)
        hosted_update(world, broker, i);
    if (is_first)
        heartbeat(world, broker);
}

void broker_receive(struct world *world, struct broker *broker, const struct message *message) {
    switch (message->kind) {
    case REGISTERED:
        if (broker->epoch < 0) {
            trace(world, "broker %d has epoch %" PRId64, broker->node.id, message->broker_epoch);
            broker->epoch = message->broker_epoch;
        }
        break;
    case HEARTBEAT_ANSWERED:
        if (message->code == STALE_BROKER_EPOCH ||
            (message->code == NO_ERROR && message->wants_shutdown && message->is_fenced))
            broker_stop(world, broker, true);
        else if (message->code == BROKER_ID_NOT_REGISTERED)
            violation(world, "broker %d is told that it is not registered", broker->node.id);
        break;
    case METADATA: adopt(world, broker, &message->image); break;
    case FETCH:
    case FETCHED: hosted_receive(world, broker, message); break;
    default: txn_leader_receive(world, broker, message);
    }
}
