/* What is true of both built-in placers, and of the check of any placer's answer. */
#include "clusters.h"

TEST(placers, a_partition_gets_distinct_brokers_a_live_leader_and_all_the_racks_it_can) {
    for (int round = 0; round < 3000; round++) {
        struct usable_brokers brokers = random_cluster(t, 12);
        struct placement_spec spec = {0, random_up_to(t, 30), random_up_to(t, brokers.count)};
        struct placement placement = place(t, round % 2 ? STRIPED : BALANCED, brokers, spec);
        for (int32_t i = 0; i < spec.partition_count; i++)
            EXPECT_INT(count_racks(brokers, placement_replicas(&placement, i), spec.replica_count),
                       MIN(spec.replica_count, count_all_racks(brokers)));
    }
}

TEST(placers, even_racks_share_a_topics_replicas_evenly) {
    for (int round = 0; round < 2; round++) {
        struct usable_brokers brokers = cluster_of(t, "aabbcc");
        place(t, round ? STRIPED : BALANCED, brokers, (struct placement_spec){0, 60, 3});
        for (int i = 0; i < 6; i++) {
            EXPECT_INT(brokers.items[i].replica_count, 30);
            EXPECT_INT(brokers.items[i].leader_count, 10);
        }
    }
}

TEST(placers, what_cannot_be_placed_is_refused_for_the_first_reason_that_kafka_would_give) {
    const struct {
        const char *racks, *message;
        int32_t replica_count;
    } cases[] = {{"A", "is 0 but must be at least 1", 0},
                 {"A", "no broker is running", 3},
                 {"aB", "is 3 but the cluster has only 2 brokers", 3}};
    struct placement placement;
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++)
        EXPECT_ERROR(builtin_placer_place(
                         i % 2 ? STRIPED : BALANCED,
                         &(struct placement_spec){0, 1, cases[i / 2].replica_count},
                         cluster_of(t, cases[i / 2].racks), t->rng, t->arena, &placement, t->err),
                     INVALID_REPLICATION_FACTOR, cases[i / 2].message);
}

TEST(placers, a_name_may_have_either_of_kafkas_packages) {
    struct builtin_placer placer = BALANCED;
    EXPECT(
        builtin_placer_find("org.apache.kafka.metadata.placement.StripedReplicaPlacer", &placer));
    EXPECT(!placer.is_balanced);
    EXPECT(builtin_placer_find("org.apache.kafka.metadata.placement.internal.BalancedReplicaPlacer",
                               &placer));
    EXPECT(placer.is_balanced);
    EXPECT(!builtin_placer_find("", &placer));
    EXPECT(!builtin_placer_find("com.example.StripedReplicaPlacer", &placer));
}
