#include "placement/quotas.h"

#include "base/heap.h"
#include "placement/racks.h"

#define FENCED_LEVEL (INT64_C(1) << 40) /* Above any real load. */

/* All are counts of the new replicas. */
struct rack {
    int64_t taken, least, most;
    int64_t fair_floor, fair_ceiling; /* Whole replicas of each partition, round its share. */
    int32_t tied_count;
    uint64_t lot;
};

struct candidate {
    struct broker_quota quota;
    struct rack *rack;
    int64_t replicas_before, leaders_before;
    /* The topic's less the cluster's. Of two brokers that are level, the one where this is less has
     * less of the topic. */
    int64_t topic_replica_bias, topic_leader_bias;
    uint64_t lot;
    int32_t rack_standing, rack_backlog; /* In a tie. */
    struct heap_node node;
};

struct pouring {
    int32_t partition_count, replica_count, count, rack_count;
    struct candidate *candidates, **tied;
    struct rack *racks;
    int64_t left; /* Replicas. */
};

#define EACH_CANDIDATE(pouring, each)                                                              \
    for (struct candidate * (each) = (pouring)->candidates;                                        \
         (each) < (pouring)->candidates + (pouring)->count; (each)++)

static int64_t replica_level(const struct candidate *candidate) {
    return candidate->replicas_before + candidate->quota.replica_count;
}

static int64_t leader_level(const struct candidate *candidate) {
    return candidate->leaders_before + candidate->quota.leader_count;
}

static void give(struct pouring *pouring, struct candidate *candidate, int64_t count) {
    candidate->quota.replica_count += (int32_t)count;
    candidate->rack->taken += count;
    pouring->left -= count;
}

/* Replicas */

static int64_t room_in(const struct rack *rack, bool is_for_minimum) {
    return (is_for_minimum ? rack->least : rack->most) - rack->taken;
}

/* A tie does not affect this request, so it is broken for the sake of the next. Those that are due
 * to lead are spared, so that they are still among the lowest when their turn comes. */
static int compare_tied(const void *first, const void *second) {
    const struct candidate *a = *(struct candidate *const *)first,
                           *b = *(struct candidate *const *)second;
    if (a->rack_standing != b->rack_standing)
        return COMPARE(a->rack_standing, b->rack_standing);
    if (leader_level(a) != leader_level(b))
        return COMPARE(leader_level(b), leader_level(a));
    if (a->rack_backlog != b->rack_backlog)
        return COMPARE(b->rack_backlog, a->rack_backlog);
    if (a->topic_replica_bias != b->topic_replica_bias)
        return COMPARE(a->topic_replica_bias, b->topic_replica_bias);
    return COMPARE(a->lot, b->lot);
}

/* One more each, for as many as there is room. A rack that is below its share comes first, or it
 * could never catch up; and so does one with many brokers waiting, which cannot all go at once. */
static void break_tie(struct pouring *pouring, int32_t count, bool is_for_minimum) {
    struct candidate **tied = pouring->tied;
    for (int32_t i = 0; i < count; i++)
        tied[i]->rack_standing = tied[i]->rack_backlog = 0;
    array_sort((void *)tied, (size_t)count, sizeof(*tied), compare_tied);
    for (int32_t i = 0; i < count; i++) {
        struct rack *rack = tied[i]->rack;
        int64_t taken = rack->taken + rack->tied_count++;
        tied[i]->rack_standing = (taken >= rack->fair_floor) + (taken >= rack->fair_ceiling);
    }
    for (int32_t i = 0; i < count; i++)
        tied[i]->rack_backlog = tied[i]->rack->tied_count--;
    array_sort((void *)tied, (size_t)count, sizeof(*tied), compare_tied);
    for (int32_t i = 0; i < count && pouring->left > 0; i++)
        if (room_in(tied[i]->rack, is_for_minimum) > 0)
            give(pouring, tied[i], 1);
}

/* Lists the lowest brokers that have room, and says how far they are below the next. */
static int32_t find_lowest(struct pouring *pouring, bool is_for_minimum, int64_t *gap) {
    int64_t lowest = INT64_MAX, next = INT64_MAX;
    int32_t count = 0;
    EACH_CANDIDATE(pouring, candidate) {
        int64_t level = replica_level(candidate);
        if (candidate->quota.replica_count == pouring->partition_count ||
            room_in(candidate->rack, is_for_minimum) <= 0)
            continue;
        if (level != lowest)
            next = MIN(next, MAX(level, lowest));
        if (level < lowest)
            count = 0;
        if (level <= lowest) {
            lowest = level;
            pouring->tied[count++] = candidate;
        }
    }
    *gap = next - lowest;
    return count;
}

