/* A voter, as server/control runs one: it replays its decisions at once, has one append in flight,
 * and holds each answer until that rests on committed entries. One that has been replaced goes on
 * deciding until the journal tells it so. */
#include "controller/duties.h"
#include "metadata/record.h"
#include "metadata/replay.h"
#include "world.h"

enum { TICK_MS = 50, CLAIM_CHECK_MS = 500, TAKEOVER_MS = 300 };

static struct voter_node *voter_of(struct node *node) {
    return CONTAINER_OF(node, struct voter_node, node);
}

static void resign(struct voter_node *voter) {
    voter->is_active = false;
    controller_free(&voter->controller);
    image_free(&voter->committed);
    buffer_free(&voter->gathered);
    buffer_free(&voter->appending);
    voter->replayed_size = 0;
    ARRAY_FREE(&voter->answers);
}

static void release_answers(struct world *world, struct voter_node *voter) {
    size_t count = 0;
    for (; count < voter->answers.count; count++) {
        const struct held_answer *held = &voter->answers.items[count];
        if (held->sequence > voter->committed.sequence)
            break;
        send_message(world, &voter->node, held->message.to, held->message);
    }
    if (count > 0)
        ARRAY_REMOVE(&voter->answers, 0, count);
}

static void commit(struct world *world, struct bytes records) {
    struct image next = image_copy(&world->journal.image);
    struct err err;
    if (image_replay(&next, records, &err))
        check_transition(world, &next);
    else
        violation(world, "the journal cannot be replayed: %.200s", err.message);
    next.sequence++;
    image_free(&world->journal.image);
    world->journal.image = next;
}

static void append_gathered(struct world *world, struct voter_node *voter);

static void append_returned(struct world *world, struct node *node) {
    struct voter_node *voter = voter_of(node);
    if (voter->epoch != world->journal.epoch) {
        resign(voter);
        return;
    }
    buffer_free(&voter->appending);
    image_free(&voter->committed);
    voter->committed = image_copy(&world->journal.image);
    voter->confirmed_ms = world->now_ms;
    release_answers(world, voter);
    append_gathered(world, voter);
}

/* The voter may stop between this and hearing of it. */
static void append_arrived(struct world *world, struct node *node) {
    struct voter_node *voter = voter_of(node);
    if (voter->epoch == world->journal.epoch)
        commit(world, buffer_bytes(&voter->appending));
    after(world, node, random_between(world, 1, 5), append_returned);
}

static void append_gathered(struct world *world, struct voter_node *voter) {
    if (voter->appending.size > 0 || voter->gathered.size == 0)
        return;
    voter->appending = voter->gathered;
    voter->gathered = (struct buffer){0};
    voter->replayed_size = 0;
    voter->controller.image.sequence++;
    bool is_slow = !world->is_healed && chance(world, 5);
    after(world, &voter->node, random_between(world, 1, is_slow ? 400 : 5), append_arrived);
}

struct controller_step voter_step(struct world *world, struct voter_node *voter,
                                  struct arena *arena) {
    return (struct controller_step){world->now_ms, world->now_ms, &world->rng, arena,
                                    &voter->gathered};
}

void voter_settle(struct world *world, struct voter_node *voter) {
    struct buffer *gathered = &voter->gathered;
    if (gathered->size > voter->replayed_size)
        controller_replay(&voter->controller,
                          (struct bytes){gathered->data + voter->replayed_size,
                                         gathered->size - voter->replayed_size});
    voter->replayed_size = gathered->size;
    append_gathered(world, voter);
}

struct voter_node *voter_in_charge(struct world *world) {
    struct voter_node *voter = &world->voters[world->journal.holder];
    return voter->is_active && voter->node.paused_until_ms <= world->now_ms ? voter : NULL;
}

/* It loads the metadata from a snapshot, which must then say all that the journal does. */
void voter_take_over(struct world *world, struct voter_node *voter) {
    if (!voter->node.is_up || voter->is_active || voter->node.paused_until_ms > world->now_ms)
        return;
    trace(world, "voter %d takes over", voter->node.id);
    world->counters->controller_failovers++;
    voter->epoch = ++world->journal.epoch;
    world->journal.holder = (int32_t)(voter - world->voters);
    struct buffer snapshot = {0};
    struct err err;
    image_write_snapshot(&world->journal.image, world->now_ms, &snapshot);
    if (!image_replay(&voter->committed, buffer_bytes(&snapshot), &err))
        violation(world, "a snapshot cannot be replayed: %.200s", err.message);
    buffer_free(&snapshot);
    voter->committed.sequence = world->journal.image.sequence;
    voter->is_active = true;
    voter->ticked_ms = voter->confirmed_ms = world->now_ms;
    controller_init(&voter->controller, &voter->committed, world->config);
    struct arena arena = {0};
    struct controller_step step = voter_step(world, voter, &arena);
    controller_activate(&voter->controller, &step);
    voter_settle(world, voter);
    arena_free(&arena);
}

