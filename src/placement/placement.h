/* placement/placement.h: the question that a placer is asked, and its answer. */
#pragma once

#include "base/arena.h"
#include "base/err.h"
#include "base/uuid.h"

struct replica_list {
    const int32_t *ids; /* The preferred leader first. */
    int32_t count;
};

struct placement_spec {
    int32_t start_partition, partition_count, replica_count;
    const struct replica_list *existing; /* The topic's partitions before the start. */
};

/* A broker that may be given replicas. Placers get them in the order of their ids. */
struct usable_broker {
    int32_t id;
    const char *rack; /* May be null. */
    bool is_fenced;
    int64_t replica_count, leader_count; /* As they will be once reassignments have ended. */
    int64_t size_bytes;                  /* As it last reported, or -1. */
    const struct uuid *directories;      /* Its data folders, but for those that are cordoned. */
    int32_t directory_count;
};

struct usable_brokers {
    struct usable_broker *items;
    int32_t count;
};

/* What gives way when racks are of different sizes. */
enum placement_priority {
    PRIORITY_RACK,   /* Each partition has as many racks as it can. */
    PRIORITY_BROKER, /* Brokers are even, and each partition has at least two racks. */
};

/* Kafka's id for "whichever folder the broker chooses". */
#define UNASSIGNED_DIRECTORY ((struct uuid){{[15] = 1}})

struct placement {
    int32_t partition_count, replica_count;
    int32_t *brokers;         /* Each partition's replicas in turn, the preferred leader first. */
    struct uuid *directories; /* One for each of those, or NULL to leave them all unassigned. */
};

static inline int32_t *placement_replicas(const struct placement *placement, int32_t partition) {
    return placement->brokers + (size_t)partition * (size_t)placement->replica_count;
}

static inline struct placement placement_new(struct arena *arena, int32_t partition_count,
                                             int32_t replica_count) {
    size_t count = (size_t)partition_count * (size_t)replica_count;
    return (struct placement){partition_count, replica_count, ARENA_ARRAY(arena, int32_t, count)};
}

/* With their racks and folders. */
struct usable_brokers usable_brokers_copy(struct usable_brokers brokers, struct arena *arena);
/* NULL if it is not among them. */
struct usable_broker *usable_brokers_find(struct usable_brokers brokers, int32_t id);
/* Counts a placement in the brokers' loads. */
void usable_brokers_add(struct usable_brokers brokers, const struct placement *placement);

/* Whether there is any answer. Fails with INVALID_REPLICATION_FACTOR. */
MUST_USE bool placement_check_question(const struct placement_spec *spec,
                                       struct usable_brokers brokers, struct err *err);
/* For one of the right shape: that each partition has distinct, usable brokers and folders, and a
 * first replica that is not fenced. Fails with INVALID_REPLICA_ASSIGNMENT. */
MUST_USE bool placement_check_answer(const struct placement_spec *spec,
                                     struct usable_brokers brokers,
                                     const struct placement *placement, struct err *err);
