#include "placement/repair.h"

struct repair {
    struct draft *draft;
    const struct layout *layout;
    struct plan_options options;
    /* The brokers that the partition in hand may use: those that are open, and its own held ones.
     */
    int32_t *rack_sizes;
    int32_t broker_count, rack_count;
};

static void count_broker(struct repair *repair, int32_t broker, int32_t change) {
    int32_t *size = &repair->rack_sizes[repair->draft->brokers[broker].rack];
    repair->rack_count += (*size + change > 0) - (*size > 0);
    repair->broker_count += change;
    *size += change;
}

static void count_held(struct repair *repair, const struct draft_partition *partition,
                       int32_t change) {
    for (int32_t i = 0; i < partition->before_count; i++)
        if (repair->layout->brokers[partition->before[i]].role == BROKER_HELD)
            count_broker(repair, partition->before[i], change);
}

static int32_t count_in_fullest_rack(const struct draft *draft,
                                     const struct draft_partition *partition) {
    int32_t most = 0;
    for (int32_t i = 0; i < partition->count; i++) {
        int32_t count =
            draft_count_in_rack(draft, partition, draft->brokers[partition->now[i]].rack);
        most = MAX(most, count);
    }
    return most;
}

static bool set_rules(const struct repair *repair, const struct layout_partition *given,
                      struct draft_partition *partition, struct err *err) {
    const char *topic = repair->layout->topics[given->topic].name;
    int32_t wanted = partition->wanted_count, possible = MIN(wanted, repair->rack_count);
    if (repair->broker_count < wanted)
        return fail(err, INVALID_REPLICATION_FACTOR,
                    "%s-%d is to have %d replicas, but only %d brokers can take them", topic,
                    given->index, wanted, repair->broker_count);
    int32_t present = layout_count_racks(repair->layout, given->replicas);
    if (possible < MIN(present, wanted) && !repair->options.allows_fewer_racks)
        return fail(err, INVALID_REPLICA_ASSIGNMENT, "%s-%d would go from %d racks to %d", topic,
                    given->index, present, possible);
    partition->least_racks = possible;
    partition->most_in_rack =
        possible == wanted
            ? 1
            : racks_even_share(repair->rack_sizes, repair->draft->racks.count, wanted);
    if (repair->options.priority == PRIORITY_BROKER) {
        int32_t fullest = count_in_fullest_rack(repair->draft, partition);
        partition->least_racks = MIN(possible, MAX(present, 2));
        partition->most_in_rack = MAX(partition->most_in_rack, fullest);
    }
    return true;
}

/* How many of the replicas that it lacks may go to racks that it has. */
static int32_t count_slack(const struct draft *draft, const struct draft_partition *partition) {
    return draft_count_racks(draft, partition) + partition->wanted_count - partition->count -
           partition->least_racks;
}

/* From its fullest rack; and there from a broker that is down, else from the fullest. */
static int32_t choose_to_drop(const struct draft *draft, const struct draft_partition *partition) {
    int32_t fullest = count_in_fullest_rack(draft, partition), choice = -1;
    int64_t best = INT64_MIN;
    for (int32_t i = 0; i < partition->count; i++) {
        const struct draft_broker *broker = &draft->brokers[partition->now[i]];
        bool is_wanted = partition->is_leader_rack && partition->is_leader_rack[broker->rack];
        int64_t score = broker->is_open ? broker->load - (is_wanted ? INT32_MAX : 0) : INT64_MAX;
        if (draft_count_in_rack(draft, partition, broker->rack) == fullest && score >= best) {
            best = score;
            choice = partition->now[i];
        }
    }
    return choice;
}

static void drop_what_must_go(const struct repair *repair, struct draft_partition *partition) {
    struct draft *draft = repair->draft;
    for (int32_t i = 0; i < partition->before_count; i++)
        if (repair->layout->brokers[partition->before[i]].role == BROKER_DRAINED)
            draft_drop(draft, partition, partition->before[i]);
    while (partition->count > partition->wanted_count || count_slack(draft, partition) < 0 ||
           count_in_fullest_rack(draft, partition) > partition->most_in_rack)
        draft_drop(draft, partition, choose_to_drop(draft, partition));
}

static bool is_emptier(const struct draft *draft, int32_t topic, int32_t broker, int32_t other) {
    int64_t difference = draft->brokers[broker].load - draft->brokers[other].load;
    return difference != 0
               ? difference < 0
               : *draft_topic_load(draft, topic, broker) < *draft_topic_load(draft, topic, other);
}

static void add_replica(struct draft *draft, struct draft_partition *partition) {
    int32_t most = count_slack(draft, partition) > 0 ? partition->most_in_rack : 1, choice = -1;
    for (int32_t i = 0; i < draft->broker_count; i++)
        if (draft->brokers[i].is_open &&
            (choice < 0 || is_emptier(draft, partition->topic, i, choice)) &&
            draft_count_in_rack(draft, partition, draft->brokers[i].rack) < most &&
            !draft_has(partition, i))
            choice = i;
    ASSERT(choice >= 0);
    draft_add(draft, partition, choice);
}

bool draft_repair(struct draft *draft, const struct layout *layout, struct plan_options options,
                  int32_t *skipped_count, struct err *err) {
    struct repair repair = {draft, layout, options,
                            ARENA_ARRAY(&draft->arena, int32_t, draft->racks.count)};
    for (int32_t i = 0; i < draft->broker_count; i++)
        if (draft->brokers[i].is_open)
            count_broker(&repair, i, 1);
    for (int32_t i = 0; i < draft->partition_count; i++) {
        struct draft_partition *partition = &draft->partitions[i];
        if (partition->is_held)
            continue;
        count_held(&repair, partition, 1);
        partition->is_held = !set_rules(&repair, &layout->partitions[i], partition, err);
        count_held(&repair, partition, -1);
        if (partition->is_held && !options.skips_impossible)
            return false;
        *skipped_count += partition->is_held;
        if (!partition->is_held)
            drop_what_must_go(&repair, partition);
    }
    /* Only now is it known which brokers are the emptiest. */
    for (int32_t i = 0; i < draft->partition_count; i++) {
        struct draft_partition *partition = &draft->partitions[i];
        while (!partition->is_held && partition->count < partition->wanted_count)
            add_replica(draft, partition);
    }
    return true;
}