static void do_duties(struct world *world, struct voter_node *voter) {
    int64_t late_ms = world->now_ms - voter->ticked_ms - TICK_MS;
    if (late_ms > TICK_MS)
        controller_extend_sessions(&voter->controller, late_ms);
    voter->ticked_ms = world->now_ms;
    struct arena arena = {0};
    struct controller_step step = voter_step(world, voter, &arena);
    while (controller_do_next_duty(&voter->controller, &step))
        voter_settle(world, voter);
    arena_free(&arena);
    if (voter->appending.size > 0 || world->now_ms - voter->confirmed_ms < CLAIM_CHECK_MS)
        return;
    voter->confirmed_ms = world->now_ms;
    if (voter->epoch != world->journal.epoch)
        resign(voter);
}

static void tick(struct world *world, struct node *node) {
    struct voter_node *voter = voter_of(node);
    if (voter->is_active)
        do_duties(world, voter);
    else if (world->now_ms - world->voters[world->journal.holder].ticked_ms > TAKEOVER_MS)
        voter_take_over(world, voter);
    after(world, node, TICK_MS, tick);
}

void voter_start(struct world *world, struct voter_node *voter) {
    voter->node = (struct node){voter->node.id, .is_up = true, .run = voter->node.run + 1};
    after(world, &voter->node, random_between(world, 1, TICK_MS), tick);
}

void voter_stop(struct voter_node *voter) {
    voter->node.is_up = false;
    resign(voter);
}

/* Calls */

static void hold_answer(struct voter_node *voter, const struct message *call,
                        struct message answer) {
    answer.to = call->from;
    answer.to_run = call->from_run;
    int64_t sequence = voter->controller.image.sequence + (voter->gathered.size > 0);
    ARRAY_PUSH(&voter->answers, (struct held_answer){sequence, answer});
}

static void decide_registration(struct world *world, struct voter_node *voter,
                                const struct message *call, struct controller_step *step) {
    struct register_broker_request_endpoint endpoint = {"PLAINTEXT", "broker", 9092 + call->from};
    struct uuid folder_id = call->folder_id;
    struct register_broker_request request = {
        .broker_id = call->from,
        .cluster_id = CLUSTER_ID,
        .incarnation_id = call->incarnation_id,
        .previous_broker_epoch = call->broker_epoch,
        .min_level = 1,
        .max_level = 1,
        .endpoints = &endpoint,
        .endpoint_count = 1,
        .directories = &folder_id,
        .directory_count = 1,
    };
    struct message answer = {REGISTERED};
    struct err err;
    if (world->machines.register_broker(&voter->controller, &request, false, step,
                                        &answer.broker_epoch, &err))
        hold_answer(voter, call, answer);
}

static void decide_heartbeat(struct voter_node *voter, const struct message *call,
                             struct controller_step *step) {
    struct broker_heartbeat_request request = {call->from, call->broker_epoch, call->is_ready,
                                               call->wants_shutdown};
    struct message answer = {HEARTBEAT_ANSWERED, .wants_shutdown = call->wants_shutdown};
    struct err err;
    if (!controller_heartbeat(&voter->controller, &request, step, &answer.is_fenced, &err))
        answer.code = err.code;
    hold_answer(voter, call, answer);
}

static void decide_on_replica(struct world *world, struct voter_node *voter,
                              const struct message *call, struct controller_step *step) {
    const struct controller *controller = &voter->controller;
    struct err err;
    if (!controller_identify_broker(controller, call->from, call->broker_epoch, &err))
        return;
    struct alter_isr_request_partition proposal = call->proposal;
    proposal.members = (struct alter_isr_request_member *)call->members;
    if (call->kind == PROPOSE
            ? world->machines.alter_isr(controller, call->from, &proposal, step, &err)
            : controller_report_replica(controller, call->from, &call->report, step, &err))
        return;
    world->counters->ineligible_replicas += err.code == INELIGIBLE_REPLICA;
    if (err.code == INVALID_REQUEST && voter->epoch == world->journal.epoch)
        violation(world, "broker %d made an invalid request: %.200s", call->from, err.message);
}

void voter_receive(struct world *world, struct voter_node *voter, const struct message *message) {
    if (!voter->is_active)
        return;
    if (message->kind == FOLLOW) {
        if (voter->committed.sequence > message->sequence)
            answer_message(world, message,
                           (struct message){METADATA, .image = image_copy(&voter->committed)});
        return;
    }
    struct arena arena = {0};
    struct controller_step step = voter_step(world, voter, &arena);
    if (message->kind == REGISTER)
        decide_registration(world, voter, message, &step);
    else if (message->kind == HEARTBEAT)
        decide_heartbeat(voter, message, &step);
    else
        decide_on_replica(world, voter, message, &step);
    voter_settle(world, voter);
    arena_free(&arena);
    release_answers(world, voter);
}
