#include "group/assignors/assignor.h"
#include "support/test.h"

struct shape {
    int32_t members, subscriptions, topics, partitions_a_topic, racks;
};

static int32_t below(struct test *t, int32_t bound) {
    return (int32_t)rng_below(t->rng, (uint64_t)bound);
}

static struct number_list list_of_bits(struct test *t, uint64_t bits) {
    int32_t *items = ARENA_ARRAY(t->arena, int32_t, 64), count = 0;
    for (int32_t i = 0; i < 64; i++)
        if (bits >> i & 1)
            items[count++] = i;
    return (struct number_list){items, count};
}

static struct assignment_problem random_problem(struct test *t, struct shape shape) {
    struct number_list *subscriptions =
        ARENA_ARRAY(t->arena, struct number_list, shape.subscriptions);
    uint64_t *topic_bits = ARENA_ARRAY(t->arena, uint64_t, shape.subscriptions);
    struct assignor_topic *topics = ARENA_ARRAY(t->arena, struct assignor_topic, shape.topics);
    int32_t partition_count = 0;
    for (int32_t topic = 0; topic < shape.topics; topic++) {
        for (int32_t count = 1 + below(t, shape.subscriptions); count > 0; count--)
            topic_bits[below(t, shape.subscriptions)] |= UINT64_C(1) << topic;
        topics[topic] =
            (struct assignor_topic){partition_count, 1 + below(t, shape.partitions_a_topic)};
        partition_count += topics[topic].partition_count;
    }
    for (int32_t s = 0; s < shape.subscriptions; s++)
        subscriptions[s] = list_of_bits(t, topic_bits[s]);
    struct assignor_member *members = ARENA_ARRAY(t->arena, struct assignor_member, shape.members);
    for (int32_t m = 0; m < shape.members; m++)
        members[m] =
            (struct assignor_member){m < shape.subscriptions ? m : below(t, shape.subscriptions),
                                     below(t, shape.racks + 1) - 1, NO_PARTITION};
    struct number_list *rack_sets = ARENA_ARRAY(t->arena, struct number_list, 1 << shape.racks);
    for (int32_t bits = 0; bits < 1 << shape.racks; bits++)
        rack_sets[bits] = list_of_bits(t, (uint64_t)bits);
    struct assignor_partition *partitions =
        ARENA_ARRAY(t->arena, struct assignor_partition, partition_count);
    for (int32_t p = 0; p < partition_count; p++)
        partitions[p] = (struct assignor_partition){below(t, shape.members + 1) - 1,
                                                    below(t, 1 << shape.racks)};
    return (struct assignment_problem){
        members,       subscriptions,       topics,       partitions,     rack_sets,
        shape.members, shape.subscriptions, shape.topics, partition_count};
}

static struct assignment assigned(struct test *t, const struct assignor *assignor,
                                  const struct assignment_problem *problem) {
    struct assignment out = {ARENA_ARRAY(t->arena, int32_t, problem->partition_count),
                             ARENA_ARRAY(t->arena, int32_t, problem->member_count)};
    for (int32_t m = 0; m < problem->member_count; m++)
        out.shared_partitions[m] = NO_PARTITION;
    assignor->assign(problem, &out);
    return out;
}

static bool has(struct number_list list, int32_t number) {
    for (int32_t i = 0; i < list.count; i++)
        if (list.items[i] == number)
            return true;
    return false;
}

static bool may_own(const struct assignment_problem *problem, int32_t member, int32_t partition) {
    int32_t topic = problem->topic_count - 1;
    while (problem->topics[topic].first_partition > partition)
        topic--;
    return has(problem->subscriptions[problem->members[member].subscription], topic);
}

enum { MOVE = 1, REMOTE = 1000, UNEVEN = 1000 * 1000, MAX_MEMBERS = 16, MAX_PARTITIONS = 128 };

static int64_t pair_cost(const struct assignment_problem *problem, int32_t member,
                         int32_t partition) {
    struct assignor_partition its = problem->partitions[partition];
    return (its.owner == member ? 0 : MOVE) +
           (has(problem->rack_sets[its.rack_set], problem->members[member].rack) ? 0 : REMOTE);
}

/* The sum of the squares of the loads, then the remote partitions, then the moves. */
static int64_t cost_of(const struct assignment_problem *problem, const int32_t *owners) {
    int64_t loads[MAX_MEMBERS] = {0}, cost = 0;
    for (int32_t p = 0; p < problem->partition_count; p++)
        cost += pair_cost(problem, owners[p], p) + UNEVEN * (2 * loads[owners[p]]++ + 1);
    return cost;
}

static int64_t least_cost_of_all(const struct assignment_problem *problem) {
    int32_t owners[MAX_PARTITIONS] = {0};
    int64_t best = INT64_MAX;
    for (int32_t carry = 0; carry < problem->partition_count;) {
        bool is_allowed = true;
        for (int32_t p = 0; p < problem->partition_count; p++)
            is_allowed = is_allowed && may_own(problem, owners[p], p);
        if (is_allowed)
            best = MIN(best, cost_of(problem, owners));
        for (carry = 0;
             carry < problem->partition_count && ++owners[carry] == problem->member_count; carry++)
            owners[carry] = 0;
    }
    return best;
}

/* The cost is convex, so an assignment is the best if no ring or chain of handovers lowers it. This
 * looks for one with Floyd and Warshall's method; the last node stands for a change of load. */
