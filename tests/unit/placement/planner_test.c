#include "clusters.h"

#include "placement/planner.h"

enum { MAX_BROKERS = 12 };

struct cluster {
    struct layout layout;
    struct usable_brokers usable;
    struct layout_broker brokers[MAX_BROKERS];
    struct layout_topic topics[4];
    struct layout_partition partitions[600];
};

/* As for cluster_of(). A broker that is fenced is held. */
static struct cluster *cluster_new(struct test *t, struct usable_brokers usable) {
    struct cluster *cluster = ARENA_NEW(t->arena, struct cluster);
    cluster->usable = usable;
    cluster->layout = (struct layout){cluster->brokers, cluster->topics, cluster->partitions,
                                      usable.count, COUNT_OF(cluster->topics)};
    for (int32_t i = 0; i < usable.count; i++)
        cluster->brokers[i] = (struct layout_broker){
            i, usable.items[i].rack, usable.items[i].is_fenced ? BROKER_HELD : BROKER_OPEN};
    for (size_t i = 0; i < COUNT_OF(cluster->topics); i++)
        cluster->topics[i].name = "t";
    return cluster;
}

static struct layout_partition *add(struct cluster *cluster, int32_t topic, const int32_t *ids,
                                    int32_t count) {
    int32_t index = cluster->layout.partition_count++;
    cluster->partitions[index] = (struct layout_partition){topic, index, {ids, count}, count};
    return &cluster->partitions[index];
}

/* On the first brokers. */
static void add_topic(struct test *t, struct cluster *cluster, int32_t topic, int32_t broker_count,
                      struct placement_spec spec) {
    struct placement placement =
        place(t, STRIPED, (struct usable_brokers){cluster->usable.items, broker_count}, spec);
    for (int32_t i = 0; i < spec.partition_count; i++)
        add(cluster, topic, placement_replicas(&placement, i), spec.replica_count);
}

/* Checks that no step weakens a partition, and that another plan would then be empty. */
static struct plan carry_out(struct test *t, struct cluster *cluster, struct plan_options options) {
    struct plan plan, next;
    EXPECT_OK(plan_make(&cluster->layout, options, t->arena, &plan, t->err));
    for (const struct plan_step *step = plan.steps; step < plan.steps + plan.step_count; step++) {
        struct layout_partition *partition = &cluster->partitions[step->partition];
        int before = layout_count_racks(&cluster->layout, partition->replicas);
        EXPECT(!partition->is_held && step->replicas.count == partition->wanted_count);
        EXPECT(options.allows_fewer_racks || layout_count_racks(&cluster->layout, step->replicas) >=
                                                 MIN(before, partition->wanted_count));
        partition->replicas = step->replicas;
    }
    EXPECT_OK(plan_make(&cluster->layout, options, t->arena, &next, t->err));
    EXPECT_INT(next.step_count, 0);
    return plan;
}

/* Each broker's replicas, of one topic or of all for -1; or its leaders. */
static const char *loads(struct test *t, const struct cluster *cluster, int32_t topic,
                         bool of_leaders) {
    int counts[MAX_BROKERS] = {0};
    for (int32_t i = 0; i < cluster->layout.partition_count; i++) {
        const struct layout_partition *partition = &cluster->partitions[i];
        for (int32_t j = 0; j < (of_leaders ? 1 : partition->replicas.count); j++)
            counts[partition->replicas.ids[j]] += topic < 0 || partition->topic == topic;
    }
    const char *text = "";
    for (int32_t i = 0; i < cluster->layout.broker_count; i++)
        text = arena_printf(t->arena, "%s%s%d", text, i > 0 ? " " : "", counts[i]);
    return text;
}

#define EXPECT_REPLICAS(text) EXPECT_TEXT(loads(t, cluster, -1, false), text)
#define EXPECT_LEADERS(text) EXPECT_TEXT(loads(t, cluster, -1, true), text)
#define USUAL ((struct plan_options){0})

TEST(planner, three_brokers_grow_to_six_and_shrink_back) {
    struct cluster *cluster = cluster_new(t, cluster_of(t, "abcabc"));
    for (int32_t topic = 0; topic < 4; topic++)
        add_topic(t, cluster, topic, 3, (struct placement_spec){0, 6, 3});
    EXPECT_INT(carry_out(t, cluster, USUAL).move_count, 36);
    EXPECT_REPLICAS("12 12 12 12 12 12");
    EXPECT_LEADERS("4 4 4 4 4 4");
    for (int32_t topic = 0; topic < 4; topic++)
        EXPECT_TEXT(loads(t, cluster, topic, false), "3 3 3 3 3 3");

    for (int i = 3; i < 6; i++)
        cluster->brokers[i].role = BROKER_DRAINED;
    EXPECT_INT(carry_out(t, cluster, USUAL).move_count, 36);
    EXPECT_REPLICAS("24 24 24 0 0 0");
    EXPECT_LEADERS("8 8 8 0 0 0");
}

