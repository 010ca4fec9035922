/* It starts from one block. If a flow shows that some members cannot reach the block's average, or
 * that some partitions fit nowhere at one more than that, the minimum cut splits the block. */
#include "group/assignors/balance.h"

#include "group/assignors/flow.h"

/* Each subscription in turn cuts the bundles that it names only in part. */
static void find_bundles(const struct assignment_problem *problem, struct balance *balance,
                         struct arena *arena) {
    struct cut {
        int32_t subscription, named_part, bundle;
    };
    ARRAY(struct cut) parts = {0};
    ARRAY_PUSH(&parts, (struct cut){.subscription = -1, .bundle = -1});
    int32_t *topic_parts = balance->topic_bundles =
        ARENA_ARRAY(arena, int32_t, problem->topic_count);
    for (int32_t s = 0; s < problem->subscription_count; s++) {
        for (int32_t i = 0; i < problem->subscriptions[s].count; i++) {
            int32_t *part = &topic_parts[problem->subscriptions[s].items[i]];
            if (parts.items[*part].subscription != s) {
                parts.items[*part].subscription = s;
                parts.items[*part].named_part = (int32_t)parts.count;
                ARRAY_PUSH(&parts, (struct cut){.subscription = -1, .bundle = -1});
            }
            *part = parts.items[*part].named_part;
        }
    }
    balance->bundles = ARENA_ARRAY(arena, struct bundle, problem->topic_count);
    for (int32_t topic = 0; topic < problem->topic_count; topic++) {
        int32_t *bundle = &parts.items[topic_parts[topic]].bundle;
        if (*bundle < 0)
            *bundle = balance->bundle_count++;
        balance->topic_bundles[topic] = *bundle;
        balance->bundles[*bundle].partition_count += problem->topics[topic].partition_count;
    }
    ARRAY_FREE(&parts);
}

static void list_bundles(const struct assignment_problem *problem, struct balance *balance,
                         struct arena *arena) {
    int32_t *listed_until = ARENA_ARRAY(arena, int32_t, balance->bundle_count);
    balance->subscription_bundles =
        ARENA_ARRAY(arena, struct number_list, problem->subscription_count);
    for (int32_t s = 0; s < problem->subscription_count; s++) {
        struct number_list topics = problem->subscriptions[s];
        int32_t *bundles = ARENA_ARRAY(arena, int32_t, MIN(topics.count, balance->bundle_count));
        int32_t count = 0;
        for (int32_t i = 0; i < topics.count; i++) {
            int32_t bundle = balance->topic_bundles[topics.items[i]];
            if (listed_until[bundle] <= s)
                bundles[count++] = bundle;
            listed_until[bundle] = s + 1;
        }
        balance->subscription_bundles[s] = (struct number_list){bundles, count};
    }
}

struct splitter {
    struct balance *balance;
    const int32_t *member_counts; /* By subscription. */
    int32_t subscription_count;
};

static int32_t bundle_node(int32_t bundle) { return FLOW_SINK + 1 + bundle; }

static int32_t subscription_node(const struct splitter *splitter, int32_t subscription) {
    return bundle_node(splitter->balance->bundle_count) + subscription;
}

static struct flow network_of(const struct splitter *splitter, int32_t block, int32_t limit) {
    const struct balance *balance = splitter->balance;
    struct flow flow = flow_new();
    for (int32_t b = 0; b < balance->bundle_count; b++) {
        int32_t node = flow_add_node(&flow);
        if (balance->bundles[b].block == block)
            flow_add_arc(&flow, FLOW_SOURCE, node, balance->bundles[b].partition_count, 0);
    }
    for (int32_t s = 0; s < splitter->subscription_count; s++) {
        int32_t node = flow_add_node(&flow);
        if (balance->subscription_blocks[s] != block)
            continue;
        flow_add_arc(&flow, node, FLOW_SINK, splitter->member_counts[s] * limit, 0);
        struct number_list bundles = balance->subscription_bundles[s];
        for (int32_t i = 0; i < bundles.count; i++)
            if (balance->bundles[bundles.items[i]].block == block)
                flow_add_arc(&flow, bundle_node(bundles.items[i]), node, FLOW_UNLIMITED, 0);
    }
    return flow;
}

/* Unless `wanted` partitions can be placed with at most `limit` to a member, makes a new block of
 * what is left with slack towards the terminal. */
static bool split(const struct splitter *splitter, int32_t block, int32_t limit, int32_t wanted,
                  int32_t terminal) {
    struct balance *balance = splitter->balance;
    struct flow flow = network_of(splitter, block, limit);
    bool falls_short = flow_solve(&flow) < wanted;
    if (falls_short) {
        bool *has_slack = flow_find_slack(&flow, terminal);
        for (int32_t b = 0; b < balance->bundle_count; b++)
            if (has_slack[bundle_node(b)])
                balance->bundles[b].block = balance->block_count;
        for (int32_t s = 0; s < splitter->subscription_count; s++)
            if (has_slack[subscription_node(splitter, s)])
                balance->subscription_blocks[s] = balance->block_count;
        balance->block_count++;
        free(has_slack);
    }
    flow_free(&flow);
    return falls_short;
}

/* False if it had to be split instead. */
static bool settle_block(const struct splitter *splitter, int32_t block) {
    struct balance *balance = splitter->balance;
    int32_t partition_count = 0, member_count = 0;
    for (int32_t b = 0; b < balance->bundle_count; b++)
        partition_count +=
            balance->bundles[b].block == block ? balance->bundles[b].partition_count : 0;
    for (int32_t s = 0; s < splitter->subscription_count; s++)
        member_count += balance->subscription_blocks[s] == block ? splitter->member_counts[s] : 0;
    ASSERT(member_count > 0);
    int32_t quota = partition_count / member_count;
    balance->blocks[block] = (struct block){quota, partition_count % member_count};
    return !split(splitter, block, quota, quota * member_count, FLOW_SINK) &&
           !split(splitter, block, quota + 1, partition_count, FLOW_SOURCE);
}

struct balance balance_find(const struct assignment_problem *problem, struct arena *arena) {
    struct balance balance = {
        .blocks = ARENA_ARRAY(arena, struct block, problem->subscription_count),
        .block_count = problem->subscription_count > 0,
        .subscription_blocks = ARENA_ARRAY(arena, int32_t, problem->subscription_count),
    };
    find_bundles(problem, &balance, arena);
    list_bundles(problem, &balance, arena);
    int32_t *member_counts = ARENA_ARRAY(arena, int32_t, problem->subscription_count);
    for (int32_t member = 0; member < problem->member_count; member++)
        member_counts[problem->members[member].subscription]++;
    struct splitter splitter = {&balance, member_counts, problem->subscription_count};
    for (int32_t block = 0; block < balance.block_count;)
        block += settle_block(&splitter, block);
    return balance;
}