static bool can_be_bettered(const struct assignment_problem *problem, const int32_t *owners) {
    const int64_t far = INT64_MAX / 4;
    int32_t count = problem->member_count;
    int64_t costs[MAX_MEMBERS + 1][MAX_MEMBERS + 1], loads[MAX_MEMBERS] = {0};
    for (int32_t i = 0; i <= count; i++)
        for (int32_t j = 0; j <= count; j++)
            costs[i][j] = far;
    for (int32_t p = 0; p < problem->partition_count; p++) {
        loads[owners[p]]++;
        for (int32_t m = 0; m < count; m++)
            if (may_own(problem, m, p))
                costs[owners[p]][m] =
                    MIN(costs[owners[p]][m],
                        pair_cost(problem, m, p) - pair_cost(problem, owners[p], p));
    }
    for (int32_t m = 0; m < count; m++) {
        costs[m][count] = UNEVEN * (2 * loads[m] + 1);
        costs[count][m] = -UNEVEN * (2 * loads[m] - 1);
    }
    for (int32_t k = 0; k <= count; k++)
        for (int32_t i = 0; i <= count; i++)
            for (int32_t j = 0; j <= count; j++) {
                if (costs[i][k] < far && costs[k][j] < far)
                    costs[i][j] = MIN(costs[i][j], costs[i][k] + costs[k][j]);
                if (i == j && costs[i][j] < 0)
                    return true;
            }
    return false;
}

static void expect_allowed(const struct assignment_problem *problem, const int32_t *owners) {
    for (int32_t p = 0; p < problem->partition_count; p++)
        EXPECT(owners[p] >= 0 && owners[p] < problem->member_count &&
               may_own(problem, owners[p], p));
}

TEST(uniform, is_as_good_as_the_best_of_all_assignments) {
    for (int round = 0; round < 1500; round++) {
        int32_t members = 1 + below(t, 4);
        struct assignment_problem problem = random_problem(
            t, (struct shape){members, 1 + below(t, members), 1 + below(t, 3), 2, 3});
        const int32_t *owners = assigned(t, &uniform_assignor, &problem).owners;
        expect_allowed(&problem, owners);
        EXPECT_INT(cost_of(&problem, owners), least_cost_of_all(&problem));
    }
}

TEST(uniform, leaves_no_handovers_that_would_be_better) {
    int bettered_range_count = 0;
    for (int round = 0; round < 1000; round++) {
        int32_t members = 1 + below(t, MAX_MEMBERS);
        struct assignment_problem problem = random_problem(
            t, (struct shape){members, 1 + below(t, members), 1 + below(t, 10), 12, 4});
        const int32_t *owners = assigned(t, &uniform_assignor, &problem).owners;
        expect_allowed(&problem, owners);
        EXPECT(!can_be_bettered(&problem, owners));
        bettered_range_count +=
            can_be_bettered(&problem, assigned(t, &range_assignor, &problem).owners);
    }
    EXPECT(bettered_range_count > 500); /* So the check can fail. */
}

static struct assignment_problem plain_problem(struct test *t, int32_t member_count,
                                               int32_t topic_count, int32_t partitions_a_topic) {
    struct assignment_problem problem =
        random_problem(t, (struct shape){member_count, 1, topic_count, 1});
    struct assignor_topic *topics = ARENA_ARRAY(t->arena, struct assignor_topic, topic_count);
    problem.partition_count = topic_count * partitions_a_topic;
    struct assignor_partition *partitions =
        ARENA_ARRAY(t->arena, struct assignor_partition, problem.partition_count);
    for (int32_t topic = 0; topic < topic_count; topic++)
        topics[topic] = (struct assignor_topic){topic * partitions_a_topic, partitions_a_topic};
    for (int32_t p = 0; p < problem.partition_count; p++)
        partitions[p].owner = NOBODY;
    problem.topics = topics;
    problem.partitions = partitions;
    return problem;
}

static const char *digits(struct test *t, const int32_t *numbers, int32_t count) {
    char *text = ARENA_ARRAY(t->arena, char, count + 1);
    for (int32_t i = 0; i < count; i++)
        text[i] = (char)(numbers[i] < 0 ? '-' : '0' + numbers[i]);
    return text;
}

TEST(uniform, spreads_each_topic_over_the_members) {
    struct assignment_problem problem = plain_problem(t, 3, 3, 3);
    EXPECT_TEXT(digits(t, assigned(t, &uniform_assignor, &problem).owners, 9), "012012012");
}

TEST(range, gives_a_member_the_same_partitions_of_each_topic) {
    struct assignment_problem problem = plain_problem(t, 3, 2, 5);
    EXPECT_TEXT(digits(t, assigned(t, &range_assignor, &problem).owners, 10), "0011200112");
}

TEST(simple, shares_partitions_evenly_among_more_members) {
    struct assignment_problem problem = plain_problem(t, 8, 1, 3);
    struct assignment out = assigned(t, &simple_assignor, &problem);
    int32_t sharer_counts[3] = {0};
    for (int32_t member = 0; member < 8; member++) {
        bool is_owner = has((struct number_list){out.owners, 3}, member);
        EXPECT(is_owner == (out.shared_partitions[member] == NO_PARTITION));
        if (!is_owner)
            sharer_counts[out.shared_partitions[member]]++;
    }
    EXPECT_TEXT(digits(t, sharer_counts, 3), "221");
}

TEST(assignors, take_a_group_with_nothing_to_read) {
    const struct assignor *const all[] = {&uniform_assignor, &range_assignor, &simple_assignor};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        struct assignment_problem problem = plain_problem(t, 2, 0, 0);
        EXPECT_TEXT(digits(t, assigned(t, all[i], &problem).shared_partitions, 2), "--");
        all[i]->assign(&(struct assignment_problem){0}, &(struct assignment){0});
    }
}
