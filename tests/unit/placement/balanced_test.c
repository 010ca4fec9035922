#include "clusters.h"

#include "base/text.h"
#include "placement/skew.h"

enum { SEED_COUNT = 25 };

static struct skew skew_of(struct usable_brokers brokers, bool of_leaders) {
    struct skew skew = {0};
    for (int32_t i = 0; i < brokers.count; i++)
        skew_add(&skew,
                 of_leaders ? brokers.items[i].leader_count : brokers.items[i].replica_count);
    return skew;
}

static void expect_as_even_as_numbers_allow(struct usable_brokers brokers, bool of_leaders) {
    struct skew skew = skew_of(brokers, of_leaders);
    EXPECT_INT(skew_spread(skew), skew.count == 0 || skew.total % skew.count != 0);
}

/* With 0 partitions, each topic has from 1 to 12. Leaders are checked after every topic, and so are
 * replicas unless the racks forbid it. */
static struct usable_brokers create_topics(struct test *t, struct builtin_placer placer,
                                           const char *racks, int count, struct placement_spec spec,
                                           bool can_be_even) {
    struct usable_brokers brokers = cluster_of(t, racks);
    for (int i = 0; i < count; i++) {
        int32_t size = spec.partition_count > 0 ? spec.partition_count : random_up_to(t, 12);
        place(t, placer, brokers, (struct placement_spec){0, size, spec.replica_count});
        expect_as_even_as_numbers_allow(brokers, true);
        if (can_be_even)
            expect_as_even_as_numbers_allow(brokers, false);
    }
    return brokers;
}

TEST(balanced, small_topics_never_drift_on_even_racks) {
    for (int seed = 0; seed < SEED_COUNT; seed++) {
        create_topics(t, BALANCED, "aabbcc", 1000, (struct placement_spec){0, 1, 3}, true);
        create_topics(t, BALANCED, "aaaabbbbcccc", 200, (struct placement_spec){0, 0, 3}, true);
        create_topics(t, BALANCED, "aaabbbccc", 1, (struct placement_spec){0, 9, 3}, true);
    }
}

TEST(balanced, nor_without_racks) {
    const char *const dots = "............";
    for (int count = 1; count <= 12; count++)
        for (int32_t replicas = 1; replicas <= MIN(count, 5); replicas++)
            for (int32_t size = 0; size <= 2; size++)
                create_topics(t, BALANCED, dots + 12 - count, 60,
                              (struct placement_spec){0, size, replicas}, true);
}

TEST(balanced, uneven_racks_cost_only_what_one_replica_a_rack_must) {
    for (int seed = 0; seed < SEED_COUNT; seed++) {
        struct usable_brokers brokers =
            create_topics(t, BALANCED, "aaaabbc", 300, (struct placement_spec){0, 3, 3}, false);
        EXPECT_INT(skew_spread(skew_of(brokers, false)), 675);
        brokers =
            create_topics(t, BALANCED, "aaaabbc", 300, (struct placement_spec){0, 3, 2}, false);
        EXPECT_INT(skew_spread(skew_of(brokers, false)), 75);
    }
}

TEST(balanced, with_priority_for_brokers_uneven_racks_are_even_too) {
    for (int seed = 0; seed < SEED_COUNT; seed++) {
        create_topics(t, BALANCED_BY_BROKER, "aaaabbc", 300, (struct placement_spec){0, 3, 3},
                      true);
        create_topics(t, BALANCED_BY_BROKER, "aabbc", 100, (struct placement_spec){0, 0, 3}, true);
    }
}

