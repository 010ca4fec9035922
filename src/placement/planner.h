/* placement/planner.h: the fewest moves that balance a cluster.
 *
 * A cluster is balanced when no replica is on a broker that is being drained, each partition has as
 * many racks as it can, no other such layout has the brokers' replicas more even, and with those
 * replicas none has their preferred leaders more even. A move is one replica copied to a broker;
 * changing a preferred leader costs nothing. No move leaves a partition in fewer racks.
 *
 * Replicas go straight from the fullest brokers to the emptiest. placement/polish.h then finds the
 * exact optimum, as far as a fixed budget of work allows. The same layout gives the same plan. */
#pragma once

#include "placement/placement.h"

enum broker_role {
    BROKER_OPEN,
    BROKER_HELD,    /* It is down, so it keeps what it has and gets no more. */
    BROKER_DRAINED, /* It is to be left with nothing. */
};

struct layout_broker {
    int32_t id;
    const char *rack; /* May be null. */
    enum broker_role role;
    bool is_unknown; /* Only partitions name it, so its rack is anyone's guess. */
};

struct layout_topic {
    const char *name;
    const char *const *leader_racks; /* Its leader.preferred.racks. */
    size_t leader_rack_count;
};

struct layout_partition {
    int32_t topic, index; /* The first is a place among the layout's topics. */
    struct replica_list replicas;
    int32_t wanted_count;
    bool is_held; /* It only counts as load. */
};

struct layout {
    const struct layout_broker *brokers; /* By id. Every replica's broker is among them. */
    const struct layout_topic *topics;
    const struct layout_partition *partitions;
    int32_t broker_count, topic_count, partition_count;
};

struct plan_options {
    /* With PRIORITY_BROKER, a partition that has two racks is not given more at the cost of moves.
     */
    enum placement_priority priority;
    bool allows_fewer_racks; /* Where a drain leaves no choice. */
    bool skips_impossible;   /* A partition that cannot be drained is held, and is no failure. */
};

struct plan_step {
    int32_t partition; /* Its place in the layout. */
    struct replica_list replicas;
    int32_t move_count;
};

struct plan {
    struct plan_step *steps; /* One for each partition that changes, in the layout's order. */
    int32_t step_count, skipped_count;
    int64_t move_count;
};

/* Fails with INVALID_REPLICATION_FACTOR if too few brokers are left for a partition, and with
 * INVALID_REPLICA_ASSIGNMENT if too few racks are. */
MUST_USE bool plan_make(const struct layout *layout, struct plan_options options,
                        struct arena *arena, struct plan *plan, struct err *err);

/* The broker's place in the layout, or -1. */
int32_t layout_find_broker(const struct layout *layout, int32_t id);
/* How many racks those brokers are known to be in. */
int32_t layout_count_racks(const struct layout *layout, struct replica_list replicas);
