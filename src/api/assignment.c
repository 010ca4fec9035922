#include "api/assignment.h"

bool assignment_set(struct placement *placement, int32_t partition, const int32_t *broker_ids,
                    int32_t broker_count, struct controller_call *call, struct err *err) {
    if (broker_count == 0)
        return fail(err, INVALID_REPLICA_ASSIGNMENT, "the assignment has an empty list of brokers");
    /* This also bounds what is allocated on the word of the first partition's list. */
    size_t known_count = call->controller->image.brokers.count;
    if ((size_t)broker_count > known_count)
        return fail(err, INVALID_REPLICA_ASSIGNMENT,
                    "the assignment has a list of %d brokers, but the cluster has only %zu",
                    broker_count, known_count);
    if (!placement->brokers)
        *placement = placement_new(&call->arena, placement->partition_count, broker_count);
    if (broker_count != placement->replica_count)
        return fail(err, INVALID_REPLICA_ASSIGNMENT,
                    "the assignment has lists of both %d and %d brokers", placement->replica_count,
                    broker_count);
    memcpy(placement_replicas(placement, partition), broker_ids,
           (size_t)broker_count * sizeof(*broker_ids));
    return true;
}
