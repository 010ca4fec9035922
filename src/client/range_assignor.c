#include "client/range_assignor.h"

static int compare_members(const void *a, const void *b) {
    const struct range_member *left = a, *right = b;
    if (left->instance_id && right->instance_id)
        return strcmp(left->instance_id, right->instance_id);
    if (left->instance_id || right->instance_id)
        return left->instance_id ? -1 : 1;
    return strcmp(left->member_id, right->member_id);
}

static int compare_topic(const void *name, const void *topic) {
    return strcmp(name, ((const struct range_topic *)topic)->name);
}

/* How far a topic has been handed out. */
struct share {
    int32_t subscribers_left, next_partition;
    const struct range_member *last_subscriber; /* A topic may be named twice. */
};

/* The index of the topic, or -1 if it is unknown or this member has named it before. */
static ptrdiff_t claim(const struct range_member *member, const char *name,
                       const struct range_topic *topics, int32_t topic_count,
                       struct share *shares) {
    const struct range_topic *topic =
        topic_count > 0 ? bsearch(name, topics, (size_t)topic_count, sizeof(*topics), compare_topic)
                        : NULL;
    if (!topic || shares[topic - topics].last_subscriber == member)
        return -1;
    shares[topic - topics].last_subscriber = member;
    return topic - topics;
}

static void give_run(struct range_member *member, const struct range_topic *topic,
                     struct share *share, struct arena *arena) {
    int32_t left = topic->partition_count - share->next_partition;
    int32_t count = left / share->subscribers_left + (left % share->subscribers_left > 0);
    share->subscribers_left--;
    if (count == 0)
        return;
    struct consumer_protocol_assignment *assignment = &member->assignment;
    struct consumer_protocol_assignment_assigned_partition *run =
        &assignment->assigned_partitions[assignment->assigned_partition_count++];
    run->topic = topic->name;
    run->partitions = ARENA_ARRAY(arena, int32_t, count);
    while (run->partition_count < count)
        run->partitions[run->partition_count++] = share->next_partition++;
}

void range_assign(struct range_member *members, int32_t member_count,
                  const struct range_topic *topics, int32_t topic_count, struct arena *arena) {
    array_sort(members, (size_t)member_count, sizeof(*members), compare_members);
    struct share *shares = ARENA_ARRAY(arena, struct share, topic_count);
    for (struct range_member *member = members; member < members + member_count; member++) {
        for (int32_t i = 0; i < member->subscription.topic_count; i++) {
            ptrdiff_t index =
                claim(member, member->subscription.topics[i], topics, topic_count, shares);
            if (index >= 0)
                shares[index].subscribers_left++;
        }
    }
    for (int32_t i = 0; i < topic_count; i++)
        shares[i].last_subscriber = NULL;
    for (struct range_member *member = members; member < members + member_count; member++) {
        member->assignment = consumer_protocol_assignment_defaults;
        member->assignment.assigned_partitions =
            consumer_protocol_assignment_assigned_partition_new(arena,
                                                                member->subscription.topic_count);
        for (int32_t i = 0; i < member->subscription.topic_count; i++) {
            ptrdiff_t index =
                claim(member, member->subscription.topics[i], topics, topic_count, shares);
            if (index >= 0)
                give_run(member, &topics[index], &shares[index], arena);
        }
    }
}
