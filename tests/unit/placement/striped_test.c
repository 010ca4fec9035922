#include "base/text.h"
#include "placement/striped.h"
#include "support/test.h"

enum { MAX_BROKERS = 12 };

static int count_racks(const struct usable_broker *brokers, const int32_t *ids, int count) {
    int racks = 0;
    for (int i = 0; i < count; i++) {
        bool is_new = true;
        for (int j = 0; j < i; j++) {
            EXPECT(ids[i] != ids[j]);
            is_new &= !text_equal(brokers[ids[i]].rack, brokers[ids[j]].rack);
        }
        racks += is_new;
    }
    return racks;
}

TEST(striped, a_partition_gets_distinct_brokers_a_live_leader_and_all_the_racks_it_can) {
    const char *const racks[] = {NULL, "a", "b", "c"};
    for (int round = 0; round < 500; round++) {
        struct usable_broker brokers[MAX_BROKERS];
        int32_t ids[MAX_BROKERS], count = 1 + (int32_t)rng_below(t->rng, MAX_BROKERS);
        for (int32_t i = 0; i < count; i++)
            brokers[ids[i] = i] = (struct usable_broker){i, racks[rng_below(t->rng, 4)],
                                                         i > 0 && rng_below(t->rng, 4) == 0};
        struct placement_spec spec = {0, 30, 1 + (int32_t)rng_below(t->rng, (uint64_t)count)};
        struct placement placement;
        EXPECT_OK(striped_place(&spec, brokers, count, t->rng, t->arena, &placement, t->err));
        for (int32_t i = 0; i < spec.partition_count; i++) {
            const int32_t *replicas = placement_replicas(&placement, i);
            EXPECT(!brokers[replicas[0]].is_fenced);
            EXPECT_INT(count_racks(brokers, replicas, spec.replica_count),
                       MIN(spec.replica_count, count_racks(brokers, ids, count)));
        }
    }
}

TEST(striped, even_racks_share_a_topics_replicas_evenly) {
    const struct usable_broker brokers[] = {{0, "a"}, {1, "a"}, {2, "b"},
                                            {3, "b"}, {4, "c"}, {5, "c"}};
    struct placement placement;
    EXPECT_OK(striped_place(&(struct placement_spec){0, 60, 3}, brokers, 6, t->rng, t->arena,
                            &placement, t->err));
    int replicas[6] = {0}, leaders[6] = {0};
    for (int i = 0; i < 180; i++) {
        replicas[placement.brokers[i]]++;
        leaders[placement.brokers[i]] += i % 3 == 0;
    }
    for (int i = 0; i < 6; i++) {
        EXPECT_INT(replicas[i], 30);
        EXPECT_INT(leaders[i], 10);
    }
}

TEST(striped, too_few_brokers_are_refused) {
    struct usable_broker broker = {.id = 1};
    struct placement placement;
    EXPECT_ERROR(striped_place(&(struct placement_spec){0, 1, 3}, &broker, 1, t->rng, t->arena,
                               &placement, t->err),
                 INVALID_REPLICATION_FACTOR, "is 3 but the cluster has only 1 broker");
    broker.is_fenced = true;
    EXPECT_ERROR(striped_place(&(struct placement_spec){0, 1, 1}, &broker, 1, t->rng, t->arena,
                               &placement, t->err),
                 INVALID_REPLICATION_FACTOR, "no broker is running");
}
