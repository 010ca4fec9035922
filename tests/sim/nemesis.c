/* Faults, and an operator who does not wait for calm.
 *
 * Delays, losses, cuts, pauses, clean restarts and failovers come without limit. What may cost a
 * copy of a committed record is held to what replication promises (KIP-966): with a minimum of two
 * in sync, it survives one replica that loses records, provided that no other has an unclean
 * shutdown meanwhile. So from a whole cluster the nemesis may either *wound* one broker, or
 * *expose* it any number of times to things that lose nothing, such as kill -9 or a minimum of one.
 * Then it waits until the cluster is whole again. */
#include "controller/duties.h"
#include "controller/elections.h"
#include "controller/reassignments.h"
#include "controller/restore.h"
#include "controller/settings.h"
#include "metadata/replay.h"
#include "world.h"

static bool all_are_accounted_for(struct world *world, const struct image *image) {
    EACH_BROKER(world, broker) {
        const struct broker_state *state = image_find_broker(image, broker->node.id);
        if (!state || state->epoch != (broker->node.is_up ? broker->epoch : broker->clean_epoch))
            return false;
        for (int32_t i = 0; i < world->partition_count; i++)
            if (broker->partitions[i].is_damaged || broker->partitions[i].has_failed)
                return false;
    }
    return world->network.accusations_in_flight == 0;
}

static bool is_whole(struct world *world) {
    const struct voter_node *voter = voter_in_charge(world);
    const struct image *image = &world->journal.image;
    const struct topic_state *topic = image_find_topic_by_id(image, world->topic_id);
    if (!voter || !topic || voter->controller.image.sequence > image->sequence ||
        voter->gathered.size > 0 || !all_are_accounted_for(world, image) ||
        topic_config_resolve(voter->controller.config, &topic->settings).min_insync_replicas < 2)
        return false;
    TREE_EACH(&topic->partitions, struct partition_state, state) {
        if (state->isr_count < 2 || state->replica_count - state->removing_count < 2 ||
            state->offline_count > 0)
            return false;
    }
    return true;
}

static bool may_expose(struct world *world) {
    if (world->exposure != WOUNDED)
        world->exposure = EXPOSED;
    return world->exposure == EXPOSED;
}

static bool may_wound(struct world *world, const struct broker *broker) {
    if (world->exposure != WHOLE || !broker->node.is_up || broker->epoch < 0)
        return false;
    world->exposure = WOUNDED;
    world->wounded_id = broker->node.id;
    world->wounded_epoch = broker->epoch;
    return true;
}

static struct broker *any_broker(struct world *world) {
    return &world->brokers[random_between(world, 0, world->broker_count - 1)];
}

static int32_t any_partition(struct world *world) {
    return (int32_t)random_between(world, 0, world->partition_count - 1);
}

static struct node *any_node(struct world *world) {
    return chance(world, 75) ? &any_broker(world)->node
                             : &world->voters[world->journal.holder].node;
}

/* Often one at a delicate moment: as it is about to join an in-sync set, or as it leads. */
static struct broker *choose_victim(struct world *world) {
    EACH_BROKER(world, broker) {
        const struct hosted *hosted = &broker->partitions[any_partition(world)];
        const struct replica *replica = &hosted->replica;
        for (int32_t i = 0; hosted->is_open && replica->has_proposal && i < replica->follower_count;
             i++)
            if (replica->followers[i].is_proposed && !replica->followers[i].is_in_sync)
                return &world->brokers[replica->followers[i].id];
    }
    const struct partition_state *state =
        partition_in(world, &world->journal.image, any_partition(world));
    return state && state->leader != NO_BROKER && chance(world, 40) ? &world->brokers[state->leader]
                                                                    : any_broker(world);
}

static int64_t any_end_ms(struct world *world) {
    return world->now_ms + random_between(world, 50, 3 * SESSION_MS);
}

/* Processes and disks */

static void crash(struct world *world, struct broker *broker) {
    world->counters->crashes++;
    broker_stop(world, broker, false);
}

static void kill_broker(struct world *world) {
    struct broker *broker = choose_victim(world);
    if (broker->node.is_up && may_expose(world))
        crash(world, broker);
}

static void kill_every_broker(struct world *world) {
    EACH_BROKER(world, broker) {
        if (broker->node.is_up && may_expose(world))
            crash(world, broker);
    }
}

static void cut_power(struct world *world) {
    struct broker *broker = choose_victim(world);
    if (!may_wound(world, broker))
        return;
    trace(world, "broker %d loses power", broker->node.id);
    crash(world, broker);
    for (int32_t i = 0; i < world->partition_count; i++)
        world->counters->records_lost_from_disks +=
            disk_log_lose_power(&broker->partitions[i].log, &world->rng);
    if (chance(world, 50))
        broker_start(world, broker);
}

