/* The uniform assignor, as a flow of least cost. Balance (balance.h) fixes the capacities. A
 * partition that changes hands costs 1, and one that is read from another rack costs more than all
 * changes together. Whatever is alike shares a node, which keeps the network small:
 *
 *   lot       partitions of one bundle, rack set and owner; to the owner, or to their bin
 *   bin       those of one bundle and rack set; to the hubs of its racks, or of any rack
 *   hub       those of one bundle that go to one rack; to the pools that subscribe
 *   pool      members of one subscription and rack; to each of them
 *   member    its quota to the sink, and one more through its block's remainder */
#include "base/table.h"
#include "group/assignors/balance.h"
#include "group/assignors/flow.h"

enum { ANY_RACK = NO_RACK - 1, MOVE_COST = 1 };

enum node_kind { BIN, HUB, POOL, LOT };

struct named_node {
    struct table_entry entry;
    struct node_name {
        int32_t kind, first, second, third;
    } name;
    int32_t node;
    int32_t partition_count;      /* Of a lot. */
    struct named_node *next_pool; /* Of the same subscription. */
};

struct network {
    const struct assignment_problem *problem;
    struct balance balance;
    struct flow flow;
    struct table nodes;
    struct arena arena;
    int32_t remote_cost;
};

static int32_t member_node(int32_t member) { return FLOW_SINK + 1 + member; }

static struct named_node *find_node(const struct network *network, struct node_name name) {
    return TABLE_FIND(&network->nodes, &name, sizeof(name), struct named_node, entry);
}

static struct named_node *add_node(struct network *network, struct node_name name) {
    struct named_node *named = ARENA_NEW(&network->arena, struct named_node);
    named->name = name;
    named->node = flow_add_node(&network->flow);
    table_add(&network->nodes, &named->entry, &named->name, sizeof(name));
    return named;
}

static struct named_node *need_node(struct network *network, struct node_name name) {
    struct named_node *named = find_node(network, name);
    return named ? named : add_node(network, name);
}

static void add_members(struct network *network) {
    const struct assignment_problem *problem = network->problem;
    const struct balance *balance = &network->balance;
    struct flow *flow = &network->flow;
    for (int32_t member = 0; member < problem->member_count; member++)
        flow_add_node(flow);
    int32_t first_block_node = member_node(problem->member_count);
    for (int32_t block = 0; block < balance->block_count; block++)
        flow_add_arc(flow, flow_add_node(flow), FLOW_SINK, balance->blocks[block].remainder, 0);
    for (int32_t member = 0; member < problem->member_count; member++) {
        int32_t block = balance->subscription_blocks[problem->members[member].subscription];
        flow_add_arc(flow, member_node(member), first_block_node + block, 1, 0);
        flow_add_arc(flow, member_node(member), FLOW_SINK, balance->blocks[block].quota, 0);
    }
}

static void add_pools(struct network *network) {
    for (int32_t member = 0; member < network->problem->member_count; member++) {
        const struct assignor_member *its = &network->problem->members[member];
        struct node_name name = {POOL, its->subscription, its->rack};
        struct named_node *pool = find_node(network, name);
        if (!pool) {
            struct named_node *all =
                need_node(network, (struct node_name){POOL, its->subscription, ANY_RACK});
            pool = add_node(network, name);
            pool->next_pool = all->next_pool;
            all->next_pool = pool;
            flow_add_arc(&network->flow, all->node, pool->node, FLOW_UNLIMITED, 0);
        }
        flow_add_arc(&network->flow, pool->node, member_node(member), FLOW_UNLIMITED, 0);
    }
}

static void add_hubs(struct network *network, int32_t subscription) {
    const struct balance *balance = &network->balance;
    const struct named_node *all =
        find_node(network, (struct node_name){POOL, subscription, ANY_RACK});
    struct number_list bundles = balance->subscription_bundles[subscription];
    for (int32_t i = 0; i < bundles.count; i++) {
        if (balance->bundles[bundles.items[i]].block != balance->subscription_blocks[subscription])
            continue;
        for (const struct named_node *pool = all; pool; pool = pool->next_pool) {
            struct node_name hub = {HUB, bundles.items[i], pool->name.second};
            if (hub.second != NO_RACK)
                flow_add_arc(&network->flow, need_node(network, hub)->node, pool->node,
                             FLOW_UNLIMITED, 0);
        }
    }
}

static int32_t need_bin(struct network *network, int32_t bundle, int32_t rack_set) {
    struct node_name name = {BIN, bundle, rack_set};
    const struct named_node *bin = find_node(network, name);
    if (bin)
        return bin->node;
    bin = add_node(network, name);
    const struct named_node *anywhere =
        find_node(network, (struct node_name){HUB, bundle, ANY_RACK});
    flow_add_arc(&network->flow, bin->node, anywhere->node, FLOW_UNLIMITED, network->remote_cost);
    struct number_list racks = network->problem->rack_sets[rack_set];
    for (int32_t i = 0; i < racks.count; i++) {
        const struct named_node *hub =
            find_node(network, (struct node_name){HUB, bundle, racks.items[i]});
        if (hub)
            flow_add_arc(&network->flow, bin->node, hub->node, FLOW_UNLIMITED, 0);
    }
    return bin->node;
}

