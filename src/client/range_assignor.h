/* client/range_assignor.h: Kafka's "range" strategy. Each topic's partitions are cut into runs, one
 * for each of its subscribers; the first ones get the runs that are longer by one. Static members
 * come first, by instance id, so that a restart gives them the same partitions. */
#pragma once

#include "schema/consumer_protocol.h"

struct range_member {
    const char *member_id, *instance_id; /* The second may be null. */
    struct consumer_protocol_subscription subscription;
    struct consumer_protocol_assignment assignment; /* The result. */
};

struct range_topic {
    const char *name;
    int32_t partition_count;
};

/* The topics are sorted by name. The members are put in order. */
void range_assign(struct range_member *members, int32_t member_count,
                  const struct range_topic *topics, int32_t topic_count, struct arena *arena);