static void pour(struct pouring *pouring, bool is_for_minimum) {
    struct candidate **tied = pouring->tied;
    int64_t rise;
    for (int32_t count;
         pouring->left > 0 && (count = find_lowest(pouring, is_for_minimum, &rise)) > 0;) {
        rise = MIN(rise, pouring->left / count);
        for (int32_t i = 0; i < count; i++) {
            struct rack *rack = tied[i]->rack;
            int64_t rack_rise = room_in(rack, is_for_minimum) / ++rack->tied_count;
            rise =
                MIN(MIN(rise, rack_rise), pouring->partition_count - tied[i]->quota.replica_count);
        }
        for (int32_t i = 0; i < count; i++) {
            tied[i]->rack->tied_count = 0;
            give(pouring, tied[i], rise);
        }
        if (rise == 0)
            break_tie(pouring, count, is_for_minimum);
    }
}

/* Starts again from the replicas that the leaders need. */
static void pour_replicas(struct pouring *pouring) {
    EACH_CANDIDATE(pouring, candidate) {
        give(pouring, candidate, candidate->quota.leader_count - candidate->quota.replica_count);
    }
    pour(pouring, true);
    pour(pouring, false);
    ASSERT(pouring->left == 0);
}

/* Leaders */

/* From a broker that has just one more, so that the two only change places. */
static bool trade_for_replica(struct pouring *pouring, struct candidate *taker) {
    EACH_CANDIDATE(pouring, giver) {
        if (giver->quota.replica_count > giver->quota.leader_count &&
            replica_level(giver) == replica_level(taker) + 1 &&
            (giver->rack == taker->rack ||
             (giver->rack->taken > giver->rack->least && taker->rack->taken < taker->rack->most))) {
            give(pouring, giver, -1);
            give(pouring, taker, 1);
            return true;
        }
    }
    return false;
}

static int compare_to_lead(const void *first, const void *second) {
    const struct candidate *a = *(struct candidate *const *)first,
                           *b = *(struct candidate *const *)second;
    if (a->topic_leader_bias != b->topic_leader_bias)
        return COMPARE(a->topic_leader_bias, b->topic_leader_bias);
    if ((a->quota.replica_count > 0) != (b->quota.replica_count > 0))
        return a->quota.replica_count > 0 ? -1 : 1;
    return COMPARE(a->lot, b->lot);
}

static void pour_leaders(struct pouring *pouring) {
    int64_t highest_giver = 0;
    int32_t count = 0;
    EACH_CANDIDATE(pouring, candidate) {
        if (candidate->quota.replica_count > 0)
            highest_giver = MAX(highest_giver, replica_level(candidate));
    }
    EACH_CANDIDATE(pouring, candidate) {
        if (!candidate->quota.is_fenced && candidate->replicas_before < highest_giver)
            pouring->tied[count++] = candidate;
    }
    array_sort((void *)pouring->tied, (size_t)count, sizeof(*pouring->tied), compare_to_lead);
    struct heap heap = {0};
    for (int32_t i = 0; i < count; i++)
        heap_set(&heap, &pouring->tied[i]->node, pouring->tied[i]->leaders_before * count + i);
    for (int32_t left = pouring->partition_count; left > 0;) {
        struct heap_node *node = heap_first(&heap);
        ASSERT(node);
        struct candidate *next = CONTAINER_OF(node, struct candidate, node);
        if (next->quota.leader_count < next->quota.replica_count ||
            trade_for_replica(pouring, next)) {
            next->quota.leader_count++;
            left--;
            heap_set(&heap, node, node->deadline + count);
        } else {
            heap_remove(&heap, node);
        }
    }
    heap_free(&heap);
}

/* Setting out */

