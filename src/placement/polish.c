#include "placement/polish.h"

/* In pairs of a replica and a broker, or of two brokers. It is a few tenths of a second. */
#define WORK_BUDGET INT64_C(30000000)

enum { NO_EDGE = INT8_MAX };

struct graph {
    struct draft *draft;
    int32_t loads_node, node_count;
    int8_t *costs;     /* Of the cheapest move from each broker to each. */
    int64_t *distance; /* By node, as are the next two. */
    int32_t *parent, *cycle;
    int64_t work_left;
};

static int8_t *cost_of(const struct graph *graph, int32_t from, int32_t to) {
    return &graph->costs[(size_t)from * (size_t)graph->loads_node + (size_t)to];
}

static int find_cost(const struct draft *draft, int32_t from, size_t place, int32_t to) {
    const struct draft_partition *partition =
        &draft->partitions[draft->brokers[from].movable.items[place]];
    return draft_has(partition, to) ||
                   !draft_racks_allow(draft, partition, from, draft->brokers[to].rack)
               ? NO_EDGE
               : draft_move_cost(partition, from, to);
}

static void find_edges(struct graph *graph) {
    const struct draft *draft = graph->draft;
    for (int32_t from = 0; from < draft->broker_count; from++) {
        for (int32_t to = 0; to < draft->broker_count; to++) {
            int cheapest = NO_EDGE;
            for (size_t i = 0; draft->brokers[to].is_open && i < draft->brokers[from].movable.count;
                 i++) {
                int cost = find_cost(draft, from, i, to);
                cheapest = MIN(cheapest, cost);
            }
            *cost_of(graph, from, to) = (int8_t)cheapest;
        }
    }
}

/* A broker's nth replica costs n, times more than any cycle's moves. */
static bool find_weight(const struct graph *graph, int32_t from, int32_t to, int64_t *weight) {
    const struct draft_broker *brokers = graph->draft->brokers;
    if (from == to)
        return false;
    if (from == graph->loads_node)
        *weight = -brokers[to].load * graph->node_count;
    else if (to == graph->loads_node)
        *weight = (brokers[from].load + 1) * graph->node_count;
    else
        return (*weight = (int64_t)*cost_of(graph, from, to)) != NO_EDGE;
    return brokers[from == graph->loads_node ? to : from].is_open;
}

/* One round of Bellman and Ford's. Returns a node that came closer, or -1. */
static int32_t relax(struct graph *graph) {
    int32_t changed = -1;
    for (int32_t from = 0; from < graph->node_count; from++) {
        for (int32_t to = 0; to < graph->node_count; to++) {
            int64_t weight;
            if (find_weight(graph, from, to, &weight) &&
                graph->distance[from] + weight < graph->distance[to]) {
                graph->distance[to] = graph->distance[from] + weight;
                graph->parent[changed = to] = from;
            }
        }
    }
    graph->work_left -= (int64_t)graph->node_count * graph->node_count;
    return changed;
}

/* Returns its length, or 0. It is listed backwards. Any cycle of parents is a negative one. */
static int32_t find_negative_cycle(struct graph *graph) {
    for (int32_t i = 0; i < graph->node_count; i++) {
        graph->distance[i] = 0;
        graph->parent[i] = -1;
    }
    for (int32_t node; graph->work_left > 0 && (node = relax(graph)) >= 0;) {
        for (int32_t i = 0; node >= 0 && i < graph->node_count; i++)
            node = graph->parent[node];
        if (node < 0)
            continue;
        int32_t length = 0, next = node;
        do
            next = graph->parent[graph->cycle[length++] = next];
        while (next != node);
        return length;
    }
    return 0;
}

static bool move_at_cost(struct graph *graph, int32_t from, int32_t to) {
    struct draft *draft = graph->draft;
    for (size_t i = 0; i < draft->brokers[from].movable.count; i++) {
        if (find_cost(draft, from, i, to) <= *cost_of(graph, from, to)) {
            draft_move(draft, from, i, to);
            return true;
        }
    }
    return false;
}

static void move_back(struct draft *draft, int32_t partition, int32_t from, int32_t to) {
    size_t place = 0;
    while (draft->brokers[to].movable.items[place] != partition)
        place++;
    draft_move(draft, to, place, from);
}

/* Two of its edges may rest on one partition and rule each other out. Then it is undone, and the
 * second edge is left out until the draft has changed. */
static bool carry_out(struct graph *graph, int32_t length) {
    struct move {
        int32_t partition, from, to;
    };
    ARRAY(struct move) made = {0};
    bool ok = true;
    for (int32_t i = 0; ok && i < length; i++) {
        int32_t to = graph->cycle[i], from = graph->parent[to];
        if (from == graph->loads_node || to == graph->loads_node)
            continue;
        const struct draft_broker *taker = &graph->draft->brokers[to];
        if ((ok = move_at_cost(graph, from, to)))
            ARRAY_PUSH(&made,
                       (struct move){taker->movable.items[taker->movable.count - 1], from, to});
        else
            *cost_of(graph, from, to) = NO_EDGE;
    }
    for (size_t i = made.count; !ok && i-- > 0;)
        move_back(graph->draft, made.items[i].partition, made.items[i].from, made.items[i].to);
    ARRAY_FREE(&made);
    return ok;
}

void draft_polish(struct draft *draft) {
    int64_t search_work = 0;
    for (int32_t i = 0; i < draft->broker_count; i++)
        search_work += ((int64_t)draft->brokers[i].movable.count + 1) * draft->broker_count;
    if (search_work > WORK_BUDGET)
        return;
    int32_t count = draft->broker_count + 1;
    struct graph graph = {
        .draft = draft,
        .loads_node = draft->broker_count,
        .node_count = count,
        .costs = ARENA_ARRAY(&draft->arena, int8_t, (size_t)count *(size_t)count),
        .distance = ARENA_ARRAY(&draft->arena, int64_t, count),
        .parent = ARENA_ARRAY(&draft->arena, int32_t, count),
        .cycle = ARENA_ARRAY(&draft->arena, int32_t, count),
        .work_left = WORK_BUDGET,
    };
    for (int32_t length = 1; length > 0 && (graph.work_left -= search_work) >= 0;) {
        find_edges(&graph);
        while ((length = find_negative_cycle(&graph)) > 0 && !carry_out(&graph, length))
            continue;
    }
}
