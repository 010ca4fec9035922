#include "group/assignors/assignor.h"

/* A member is idle only where partitions are fewer than members, which bounds this search. */
static int32_t least_shared(const struct assignment_problem *problem, int32_t member,
                            const int32_t *sharer_counts) {
    const struct assignor_member *idle = &problem->members[member];
    struct number_list wanted = problem->subscriptions[idle->subscription];
    int32_t best = NO_PARTITION;
    for (int32_t i = 0; i < wanted.count; i++) {
        const struct assignor_topic *topic = &problem->topics[wanted.items[i]];
        int32_t end = topic->first_partition + topic->partition_count;
        for (int32_t p = topic->first_partition; p < end; p++)
            if (best == NO_PARTITION || sharer_counts[p] < sharer_counts[best] ||
                (sharer_counts[p] == sharer_counts[best] && p == idle->held_partition))
                best = p;
    }
    return best;
}

static void assign(const struct assignment_problem *problem, struct assignment *out) {
    uniform_assignor.assign(problem, out);
    bool *is_busy = NEW_ARRAY(bool, problem->member_count);
    int32_t *sharer_counts = NEW_ARRAY(int32_t, problem->partition_count);
    for (int32_t p = 0; p < problem->partition_count; p++)
        is_busy[out->owners[p]] = true;
    /* Newcomers choose last, so that they displace nobody. */
    for (int takes_newcomers = 0; takes_newcomers <= 1; takes_newcomers++) {
        for (int32_t member = 0; member < problem->member_count; member++) {
            bool is_newcomer = problem->members[member].held_partition == NO_PARTITION;
            if (is_busy[member] || is_newcomer != takes_newcomers)
                continue;
            int32_t choice = out->shared_partitions[member] =
                least_shared(problem, member, sharer_counts);
            if (choice != NO_PARTITION)
                sharer_counts[choice]++;
        }
    }
    free(is_busy);
    free(sharer_counts);
}

const struct assignor simple_assignor = {
    "simple", "org.apache.kafka.coordinator.group.assignor.SimpleAssignor", assign};