static void replace_disk(struct world *world) {
    struct broker *broker = choose_victim(world);
    if (!may_wound(world, broker))
        return;
    trace(world, "broker %d gets an empty disk", broker->node.id);
    crash(world, broker);
    broker->folder_id = uuid_random(&world->rng);
    for (int32_t i = 0; i < world->partition_count; i++)
        hosted_erase(&broker->partitions[i]);
}

static void spoil_replica(struct world *world) {
    struct broker *broker = choose_victim(world);
    int32_t index = any_partition(world);
    struct hosted *hosted = &broker->partitions[index];
    if (!hosted->is_open || !may_wound(world, broker))
        return;
    world->wounded_id = NO_BROKER; /* It loses nothing before the controller has been told. */
    *(chance(world, 50) ? &hosted->is_damaged : &hosted->has_failed) = true;
    trace(world, "broker %d, partition %d: %s", broker->node.id, index,
          hosted->is_damaged ? "damaged" : "its folder fails");
}

/* While a registration is on its way, the marker that this leaves may come to name an old epoch. */
static void shut_down_broker(struct world *world) {
    struct broker *broker = choose_victim(world);
    if (!broker->node.is_up ||
        ((broker->epoch < 0 || world->network.accusations_in_flight > 0) && !may_expose(world)))
        return;
    if (chance(world, 50))
        broker->is_leaving = true;
    else
        broker_stop(world, broker, true);
}

static void pause_node(struct world *world) {
    struct node *node = any_node(world);
    trace(world, "node %d is paused", node->id);
    node->paused_until_ms = any_end_ms(world);
}

static void kill_voter(struct world *world) {
    trace(world, "the active voter is killed");
    voter_stop(&world->voters[world->journal.holder]);
}

static void usurp_voter(struct world *world) {
    voter_take_over(world, &world->voters[random_between(world, 0, VOTER_COUNT - 1)]);
}

/* Every voter is lost. What a backup says of leaders is never used, so a fresh one is as good a
 * test as an old one. */
static void restore_from_backup(struct world *world) {
    if (!may_expose(world))
        return;
    trace(world, "the metadata is restored from a backup");
    for (struct voter_node *voter = world->voters; voter < world->voters + VOTER_COUNT; voter++)
        voter_stop(voter);
    EACH_BROKER(world, broker) {
        if (broker->node.is_up)
            broker_stop(world, broker, true);
    }
    struct image *image = &world->journal.image;
    struct buffer snapshot = {0};
    struct err err;
    int64_t sequence = restore_write_snapshot(image, world->now_ms, &snapshot);
    image_free(image);
    if (!image_replay(image, buffer_bytes(&snapshot), &err))
        violation(world, "the restored snapshot cannot be replayed: %.200s", err.message);
    image->sequence = sequence;
    buffer_free(&snapshot);
}

/* The network */

static void cut_link(struct world *world) {
    int32_t from = any_node(world)->id, to = any_node(world)->id;
    trace(world, "nothing gets from node %d to node %d", from, to);
    world->network.cut_until_ms[from][to] = any_end_ms(world);
}

static void split_network(struct world *world) {
    uint64_t side = chance(world, 50) ? UINT64_C(1) << choose_victim(world)->node.id
                                      : rng_below(&world->rng, 1 << NODE_COUNT);
    int64_t end_ms = any_end_ms(world);
    trace(world, "the nodes in mask %#x are cut off from the rest", (unsigned)side);
    for (int from = 0; from < NODE_COUNT; from++)
        for (int to = 0; to < NODE_COUNT; to++)
            if ((side >> from & 1) != (side >> to & 1))
                world->network.cut_until_ms[from][to] = end_ms;
}

/* Decisions of the controller that no message asks for. Any may be refused. */

struct order {
    struct controller *controller;
    const struct topic_state *topic;
    const struct partition_state *partition;
    struct controller_step step;
    struct err err;
};

static bool mistake_for_dead(struct world *world, struct order *order) {
    const struct broker *broker = choose_victim(world);
    controller_broker_is_gone(order->controller, broker->node.id, broker->epoch, &order->step);
    return true;
}

static bool elect_preferred(struct world *world, struct order *order) {
    (void)world;
    return controller_elect_leader(order->controller, order->topic, order->partition,
                                   ELECT_PREFERRED, &order->step, &order->err);
}

static bool reassign(struct world *world, struct order *order) {
    int32_t count = chance(world, 3) ? 1 : (int32_t)random_between(world, 2, world->broker_count);
    struct broker_set target = broker_set_of(order->step.arena, NULL, 0);
    while (target.count < count)
        broker_set_add(&target, any_broker(world)->node.id);
    return (count > 1 || may_expose(world)) &&
           controller_reassign(order->controller, order->topic, order->partition, target.ids, count,
                               true, &order->step, &order->err);
}

