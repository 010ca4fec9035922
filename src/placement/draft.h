/* placement/draft.h: a layout while the planner works on it. Brokers, racks and partitions are all
 * named by their places in it. */
#pragma once

#include "base/array.h"
#include "placement/planner.h"
#include "placement/racks.h"

struct draft_partition {
    int32_t topic;
    int32_t *before, *now;
    int32_t before_count, count, wanted_count;
    int32_t least_racks, most_in_rack;
    const bool *is_leader_rack; /* By rack, or NULL if any will do. */
    bool is_held;
};

struct draft_broker {
    int32_t rack;
    bool is_open;
    int64_t load;
    ARRAY(int32_t) movable; /* Partitions. */
    size_t cursor;          /* Where the last search among them ended. */
};

struct draft {
    struct draft_broker *brokers;
    struct draft_partition *partitions;
    int32_t broker_count, partition_count;
    struct racks racks;
    /* Replicas of each topic on each broker. Pairs share a counter when there are very many, which
     * only makes topics a little less even. */
    int32_t *topic_loads;
    size_t topic_load_count;
    struct arena arena;
};

/* With every replica where it is, and nothing movable. */
void draft_init(struct draft *draft, const struct layout *layout);
void draft_free(struct draft *draft);

int32_t *draft_topic_load(const struct draft *draft, int32_t topic, int32_t broker);
/* These two leave `movable` alone. */
void draft_add(struct draft *draft, struct draft_partition *partition, int32_t broker);
void draft_drop(struct draft *draft, struct draft_partition *partition, int32_t broker);
/* The partition at that place in the first broker's `movable`. It ends up last in the second's. */
void draft_move(struct draft *draft, int32_t from, size_t place, int32_t to);

bool draft_has(const struct draft_partition *partition, int32_t broker);
bool draft_had(const struct draft_partition *partition, int32_t broker);
int32_t draft_count_in_rack(const struct draft *draft, const struct draft_partition *partition,
                            int32_t rack);
int32_t draft_count_racks(const struct draft *draft, const struct draft_partition *partition);
/* Whether the partition's rules let its replica on that broker go to that rack. */
bool draft_racks_allow(const struct draft *draft, const struct draft_partition *partition,
                       int32_t from, int32_t to_rack);

/* What it would add to the plan's moves: -1, 0 or 1. */
static inline int draft_move_cost(const struct draft_partition *partition, int32_t from,
                                  int32_t to) {
    return draft_had(partition, from) - draft_had(partition, to);
}
