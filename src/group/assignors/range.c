#include "group/assignors/assignor.h"

static void assign(const struct assignment_problem *problem, struct assignment *out) {
    struct dealing {
        int32_t members_left, dealt_count;
    } *topics = NEW_ARRAY(struct dealing, problem->topic_count);
    for (int32_t member = 0; member < problem->member_count; member++) {
        struct number_list wanted = problem->subscriptions[problem->members[member].subscription];
        for (int32_t i = 0; i < wanted.count; i++)
            topics[wanted.items[i]].members_left++;
    }
    for (int32_t member = 0; member < problem->member_count; member++) {
        struct number_list wanted = problem->subscriptions[problem->members[member].subscription];
        for (int32_t i = 0; i < wanted.count; i++) {
            const struct assignor_topic *topic = &problem->topics[wanted.items[i]];
            struct dealing *dealing = &topics[wanted.items[i]];
            int32_t left = topic->partition_count - dealing->dealt_count;
            ASSERT(dealing->members_left > 0);
            int32_t count = (left + dealing->members_left - 1) / dealing->members_left;
            dealing->members_left--;
            while (count-- > 0)
                out->owners[topic->first_partition + dealing->dealt_count++] = member;
        }
    }
    free(topics);
}

const struct assignor range_assignor = {
    "range", "org.apache.kafka.coordinator.group.assignor.RangeAssignor", assign};