static bool cancel_reassignment(struct world *world, struct order *order) {
    return partition_is_reassigning(order->partition) && may_expose(world) &&
           controller_cancel_reassignment(order->controller, order->topic, order->partition,
                                          &order->step, &order->err);
}

static bool change_minimum(struct world *world, struct order *order) {
    static const char *const values[] = {"1", "2", "2", "2", "3"};
    struct setting_change change = {CONFIG_SET, "min.insync.replicas",
                                    values[rng_below(&world->rng, COUNT_OF(values))]};
    struct settings_request request = {CONFIG_RESOURCE_BROKER, "", false, &change, 1};
    if (!may_expose(world))
        return false;
    trace(world, "min.insync.replicas is set to %s", change.value);
    return controller_alter_settings(order->controller, &request, &order->step, &order->err);
}

static void give_order(struct world *world, bool (*decide)(struct world *, struct order *)) {
    struct voter_node *voter = voter_in_charge(world);
    const struct topic_state *topic =
        voter ? image_find_topic_by_id(&voter->controller.image, world->topic_id) : NULL;
    if (!topic)
        return;
    struct arena arena = {0};
    struct order order = {&voter->controller, topic,
                          topic_find_partition(topic, any_partition(world)),
                          voter_step(world, voter, &arena)};
    if (decide(world, &order))
        voter_settle(world, voter);
    arena_free(&arena);
}

/* Choosing */

static const struct fault {
    int weight;
    void (*inject)(struct world *world);
    bool (*decide)(struct world *world, struct order *order);
} faults[] = {
    {2, kill_broker},
    {1, kill_every_broker},
    {10, cut_power},
    {2, replace_disk},
    {2, spoil_replica},
    {3, shut_down_broker},
    {3, pause_node},
    {1, kill_voter},
    {1, usurp_voter},
    {1, restore_from_backup},
    {4, cut_link},
    {3, split_network},
    {4, .decide = mistake_for_dead},
    {3, .decide = elect_preferred},
    {3, .decide = reassign},
    {2, .decide = cancel_reassignment},
    {1, .decide = change_minimum},
};

static void strike(struct world *world, struct node *unused) {
    (void)unused;
    if (world->is_healed)
        return;
    int64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        total += faults[i].weight;
    size_t index = 0;
    for (int64_t pick = random_between(world, 0, total - 1); pick >= faults[index].weight; index++)
        pick -= faults[index].weight;
    const struct fault *fault = &faults[index];
    if (world->fault_mask >> index & 1)
        fault->inject ? fault->inject(world) : give_order(world, fault->decide);
    after(world, NULL, random_between(world, 1, world->max_calm_ms), strike);
}

/* Also the supervisor, which starts what has stopped. */
static void watch(struct world *world, struct node *unused) {
    (void)unused;
    EACH_BROKER(world, broker) {
        if (!broker->node.is_up && chance(world, 8))
            broker_start(world, broker);
    }
    for (struct voter_node *voter = world->voters; voter < world->voters + VOTER_COUNT; voter++)
        if (!voter->node.is_up && chance(world, 4))
            voter_start(world, voter);
    if (world->exposure != WHOLE && is_whole(world)) {
        trace(world, "the cluster is whole");
        world->exposure = WHOLE;
        world->wounded_id = NO_BROKER;
    }
    after(world, NULL, 20, watch);
}

/* Each seed has a climate of its own: a bug that needs one kind of fault often is hidden by others.
 */
void nemesis_start(struct world *world) {
    struct network *network = &world->network;
    network->loss_percent = chance(world, 50) ? 0 : (int)random_between(world, 1, 8);
    network->duplicate_percent = chance(world, 50) ? 0 : (int)random_between(world, 1, 20);
    for (int kind = 0; kind < MESSAGE_KIND_COUNT; kind++)
        network->late_percent[kind] = chance(world, 60) ? 0 : (int)random_between(world, 1, 10);
    if (chance(world, 50))
        network->late_percent[PROPOSE] = 100;
    if (world->txn && chance(world, 40))
        network->late_percent[TXN_MARK] = network->late_percent[TXN_END] = 30;
    world->fault_mask = (uint32_t)rng_next(&world->rng);
    world->fault_mask |= (uint32_t)rng_next(&world->rng);
    world->max_calm_ms = random_between(world, 60, 400);
    world->exposure = EXPOSED;
    world->wounded_id = NO_BROKER;
    after(world, NULL, 0, watch);
    after(world, NULL, 0, strike);
}

void nemesis_heal(struct world *world) {
    trace(world, "all is healed");
    world->is_healed = true;
    world->network =
        (struct network){.accusations_in_flight = world->network.accusations_in_flight};
}
