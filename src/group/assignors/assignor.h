/* group/assignors/assignor.h: deals a group's partitions out to its members. Everything is numbered
 * from 0, partitions in one run through all the topics. The same problem always gets the same
 * answer. Threads: any. */
#pragma once

#include "base/base.h"

enum { NOBODY = -1, NO_RACK = -1, NO_PARTITION = -1 };

struct number_list {
    const int32_t *items; /* Ascending. */
    int32_t count;
};

struct assignor_member {
    int32_t subscription;
    int32_t rack;           /* Or NO_RACK. */
    int32_t held_partition; /* One that it has now, or NO_PARTITION. */
};

struct assignor_topic {
    int32_t first_partition, partition_count;
};

struct assignor_partition {
    int32_t owner;    /* Who has it now, or NOBODY. */
    int32_t rack_set; /* The racks from which it can be read. */
};

/* Each subscription has a member, and each topic a subscription. */
struct assignment_problem {
    const struct assignor_member *members;
    const struct number_list *subscriptions; /* Of topics. */
    const struct assignor_topic *topics;
    const struct assignor_partition *partitions;
    const struct number_list *rack_sets;
    int32_t member_count, subscription_count, topic_count, partition_count;
};

/* Both arrays are the caller's. */
struct assignment {
    int32_t *owners; /* By partition. */
    /* By member: a partition that it shares with the owner. They start as NO_PARTITION. */
    int32_t *shared_partitions;
};

struct assignor {
    const char *name, *class_name;
    void (*assign)(const struct assignment_problem *problem, struct assignment *out);
};

/* The best there is by three aims, each of which yields to those before it: the most even numbers
 * of partitions that the subscriptions allow, the most partitions that can be read in their owner's
 * rack, and the fewest changes of owner. */
extern const struct assignor uniform_assignor;
/* Cuts each topic into runs, in the order of its subscribers, so that a member has the same
 * partitions of topics of the same size. */
extern const struct assignor range_assignor;
/* For share groups: as uniform, and members who would be idle share the least shared partitions. */
extern const struct assignor simple_assignor;