TEST(planner, the_replication_factor_rises_and_falls) {
    struct cluster *cluster = cluster_new(t, cluster_of(t, "aabbcc"));
    add_topic(t, cluster, 0, 6, (struct placement_spec){0, 12, 1});
    const int32_t factors[] = {3, 2, 4};
    const int64_t moves[] = {24, 0, 24};
    const char *const expected[] = {"6 6 6 6 6 6", "4 4 4 4 4 4", "8 8 8 8 8 8"};
    for (size_t round = 0; round < COUNT_OF(factors); round++) {
        for (int32_t i = 0; i < 12; i++)
            cluster->partitions[i].wanted_count = factors[round];
        EXPECT_INT(carry_out(t, cluster, USUAL).move_count, moves[round]);
        EXPECT_REPLICAS(expected[round]);
    }
}

TEST(planner, a_drain_that_would_cost_a_rack_or_a_replica_is_refused_or_skipped) {
    struct cluster *cluster = cluster_new(t, cluster_of(t, "aabc"));
    add(cluster, 0, (int32_t[]){0, 2, 3}, 3);
    add(cluster, 0, (int32_t[]){3, 1}, 2);
    cluster->brokers[3].role = BROKER_DRAINED;
    struct plan plan;
    EXPECT_ERROR(plan_make(&cluster->layout, USUAL, t->arena, &plan, t->err),
                 INVALID_REPLICA_ASSIGNMENT, "t-0 would go from 3 racks to 2");
    EXPECT_INT(carry_out(t, cluster, (struct plan_options){.skips_impossible = true}).skipped_count,
               1);
    EXPECT_REPLICAS("1 1 2 1");
    carry_out(t, cluster, (struct plan_options){.allows_fewer_racks = true});
    EXPECT_REPLICAS("1 2 2 0");
    cluster->brokers[0].role = BROKER_DRAINED;
    EXPECT_ERROR(plan_make(&cluster->layout, USUAL, t->arena, &plan, t->err),
                 INVALID_REPLICATION_FACTOR, "to have 3 replicas, but only 2 brokers");
}

TEST(planner, what_is_held_stays) {
    struct cluster *cluster = cluster_new(t, cluster_of(t, "aAaa"));
    for (int i = 0; i < 6; i++)
        add(cluster, 0, ARENA_ARRAY(t->arena, int32_t, 1), 1)->is_held = i < 4;
    for (int i = 0; i < 9; i++)
        add(cluster, 0, arena_copy(t->arena, &(int32_t){1}, sizeof(int32_t)), 1);
    carry_out(t, cluster, USUAL);
    EXPECT_REPLICAS("4 9 1 1");
}

TEST(planner, leaders_stay_in_their_topics_racks_and_so_does_a_replica) {
    struct cluster *cluster = cluster_new(t, cluster_of(t, "aabbcc"));
    cluster->topics[0] = (struct layout_topic){"t", (const char *[]){"b"}, 1};
    add_topic(t, cluster, 0, 4, (struct placement_spec){0, 12, 2});
    carry_out(t, cluster, USUAL);
    EXPECT_REPLICAS("3 3 6 6 3 3");
    EXPECT_LEADERS("0 0 6 6 0 0");
}

TEST(planner, with_priority_for_brokers_two_racks_are_enough_but_none_is_given_up) {
    struct cluster *cluster = cluster_new(t, cluster_of(t, "aabc"));
    add(cluster, 0, (int32_t[]){0, 1, 2}, 3);
    add(cluster, 0, (int32_t[]){1, 0, 3}, 3);
    add(cluster, 0, (int32_t[]){3, 0, 2}, 3);
    EXPECT_INT(carry_out(t, cluster, (struct plan_options){PRIORITY_BROKER}).move_count, 0);
    EXPECT_INT(carry_out(t, cluster, USUAL).move_count, 2);
}

static struct cluster *random_layout(struct test *t, int32_t max_brokers, int32_t partition_count) {
    struct cluster *cluster = cluster_new(t, random_cluster(t, max_brokers));
    int32_t count = cluster->usable.count;
    for (int32_t i = 0; i < count; i++)
        cluster->brokers[i].role = i > 0 && random_up_to(t, 6) == 1 ? BROKER_DRAINED : BROKER_OPEN;
    int32_t in_use = random_up_to(t, count);
    for (int32_t i = 0; i < partition_count; i++) {
        int32_t *ids = ARENA_ARRAY(t->arena, int32_t, in_use);
        for (int32_t j = 0; j < in_use; j++) {
            int32_t other = random_up_to(t, j + 1) - 1;
            ids[j] = ids[other];
            ids[other] = j;
        }
        struct layout_partition *partition =
            add(cluster, i % 4, ids, random_up_to(t, MIN(in_use, 4)));
        if (random_up_to(t, 4) == 1)
            partition->wanted_count = random_up_to(t, 3);
    }
    return cluster;
}