static void set_limits(struct pouring *pouring, const int32_t *sizes,
                       enum placement_priority priority) {
    int64_t partitions = pouring->partition_count;
    int32_t replicas = pouring->replica_count;
    int32_t share = racks_even_share(sizes, pouring->rack_count, replicas);
    bool may_crowd = priority == PRIORITY_BROKER;
    for (int32_t i = 0; i < pouring->rack_count; i++) {
        struct rack *rack = &pouring->racks[i];
        rack->least = may_crowd ? 0 : partitions * MIN(sizes[i], share - 1);
        rack->most = partitions * MIN(sizes[i], may_crowd ? MAX(share, replicas - 1) : share);
        rack->fair_floor = partitions * (sizes[i] * replicas / pouring->count);
        rack->fair_ceiling =
            partitions * ((sizes[i] * replicas + pouring->count - 1) / pouring->count);
    }
}

static void note_topic(struct pouring *pouring, const struct placement_spec *spec,
                       struct usable_brokers brokers) {
    for (int32_t i = 0; spec->existing && i < spec->start_partition; i++) {
        for (int32_t j = 0; j < spec->existing[i].count; j++) {
            const struct usable_broker *broker =
                usable_brokers_find(brokers, spec->existing[i].ids[j]);
            if (broker) {
                pouring->candidates[broker - brokers.items].topic_replica_bias++;
                pouring->candidates[broker - brokers.items].topic_leader_bias += j == 0;
            }
        }
    }
}

static struct pouring pouring_of(const struct placement_spec *spec, struct usable_brokers brokers,
                                 enum placement_priority priority, struct rng *rng,
                                 struct arena *arena) {
    const char **names = ARENA_ARRAY(arena, const char *, brokers.count);
    for (int32_t i = 0; i < brokers.count; i++)
        names[i] = brokers.items[i].rack;
    struct racks racks = racks_number(names, brokers.count, arena);
    struct pouring pouring = {
        .partition_count = spec->partition_count,
        .replica_count = spec->replica_count,
        .count = brokers.count,
        .rack_count = racks.count,
        .candidates = ARENA_ARRAY(arena, struct candidate, brokers.count),
        .tied = ARENA_ARRAY(arena, struct candidate *, brokers.count),
        .racks = ARENA_ARRAY(arena, struct rack, racks.count),
        .left = (int64_t)spec->partition_count * spec->replica_count,
    };
    int32_t *sizes = ARENA_ARRAY(arena, int32_t, racks.count);
    for (int32_t i = 0; i < brokers.count; i++) {
        const struct usable_broker *broker = &brokers.items[i];
        int32_t rack = racks.of_broker[i];
        sizes[rack]++;
        pouring.racks[rack].lot = rng_next(rng);
        pouring.candidates[i] = (struct candidate){
            .quota = {broker->id, rack, broker->is_fenced},
            .rack = &pouring.racks[rack],
            .replicas_before = broker->replica_count + (broker->is_fenced ? FENCED_LEVEL : 0),
            .leaders_before = broker->leader_count,
            .topic_replica_bias = -broker->replica_count,
            .topic_leader_bias = -broker->leader_count,
            .lot = rng_next(rng),
        };
    }
    set_limits(&pouring, sizes, priority);
    note_topic(&pouring, spec, brokers);
    return pouring;
}

static int compare_by_rack(const void *first, const void *second) {
    const struct candidate *a = *(struct candidate *const *)first,
                           *b = *(struct candidate *const *)second;
    if (a->rack == b->rack)
        return COMPARE(a->lot, b->lot);
    return a->rack->lot != b->rack->lot ? COMPARE(a->rack->lot, b->rack->lot)
                                        : COMPARE(a->quota.rack, b->quota.rack);
}

struct quotas quotas_choose(const struct placement_spec *spec, struct usable_brokers brokers,
                            enum placement_priority priority, struct rng *rng,
                            struct arena *arena) {
    struct pouring pouring = pouring_of(spec, brokers, priority, rng, arena);
    pour_replicas(&pouring);
    pour_leaders(&pouring);
    pour_replicas(&pouring); /* To break its ties again, now that it is known who is due to lead. */

    int32_t count = 0;
    EACH_CANDIDATE(&pouring, candidate) {
        if (candidate->quota.replica_count > 0)
            pouring.tied[count++] = candidate;
    }
    array_sort((void *)pouring.tied, (size_t)count, sizeof(*pouring.tied), compare_by_rack);
    struct quotas quotas = {ARENA_ARRAY(arena, struct broker_quota, count), count,
                            pouring.rack_count};
    for (int32_t i = 0; i < count; i++)
        quotas.brokers[i] = pouring.tied[i]->quota;
    return quotas;
}
