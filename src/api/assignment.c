#include "api/assignment.h"

/* It bounds what is allocated on the word of the first partition's list. */
enum { MAX_ASSIGNED_REPLICAS = 1000 * 1000 };

bool assignment_set(struct placement *placement, int32_t partition, const int32_t *broker_ids,
                    int32_t broker_count, struct arena *arena, struct err *err) {
    if (broker_count == 0)
        return fail(err, INVALID_REPLICA_ASSIGNMENT, "the assignment has an empty list of brokers");
    if ((int64_t)placement->partition_count * broker_count > MAX_ASSIGNED_REPLICAS)
        return fail(err, INVALID_REPLICA_ASSIGNMENT, "an assignment may have at most %d replicas",
                    MAX_ASSIGNED_REPLICAS);
    if (!placement->brokers)
        *placement = placement_new(arena, placement->partition_count, broker_count);
    if (broker_count != placement->replica_count)
        return fail(err, INVALID_REPLICA_ASSIGNMENT,
                    "the assignment has lists of both %d and %d brokers", placement->replica_count,
                    broker_count);
    memcpy(placement_replicas(placement, partition), broker_ids,
           (size_t)broker_count * sizeof(*broker_ids));
    return true;
}
