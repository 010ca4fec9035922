#include "clusters.h"

#include "base/text.h"

#include <ctype.h>

struct usable_brokers cluster_of(struct test *t, const char *racks) {
    struct usable_brokers brokers = {ARENA_ARRAY(t->arena, struct usable_broker, strlen(racks))};
    for (; *racks; racks++, brokers.count++)
        brokers.items[brokers.count] = (struct usable_broker){
            brokers.count, *racks == '.' ? NULL : arena_printf(t->arena, "%c", tolower(*racks)),
            isupper(*racks)};
    return brokers;
}

int32_t random_up_to(struct test *t, int32_t most) {
    return 1 + (int32_t)rng_below(t->rng, (uint64_t)most);
}

struct usable_brokers random_cluster(struct test *t, int32_t max_count) {
    int32_t count = random_up_to(t, max_count), rack_count = random_up_to(t, 4);
    char *racks = arena_zeroed(t->arena, (size_t)count + 1, 1);
    for (int32_t i = 0; i < count; i++)
        racks[i] = "abc.ABCD"[random_up_to(t, rack_count) - 1 +
                              (i > 0 && random_up_to(t, 6) == 1 ? 4 : 0)];
    struct usable_brokers brokers = cluster_of(t, racks);
    for (int32_t i = 0; i < count; i++) {
        brokers.items[i].replica_count = random_up_to(t, 4);
        brokers.items[i].leader_count = random_up_to(t, 3) - 1;
    }
    return brokers;
}

struct placement place(struct test *t, struct builtin_placer placer, struct usable_brokers brokers,
                       struct placement_spec spec) {
    struct placement placement;
    EXPECT_OK(builtin_placer_place(placer, &spec, brokers, t->rng, t->arena, &placement, t->err));
    EXPECT(placement.partition_count == spec.partition_count &&
           placement.replica_count == spec.replica_count);
    EXPECT_OK(placement_check_answer(&spec, brokers, &placement, t->err));
    usable_brokers_add(brokers, &placement);
    return placement;
}

int count_racks(struct usable_brokers brokers, const int32_t *ids, int count) {
    int racks = 0;
    for (int i = 0; i < count; i++) {
        bool is_new = true;
        for (int j = 0; j < i; j++)
            is_new &= !text_equal(brokers.items[ids ? ids[i] : i].rack,
                                  brokers.items[ids ? ids[j] : j].rack);
        racks += is_new;
    }
    return racks;
}

int count_all_racks(struct usable_brokers brokers) {
    return count_racks(brokers, NULL, brokers.count);
}