TEST(balanced, that_priority_leaves_no_partition_in_one_rack_and_costs_even_racks_nothing) {
    for (int round = 0; round < 1000; round++) {
        struct usable_brokers brokers = random_cluster(t, 12);
        struct placement_spec spec = {0, random_up_to(t, 20), random_up_to(t, brokers.count)};
        struct placement placement = place(t, BALANCED_BY_BROKER, brokers, spec);
        for (int32_t i = 0; i < spec.partition_count; i++)
            EXPECT(count_racks(brokers, placement_replicas(&placement, i), spec.replica_count) >=
                   MIN(MIN(spec.replica_count, 2), count_all_racks(brokers)));
    }
    struct usable_brokers even = cluster_of(t, "aaabbbccc");
    for (int round = 0; round < 200; round++) {
        struct placement placement =
            place(t, BALANCED_BY_BROKER, even, (struct placement_spec){0, random_up_to(t, 7), 3});
        for (int32_t i = 0; i < placement.partition_count; i++)
            EXPECT_INT(count_racks(even, placement_replicas(&placement, i), 3), 3);
    }
}

TEST(balanced, new_brokers_catch_up) {
    for (int seed = 0; seed < SEED_COUNT; seed++) {
        struct usable_brokers brokers = cluster_of(t, "abcabc");
        for (int i = 0; i < 200; i++)
            place(t, BALANCED, (struct usable_brokers){brokers.items, i < 100 ? 3 : 6},
                  (struct placement_spec){0, 6, 3});
        EXPECT_INT(skew_spread(skew_of(brokers, false)), 0);
        EXPECT_INT(skew_spread(skew_of(brokers, true)), 0);
    }
}

TEST(balanced, a_topic_that_grows_by_one_partition_at_a_time_stays_even) {
    for (int seed = 0; seed < 2 * SEED_COUNT; seed++) {
        struct usable_brokers brokers = cluster_of(t, seed % 2 ? "aabbcc" : "......");
        struct replica_list existing[12];
        for (int32_t i = 0; i < 12; i++)
            existing[i] = (struct replica_list){
                place(t, BALANCED, brokers, (struct placement_spec){i, 1, 3, existing}).brokers, 3};
        EXPECT_INT(skew_spread(skew_of(brokers, false)), 0);
        EXPECT_INT(skew_spread(skew_of(brokers, true)), 0);
    }
}

TEST(balanced, among_equals_a_topic_goes_where_it_has_least) {
    const struct replica_list existing[] = {{(int32_t[]){0, 1}, 2}, {(int32_t[]){2, 3}, 2}};
    for (int seed = 0; seed < SEED_COUNT; seed++) {
        struct placement placement =
            place(t, BALANCED, cluster_of(t, "......"), (struct placement_spec){2, 1, 2, existing});
        EXPECT_INT(placement.brokers[0] + placement.brokers[1], 4 + 5);
    }
}

TEST(balanced, a_fenced_broker_gets_only_what_no_other_can_take) {
    struct usable_brokers brokers = cluster_of(t, "aAbbCC");
    place(t, BALANCED, brokers, (struct placement_spec){0, 60, 2});
    EXPECT_INT(brokers.items[1].replica_count + brokers.items[4].replica_count, 0);
    place(t, BALANCED, brokers, (struct placement_spec){0, 60, 3});
    EXPECT_INT(brokers.items[1].replica_count, 0);
    EXPECT_INT(brokers.items[4].replica_count, 30);
}

TEST(balanced, a_dead_brokers_leaderships_scatter) {
    /* Each of 9 brokers leads 120, and has 6 in other racks to leave them to. */
    const int32_t sizes[] = {1080, 9, 1}, most[] = {26, 40, 40};
    for (size_t round = 0; round < COUNT_OF(sizes); round++) {
        struct usable_brokers brokers = cluster_of(t, "aaabbbccc");
        int inherited[9][9] = {{0}};
        for (int32_t placed = 0; placed < 1080; placed += sizes[round]) {
            struct placement placement =
                place(t, BALANCED, brokers, (struct placement_spec){0, sizes[round], 3});
            for (int32_t i = 0; i < placement.partition_count; i++)
                inherited[placement_replicas(&placement, i)[0]]
                         [placement_replicas(&placement, i)[1]]++;
        }
        for (int leader = 0; leader < 9; leader++)
            for (int heir = 0; heir < 9; heir++)
                EXPECT(leader / 3 == heir / 3 ||
                       (inherited[leader][heir] > 5 && inherited[leader][heir] <= most[round]));
    }
}