TEST(planner, any_layout_gets_a_sound_plan_that_is_final) {
    for (int round = 0; round < 400; round++) {
        struct cluster *cluster = random_layout(t, MAX_BROKERS, random_up_to(t, 100));
        for (int32_t i = 0; i < cluster->usable.count; i++)
            if (cluster->usable.items[i].is_fenced)
                cluster->brokers[i].role = BROKER_HELD;
        carry_out(t, cluster,
                  (struct plan_options){round % 2 ? PRIORITY_RACK : PRIORITY_BROKER, false, true});
    }
}

/* Against an exact solution: the fewest moves to each vector of loads, one partition at a time. */

enum {
    SMALL_BROKERS = 6,
    SMALL_PARTITIONS = 7,
    BITS = 3,
    STATE_COUNT = 1 << (BITS * SMALL_BROKERS)
};

static int count_in_fullest_rack(const struct cluster *cluster, const int32_t *ids, int count) {
    int most = 0;
    for (int i = 0; i < count; i++) {
        int alike = 0;
        for (int j = 0; j < count; j++)
            alike += count_racks(cluster->usable, (int32_t[]){ids[i], ids[j]}, 2) == 1;
        most = MAX(most, alike);
    }
    return most;
}

struct option {
    int32_t state, move_count, quality;
};

/* The sets of open brokers that have the most racks, and of those the emptiest fullest rack. */
static int list_options(const struct cluster *cluster, const struct layout_partition *partition,
                        struct option *options) {
    int count = 0;
    for (unsigned set = 0; set < 1U << cluster->usable.count; set++) {
        int32_t ids[SMALL_BROKERS], size = 0;
        struct option option = {0};
        for (int32_t i = 0; i < cluster->usable.count; i++) {
            if (!(set >> i & 1) || cluster->brokers[i].role != BROKER_OPEN)
                continue;
            ids[size++] = i;
            option.state += 1 << (BITS * i);
            option.move_count++;
            for (int32_t j = 0; j < partition->replicas.count; j++)
                option.move_count -= partition->replicas.ids[j] == i;
        }
        option.quality = 10 * count_racks(cluster->usable, ids, size) -
                         count_in_fullest_rack(cluster, ids, size);
        if (size != partition->wanted_count || (count > 0 && option.quality < options[0].quality))
            continue;
        count = count > 0 && option.quality > options[0].quality ? 0 : count;
        options[count++] = option;
    }
    return count;
}

static int64_t sum_of_squares(int32_t state) {
    int64_t sum = 0;
    for (; state > 0; state >>= BITS)
        sum += (int64_t)(state % (1 << BITS)) * (state % (1 << BITS));
    return sum;
}

/* 1000 for each unit of the loads' squares, and 1 for each move. */
static int64_t solve(const struct cluster *cluster) {
    int8_t *moves = NEW_ARRAY(int8_t, STATE_COUNT); /* One more, so that 0 is out of reach. */
    int32_t *states = NEW_ARRAY(int32_t, STATE_COUNT), first = 0, end = 1;
    moves[0] = 1;
    for (int32_t i = 0; i < cluster->layout.partition_count; i++) {
        struct option options[1 << SMALL_BROKERS];
        int count = list_options(cluster, &cluster->partitions[i], options);
        for (int32_t last = end; first < last; first++) {
            for (int j = 0; j < count; j++) {
                int32_t next = states[first] + options[j].state;
                int cost = moves[states[first]] + options[j].move_count;
                if (moves[next] == 0)
                    states[end++] = next;
                moves[next] = (int8_t)(moves[next] == 0 ? cost : MIN(moves[next], cost));
            }
        }
    }
    int64_t best = INT64_MAX;
    for (; first < end; first++)
        best = MIN(best, 1000 * sum_of_squares(states[first]) + moves[states[first]] - 1);
    free(moves);
    free(states);
    return best;
}

TEST(planner, no_layout_is_more_even_and_none_as_even_takes_fewer_moves) {
    int solved_count = 0;
    for (int round = 0; round < 1500; round++) {
        struct cluster *cluster =
            random_layout(t, SMALL_BROKERS, random_up_to(t, SMALL_PARTITIONS));
        int64_t best = solve(cluster);
        if (best == INT64_MAX)
            continue;
        solved_count++;
        struct plan plan = carry_out(t, cluster, (struct plan_options){.allows_fewer_racks = true});
        int32_t state = 0;
        for (int32_t i = 0; i < cluster->layout.partition_count; i++)
            for (int32_t j = 0; j < cluster->partitions[i].replicas.count; j++)
                state += 1 << (BITS * cluster->partitions[i].replicas.ids[j]);
        EXPECT_INT(1000 * sum_of_squares(state) + plan.move_count, best);
    }
    EXPECT(solved_count > 1000);
}
