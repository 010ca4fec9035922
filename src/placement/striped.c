#include "placement/striped.h"

#include "base/array.h"
#include "base/text.h"

/* The brokers of one rack that are fenced, or those that are not. */
struct deck {
    int32_t *ids;
    int32_t count, cursor;
    int32_t dealt_count, dealt_partition; /* How many have gone to which partition. */
};

struct rack {
    struct deck unfenced, fenced;
};

struct ring {
    struct rack *racks;
    int32_t count;
};

static int compare_brokers(const void *left, const void *right) {
    const struct usable_broker *a = left, *b = right;
    if (!text_equal(a->rack, b->rack))
        return !a->rack ? -1 : !b->rack ? 1 : strcmp(a->rack, b->rack);
    return a->is_fenced != b->is_fenced ? a->is_fenced - b->is_fenced : COMPARE(a->id, b->id);
}

static struct ring ring_of(const struct usable_broker *brokers, int32_t count, struct rng *rng,
                           struct arena *arena) {
    struct usable_broker *sorted = arena_copy(arena, brokers, (size_t)count * sizeof(*brokers));
    array_sort(sorted, (size_t)count, sizeof(*sorted), compare_brokers);
    int32_t *ids = ARENA_ARRAY(arena, int32_t, count);
    struct ring ring = {ARENA_ARRAY(arena, struct rack, count), 0};
    for (int32_t i = 0; i < count; i++) {
        ring.count += i == 0 || !text_equal(sorted[i].rack, sorted[i - 1].rack);
        struct rack *rack = &ring.racks[ring.count - 1];
        struct deck *deck = sorted[i].is_fenced ? &rack->fenced : &rack->unfenced;
        if (!deck->ids)
            deck->ids = &ids[i];
        deck->ids[deck->count++] = sorted[i].id;
        deck->cursor = (int32_t)rng_below(rng, (uint64_t)deck->count);
    }
    return ring;
}

static void shuffle_deck(struct deck *deck, struct rng *rng) {
    for (int32_t i = deck->count - 1; i > 0; i--) {
        uint64_t other = rng_below(rng, (uint64_t)i + 1);
        int32_t id = deck->ids[i];
        deck->ids[i] = deck->ids[other];
        deck->ids[other] = id;
    }
}

static void shuffle_ring(struct ring *ring, struct rng *rng) {
    for (int32_t i = ring->count - 1; i >= 0; i--) {
        uint64_t other = rng_below(rng, (uint64_t)i + 1);
        struct rack rack = ring->racks[other];
        shuffle_deck(&rack.unfenced, rng);
        shuffle_deck(&rack.fenced, rng);
        ring->racks[other] = ring->racks[i];
        ring->racks[i] = rack;
    }
}

/* Gives a broker that this partition has not had from the deck, if one is left. */
static bool deal(struct deck *deck, int32_t partition, int32_t *id) {
    if (deck->count > 0 && deck->dealt_partition != partition) {
        deck->dealt_partition = partition;
        deck->dealt_count = 0;
        deck->cursor = (deck->cursor + 1) % deck->count;
    }
    if (deck->dealt_count >= deck->count)
        return false;
    *id = deck->ids[(deck->cursor + deck->dealt_count++) % deck->count];
    return true;
}

static void place_partition(struct ring *ring, int32_t first_rack, int32_t partition,
                            int32_t *replicas, int32_t replica_count) {
    int32_t leader_step = 0;
    while (!deal(&ring->racks[(first_rack + leader_step) % ring->count].unfenced, partition,
                 &replicas[0]))
        leader_step++;
    for (int32_t step = 0, placed = 1; placed < replica_count; step++) {
        struct rack *rack = &ring->racks[(first_rack + step) % ring->count];
        if (step != leader_step && (deal(&rack->unfenced, partition, &replicas[placed]) ||
                                    deal(&rack->fenced, partition, &replicas[placed])))
            placed++;
    }
}

bool striped_place(const struct placement_spec *spec, struct usable_brokers brokers,
                   struct rng *rng, struct arena *arena, struct placement *placement,
                   struct err *err) {
    if (!placement_check_question(spec, brokers, err))
        return false;
    int32_t unfenced_count = 0;
    for (int32_t i = 0; i < brokers.count; i++)
        unfenced_count += !brokers.items[i].is_fenced;
    struct arena scratch = {0};
    struct ring ring = ring_of(brokers.items, brokers.count, rng, &scratch);
    ASSERT(ring.count > 0 && unfenced_count > 0);
    int32_t first_rack = (int32_t)rng_below(rng, (uint64_t)ring.count);
    *placement = placement_new(arena, spec->partition_count, spec->replica_count);
    for (int32_t i = 0; i < spec->partition_count; i++) {
        if (i > 0 && i % unfenced_count == 0) /* Else the same replica sets would come round. */
            shuffle_ring(&ring, rng);
        place_partition(&ring, (first_rack + i) % ring.count, i, placement_replicas(placement, i),
                        spec->replica_count);
    }
    arena_free(&scratch);
    return true;
}
