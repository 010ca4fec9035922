/* bench_assign MEMBERS TOPICS PARTITIONS_A_TOPIC ROUNDS: takes a consumer group's state machine
 * through its first assignment and a further member's, on 30 brokers in 10 racks. For each round it
 * prints, in milliseconds, the worker's time for each, and the longest step on the event loop. */
#include "base/logger.h"
#include "base/text.h"
#include "group/errand.h"
#include "group/group.h"
#include "metadata/record.h"
#include "metadata/replay.h"
#include "os/clock.h"

#include <stdio.h>

enum { BROKER_COUNT = 30, RACK_COUNT = 10, REPLICA_COUNT = 3 };

struct bench {
    int32_t member_count, topic_count, partitions_a_topic, round_count;
    const char **topics;
    struct arena arena;
    struct rng rng;
    struct image image;
    struct groups *groups;
    struct decision decision;
    struct errand *errand;
    int64_t longest_step_us;
};

static const char *rack_name(struct bench *bench, int32_t number) {
    return arena_printf(&bench->arena, "rack-%d", number % RACK_COUNT);
}

static void make_cluster(struct bench *bench) {
    struct buffer records = {0};
    for (int32_t id = 0; id < BROKER_COUNT; id++)
        WRITE_RECORD(&records, broker_record, .broker_id = id, .rack = rack_name(bench, id),
                     .cordoned_log_dirs = "");
    bench->topics = ARENA_ARRAY(&bench->arena, const char *, bench->topic_count);
    for (int32_t t = 0; t < bench->topic_count; t++) {
        struct uuid id = uuid_random(&bench->rng);
        bench->topics[t] = arena_printf(&bench->arena, "topic-%d", t);
        WRITE_RECORD(&records, topic_record, id, bench->topics[t]);
        for (int32_t index = 0; index < bench->partitions_a_topic; index++) {
            int32_t replicas[REPLICA_COUNT] = {(int32_t)rng_below(&bench->rng, BROKER_COUNT)};
            for (int i = 1; i < REPLICA_COUNT; i++)
                replicas[i] =
                    (replicas[i - 1] + 1 + (int32_t)rng_below(&bench->rng, 4)) % BROKER_COUNT;
            WRITE_RECORD(&records, partition_record, id, index, .leader = NO_BROKER,
                         .last_known_leader = NO_BROKER, .replicas = replicas,
                         .replica_count = REPLICA_COUNT);
        }
    }
    struct err err;
    bool is_sound = image_replay(&bench->image, buffer_bytes(&records), &err);
    ASSERT(is_sound);
    buffer_free(&records);
}

static void end_step(struct bench *bench, int64_t start_us) {
    groups_settle(bench->groups, &bench->decision);
    decision_clear_records(&bench->decision);
    bench->decision.notes.size = 0;
    int64_t step_us = clock_now_us() - start_us;
    bench->longest_step_us = MAX(bench->longest_step_us, step_us);
    if (!bench->errand)
        bench->errand = groups_take_errand(bench->groups);
}

/* A member that joins again has given up all that it had. */
static void join(struct bench *bench, int32_t member, int32_t topic_count) {
    struct arena arena = {0};
    struct consumer_group_heartbeat_request in = {"g",
                                                  arena_printf(&arena, "member-%d", member),
                                                  .rack_id = rack_name(bench, member),
                                                  .rebalance_timeout_ms = 60000,
                                                  .subscribed_topic_names = bench->topics,
                                                  .subscribed_topic_name_count = topic_count};
    struct consumer_group_heartbeat_response out = {0};
    struct err err;
    int64_t start_us = clock_now_us();
    bool ok = groups_consumer_heartbeat(
        bench->groups, &(struct consumer_heartbeat){&in, &out, &arena, 1, "bench", "/localhost"},
        &bench->decision, &err);
    ASSERT(ok);
    end_step(bench, start_us);
    arena_free(&arena);
}

/* Returns the worker's time. */
static double run_errand(struct bench *bench) {
    struct errand *errand = bench->errand;
    ASSERT(errand);
    bench->errand = NULL;
    int64_t start_us = clock_now_us();
    errand->work(errand, (struct topic_gate){0});
    int64_t end_us = clock_now_us();
    groups_finish_errand(bench->groups, errand, &bench->decision);
    errand_free(errand);
    end_step(bench, end_us);
    return (double)(end_us - start_us) / 1000;
}

static void check_is_even_and_local(const struct bench *bench) {
    const struct modern_group *modern = groups_find(bench->groups, "g")->modern;
    int32_t total = 0, quota = bench->topic_count * bench->partitions_a_topic /
                               (int32_t)modern_member_count(modern);
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        ASSERT(set_count(member->target) == quota || set_count(member->target) == quota + 1);
        SET_EACH(member->target, item) {
            const struct partition_state *partition = topic_find_partition(
                image_find_topic_by_id(&bench->image, item->key.topic_id), item->key.index);
            for (int i = 0; i < REPLICA_COUNT; i++)
                total += text_equal(image_find_broker(&bench->image, partition->replicas[i])->rack,
                                    member->profile.rack_id);
        }
    }
    ASSERT(total == bench->topic_count * bench->partitions_a_topic);
}

static void run_round(struct bench *bench, const struct broker_config *config) {
    bench->groups = groups_new(config);
    bench->longest_step_us = 0;
    groups_observe(bench->groups, &bench->image, config);
    /* The first comes with no topics and the rest within the interval, so all start from nothing.
     */
    join(bench, 0, 0);
    for (int32_t member = 0; member < bench->member_count; member++)
        join(bench, member, bench->topic_count);
    bench->decision.wall_ms += MINUTE_MS;
    join(bench, 0, bench->topic_count);
    double first_ms = run_errand(bench);
    check_is_even_and_local(bench);
    for (int32_t member = 0; member < bench->member_count; member++)
        join(bench, member, bench->topic_count);
    bench->decision.wall_ms += MINUTE_MS;
    join(bench, bench->member_count, bench->topic_count);
    double further_ms = run_errand(bench);
    check_is_even_and_local(bench);
    printf("%.2f %.2f %.2f\n", first_ms, further_ms, (double)bench->longest_step_us / 1000);
    groups_free(bench->groups);
}

int main(int count, char **arguments) {
    struct bench bench = {.rng = rng_from_seed(1)};
    if (count != 5 || !text_to_i32(arguments[1], &bench.member_count) ||
        !text_to_i32(arguments[2], &bench.topic_count) ||
        !text_to_i32(arguments[3], &bench.partitions_a_topic) ||
        !text_to_i32(arguments[4], &bench.round_count)) {
        fputs("usage: bench_assign MEMBERS TOPICS PARTITIONS_A_TOPIC ROUNDS\n", stderr);
        return 2;
    }
    logger_set_level(LOGGER_ERROR);
    struct err err;
    struct broker_config *config = broker_config_load(&(struct config_sources){0}, &err);
    ASSERT(config);
    bench.decision =
        (struct decision){.wall_ms = DAY_MS, .rng = &bench.rng, .max_batch_bytes = MIB};
    make_cluster(&bench);
    for (int32_t round = 0; round < bench.round_count; round++)
        run_round(&bench, config);
    decision_free(&bench.decision);
    image_free(&bench.image);
    arena_free(&bench.arena);
    shared_unref(config);
    return 0;
}
