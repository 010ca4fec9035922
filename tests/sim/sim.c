#include "base/logger.h"
#include "controller/topics.h"
#include "metadata/record.h"
#include "metadata/replay.h"
#include "world.h"

enum { STORM_MS = 12000, CALM_MS = 2000, RECOVERY_MS = 20000 };

static void trace_logged(void *context, enum logger_level level, const char *message) {
    (void)level;
    trace(context, "controller: %s", message);
}

static void choose_machines(struct world *world) {
    const struct machines *planted = world->options->machines;
    world->machines = real_machines;
#define PLANT(member)                                                                              \
    if (planted && planted->member)                                                                \
    world->machines.member = planted->member
    PLANT(set_state);
    PLANT(take_fetch);
    PLANT(judge_write);
    PLANT(register_broker);
    PLANT(alter_isr);
    PLANT(enlist);
    PLANT(end);
    PLANT(take_ending);
    PLANT(check_marker);
#undef PLANT
}

static void build(struct world *world) {
    char session[64];
    snprintf(session, sizeof(session), "broker.session.timeout.ms=%d", SESSION_MS);
    const char *const overrides[] = {
        session, "min.insync.replicas=2", "leader.imbalance.check.interval.seconds=3",
        "transaction.abort.timed.out.transaction.cleanup.interval.ms=50"};
    struct err err;
    world->config = broker_config_load(
        &(struct config_sources){.overrides = overrides, .override_count = COUNT_OF(overrides)},
        &err);
    struct buffer records = {0};
    WRITE_RECORD(&records, cluster_record, CLUSTER_ID);
    bool ok = world->config && image_replay(&world->journal.image, buffer_bytes(&records), &err);
    ASSERT(ok);
    buffer_free(&records);

    world->broker_count = (int32_t)random_between(world, 3, MAX_SIM_BROKERS);
    world->partition_count = (int32_t)random_between(world, 1, MAX_SIM_PARTITIONS);
    if (world->options->has_transactions) {
        world->partition_count = MAX_SIM_PARTITIONS;
        world->txn = NEW(struct txn_world);
        world->txn->protocol = chance(world, 70) ? TXN_PROTOCOL_2 : TXN_PROTOCOL_OLD;
    }
    world->sync_percent = (int)random_between(world, 0, 4);
    bool waits_for_sync = chance(world, 15);
    for (int32_t id = 0; id < NODE_COUNT; id++)
        node_of(world, id)->id = id;
    EACH_BROKER(world, broker) {
        broker->folder_id = uuid_random(&world->rng);
        broker->clean_epoch = -1;
        for (int32_t i = 0; i < world->partition_count; i++)
            broker->partitions[i].log.waits_for_sync = waits_for_sync;
        broker_start(world, broker);
    }
    for (int i = 0; i < VOTER_COUNT; i++)
        voter_start(world, &world->voters[i]);
    voter_take_over(world, &world->voters[0]);
}

static bool run_until(struct world *world, int64_t end_ms) {
    while (world->now_ms < end_ms && !world->result.violation[0]) {
        world_step(world);
        check_invariants(world);
    }
    return !world->result.violation[0];
}

/* Fails until the brokers have joined. */
static bool create_topic(struct world *world) {
    struct voter_node *voter = voter_in_charge(world);
    struct arena arena = {0};
    struct placement placement = placement_new(&arena, world->partition_count, 3);
    for (int32_t i = 0; i < placement.partition_count; i++)
        for (int32_t j = 0; j < placement.replica_count; j++)
            placement_replicas(&placement, i)[j] = (i + j) % world->broker_count;
    struct properties settings = {0};
    struct topic_spec spec = {TOPIC, world->partition_count, 3, &settings};
    struct controller_step step = voter_step(world, voter, &arena);
    struct err err;
    bool ok = controller_create_topic(&voter->controller, &spec, &placement, &step,
                                      &world->topic_id, &err);
    voter_settle(world, voter);
    arena_free(&arena);
    return ok;
}

static void play(struct world *world) {
    while (run_until(world, world->now_ms + 100) && !create_topic(world))
        if (world->now_ms > RECOVERY_MS)
            violation(world, "no progress: the brokers do not join");
    while (run_until(world, world->now_ms + 100) && !partition_in(world, &world->journal.image, 0))
        ;
    if (world->txn)
        clients_start(world);
    nemesis_start(world);
    run_until(world, world->now_ms + STORM_MS);
    nemesis_heal(world);
    /* Pauses and late messages outlast the storm. */
    run_until(world, world->now_ms + CALM_MS);
    int32_t first_value = world->next_value + 1;
    int32_t first_number = world->txn ? (int32_t)world->txn->transactions.count : 0;
    int64_t deadline_ms = world->now_ms + RECOVERY_MS;
    const char *lack = NULL;
    while (run_until(world, world->now_ms + 50) && world->now_ms <= deadline_ms) {
        lack = check_recovery(world, first_value);
        if (!lack && world->txn)
            lack = check_transactions_recover(world, first_number);
        if (!lack)
            break;
    }
    if (world->txn)
        check_transactions(world);
    if (lack)
        violation(world, "no progress: %s", lack);
}

static void txn_world_free(struct txn_world *txn) {
    if (!txn)
        return;
    ARRAY_FREE(&txn->payloads);
    ARRAY_FREE(&txn->transactions);
    ARRAY_FREE(&txn->clients);
    arena_free(&txn->arena);
    free(txn);
}

static void demolish(struct world *world) {
    for (int i = 0; i < VOTER_COUNT; i++)
        voter_stop(&world->voters[i]);
    EACH_BROKER(world, broker) {
        if (broker->node.is_up)
            broker_stop(world, broker, false);
        for (int32_t i = 0; i < world->partition_count; i++)
            hosted_erase(&broker->partitions[i]);
    }
    for (int32_t i = 0; i < world->partition_count; i++)
        ARRAY_FREE(&world->committed[i]);
    world_drop_events(world);
    txn_world_free(world->txn);
    image_free(&world->journal.image);
    shared_unref(world->config);
    free(world);
}

struct sim_result sim_run(const struct sim_options *options) {
    struct world *world = NEW(struct world);
    world->options = options;
    world->counters = options->counters;
    world->rng = rng_from_seed(options->seed);
    logger_set_sink(trace_logged, world);
    choose_machines(world);
    build(world);
    play(world);
    struct sim_result result = world->result;
    demolish(world);
    logger_set_sink(NULL, NULL);
    return result;
}