/* Against every possible answer */

struct unevenness {
    int64_t fenced_replicas, replicas, leaders; /* The last two are sums of squares. */
};

static struct unevenness unevenness_of(struct usable_brokers brokers) {
    struct unevenness sum = {0};
    for (const struct usable_broker *b = brokers.items; b < brokers.items + brokers.count; b++) {
        sum.fenced_replicas += b->is_fenced ? b->replica_count : 0;
        sum.replicas += b->replica_count * b->replica_count;
        sum.leaders += b->leader_count * b->leader_count;
    }
    return sum;
}

static bool is_better(struct unevenness a, struct unevenness b) {
    return a.fenced_replicas != b.fenced_replicas ? a.fenced_replicas < b.fenced_replicas
           : a.replicas != b.replicas             ? a.replicas < b.replicas
                                                  : a.leaders < b.leaders;
}

struct choice {
    unsigned set;
    int32_t leader;
};

/* By the rack's priority, no rack may have two more than another that has a broker to spare. */
static bool is_allowed(struct usable_brokers brokers, unsigned set,
                       enum placement_priority priority) {
    int32_t ids[8], count = 0, in_rack[8] = {0};
    for (int32_t i = 0; i < brokers.count; i++) {
        if (set >> i & 1)
            ids[count++] = i;
        for (int32_t j = 0; j < brokers.count; j++)
            in_rack[i] +=
                (set >> j & 1) && text_equal(brokers.items[i].rack, brokers.items[j].rack);
    }
    if (priority == PRIORITY_BROKER)
        return count_racks(brokers, ids, count) >= MIN(MIN(count, 2), count_all_racks(brokers));
    for (int32_t i = 0; i < count; i++)
        for (int32_t spare = 0; spare < brokers.count; spare++)
            if (!(set >> spare & 1) && in_rack[ids[i]] >= in_rack[spare] + 2)
                return false;
    return true;
}

static void add_choice(struct usable_brokers brokers, struct choice choice, int change) {
    for (int32_t i = 0; i < brokers.count; i++)
        brokers.items[i].replica_count += choice.set >> i & 1 ? change : 0;
    brokers.items[choice.leader].leader_count += change;
}

static void search(struct usable_brokers brokers, const struct choice *choices, int count,
                   int32_t left, struct unevenness *best) {
    if (left == 0 && is_better(unevenness_of(brokers), *best))
        *best = unevenness_of(brokers);
    for (int i = 0; left > 0 && i < count; i++) {
        add_choice(brokers, choices[i], 1);
        search(brokers, choices + i, count - i, left - 1, best);
        add_choice(brokers, choices[i], -1);
    }
}

TEST(balanced, no_answer_leaves_replicas_and_then_leaders_more_even) {
    for (int round = 0; round < 1500; round++) {
        struct builtin_placer placer = round % 3 ? BALANCED : BALANCED_BY_BROKER;
        struct usable_brokers brokers = random_cluster(t, 6);
        struct placement_spec spec = {0, random_up_to(t, 3), random_up_to(t, brokers.count)};
        struct choice choices[64];
        int count = 0;
        for (unsigned set = 0; set < 1U << brokers.count; set++)
            for (int32_t leader = 0; leader < brokers.count; leader++)
                if (__builtin_popcount(set) == spec.replica_count && (set >> leader & 1) &&
                    !brokers.items[leader].is_fenced && is_allowed(brokers, set, placer.priority))
                    choices[count++] = (struct choice){set, leader};
        struct unevenness best = {INT64_MAX};
        search(brokers, choices, count, spec.partition_count, &best);
        place(t, placer, brokers, spec);
        struct unevenness found = unevenness_of(brokers);
        EXPECT_INT(found.fenced_replicas, best.fenced_replicas);
        EXPECT_INT(found.replicas, best.replicas);
        EXPECT_INT(found.leaders, best.leaders);
    }
}