static bool list_has(struct number_list list, int32_t number) {
    return list.count > 0 &&
           bsearch(&number, list.items, (size_t)list.count, sizeof(number), compare_i32);
}

static bool may_keep(const struct network *network, int32_t member, int32_t topic) {
    const struct balance *balance = &network->balance;
    int32_t subscription = network->problem->members[member].subscription;
    return balance->bundles[balance->topic_bundles[topic]].block ==
               balance->subscription_blocks[subscription] &&
           list_has(network->problem->subscriptions[subscription], topic);
}

static struct named_node *need_lot(struct network *network, int32_t topic,
                                   struct assignor_partition partition) {
    const struct assignment_problem *problem = network->problem;
    int32_t bundle = network->balance.topic_bundles[topic];
    struct node_name name = {LOT, bundle, partition.rack_set, partition.owner};
    struct named_node *lot = find_node(network, name);
    if (lot)
        return lot;
    lot = add_node(network, name);
    int32_t bin = need_bin(network, bundle, partition.rack_set);
    flow_add_arc(&network->flow, lot->node, bin, FLOW_UNLIMITED, MOVE_COST);
    if (partition.owner != NOBODY && may_keep(network, partition.owner, topic)) {
        bool is_local = list_has(problem->rack_sets[partition.rack_set],
                                 problem->members[partition.owner].rack);
        flow_add_arc(&network->flow, lot->node, member_node(partition.owner), FLOW_UNLIMITED,
                     is_local ? 0 : network->remote_cost);
    }
    return lot;
}

/* Returns each partition's node. */
static const int32_t *add_lots(struct network *network) {
    const struct assignment_problem *problem = network->problem;
    int32_t *lots = ARENA_ARRAY(&network->arena, int32_t, problem->partition_count);
    for (int32_t t = 0; t < problem->topic_count; t++) {
        int32_t first = problem->topics[t].first_partition;
        for (int32_t p = first; p < first + problem->topics[t].partition_count; p++) {
            struct named_node *lot = need_lot(network, t, problem->partitions[p]);
            lot->partition_count++;
            lots[p] = lot->node;
        }
    }
    TABLE_EACH(&network->nodes, struct named_node, named, entry) {
        if (named->name.kind == LOT)
            flow_add_arc(&network->flow, FLOW_SOURCE, named->node, named->partition_count, 0);
    }
    return lots;
}

/* A topic's partitions in one lot are interchangeable. As in Kafka, their owner keeps the first. */
static void keep_the_first(struct network *network, const int32_t *lots, int32_t *owners) {
    const struct assignment_problem *problem = network->problem;
    /* Each lot has a queue of this topic's partitions that leave. An earlier topic's is void. */
    struct queue {
        int32_t first, last;
    } *queues = ARENA_ARRAY(&network->arena, struct queue, network->flow.first_arcs.count);
    int32_t *nexts = ARENA_ARRAY(&network->arena, int32_t, problem->partition_count);
    for (int32_t p = 0; p < problem->partition_count; p++)
        queues[lots[p]].first = -1;
    for (int32_t t = 0; t < problem->topic_count; t++) {
        int32_t first = problem->topics[t].first_partition;
        for (int32_t p = first; p < first + problem->topics[t].partition_count; p++) {
            struct queue *queue = &queues[lots[p]];
            bool stays = owners[p] == problem->partitions[p].owner;
            if (queue->first < first) {
                if (!stays)
                    *queue = (struct queue){p, p};
                continue;
            }
            queue->last = nexts[queue->last] = p;
            if (stays) {
                owners[p] = owners[queue->first];
                owners[queue->first] = problem->partitions[p].owner;
                queue->first = nexts[queue->first];
            }
        }
    }
}

static void assign(const struct assignment_problem *problem, struct assignment *out) {
    struct network network = {
        .problem = problem, .flow = flow_new(), .remote_cost = problem->partition_count + 1};
    network.balance = balance_find(problem, &network.arena);
    add_members(&network);
    add_pools(&network);
    for (int32_t subscription = 0; subscription < problem->subscription_count; subscription++)
        add_hubs(&network, subscription);
    const int32_t *lots = add_lots(&network);
    int64_t placed_count = flow_solve(&network.flow);
    ASSERT(placed_count == problem->partition_count);

    /* Taking turns spreads each topic over the members. */
    struct flow_tracer tracer = flow_tracer_new(&network.flow);
    for (int32_t p = 0; p < problem->partition_count; p++) {
        int32_t node = lots[p];
        while (node >= member_node(problem->member_count))
            node = flow_trace(&tracer, node);
        out->owners[p] = node - member_node(0);
    }
    flow_tracer_free(&tracer);
    keep_the_first(&network, lots, out->owners);
    flow_free(&network.flow);
    table_clear(&network.nodes);
    arena_free(&network.arena);
}

const struct assignor uniform_assignor = {
    "uniform", "org.apache.kafka.coordinator.group.assignor.UniformAssignor", assign};
