#include "group/assignors/flow.h"

#include "base/heap.h"

enum { NO_ARC = -1, UNREACHED = -1 };

struct flow flow_new(void) {
    struct flow flow = {0};
    flow_add_node(&flow);
    flow_add_node(&flow);
    return flow;
}

void flow_free(struct flow *flow) {
    ARRAY_FREE(&flow->first_arcs);
    ARRAY_FREE(&flow->arcs);
}

int32_t flow_add_node(struct flow *flow) {
    ARRAY_PUSH(&flow->first_arcs, NO_ARC);
    return (int32_t)flow->first_arcs.count - 1;
}

static void add_half(struct flow *flow, int32_t from, int32_t to, int32_t room, int32_t cost) {
    int32_t *first = &flow->first_arcs.items[from];
    ARRAY_PUSH(&flow->arcs, (struct flow_arc){to, *first, room, cost});
    *first = (int32_t)flow->arcs.count - 1;
}

void flow_add_arc(struct flow *flow, int32_t from, int32_t to, int32_t capacity, int32_t cost) {
    ASSERT(capacity >= 0 && cost >= 0);
    add_half(flow, from, to, capacity, cost);
    add_half(flow, to, from, 0, -cost);
}

struct solver {
    const int32_t *first_arcs;
    struct flow_arc *arcs;
    size_t node_count;
    /* By node. */
    int64_t *potentials; /* They keep each reduced cost at 0 or more. */
    int32_t *levels, *next_arcs;
    int32_t *work; /* A queue of nodes, or a path of arcs. */
};

static int64_t reduced_cost(const struct solver *solver, int32_t from, const struct flow_arc *arc) {
    return arc->cost + solver->potentials[from] - solver->potentials[arc->to];
}

static bool is_on_cheapest_path(const struct solver *solver, int32_t from,
                                const struct flow_arc *arc) {
    return arc->room > 0 && reduced_cost(solver, from, arc) == 0;
}

static bool find_levels(struct solver *solver) {
    for (size_t node = 0; node < solver->node_count; node++)
        solver->levels[node] = UNREACHED;
    solver->levels[FLOW_SOURCE] = 0;
    solver->work[0] = FLOW_SOURCE;
    for (size_t head = 0, tail = 1; head < tail && solver->levels[FLOW_SINK] == UNREACHED; head++) {
        int32_t node = solver->work[head];
        for (int32_t a = solver->first_arcs[node]; a != NO_ARC; a = solver->arcs[a].next) {
            const struct flow_arc *arc = &solver->arcs[a];
            if (solver->levels[arc->to] == UNREACHED && is_on_cheapest_path(solver, node, arc)) {
                solver->levels[arc->to] = solver->levels[node] + 1;
                solver->work[tail++] = arc->to;
            }
        }
    }
    return solver->levels[FLOW_SINK] != UNREACHED;
}

static int32_t next_step(struct solver *solver, int32_t node) {
    int32_t *next = &solver->next_arcs[node];
    for (; *next != NO_ARC; *next = solver->arcs[*next].next) {
        const struct flow_arc *arc = &solver->arcs[*next];
        if (solver->levels[arc->to] == solver->levels[node] + 1 &&
            is_on_cheapest_path(solver, node, arc))
            break;
    }
    return *next;
}

static int32_t fill_path(struct solver *solver, size_t length) {
    int32_t amount = FLOW_UNLIMITED;
    for (size_t i = 0; i < length; i++)
        amount = MIN(amount, solver->arcs[solver->work[i]].room);
    for (size_t i = 0; i < length; i++) {
        solver->arcs[solver->work[i]].room -= amount;
        solver->arcs[solver->work[i] ^ 1].room += amount;
    }
    return amount;
}

static int64_t send_blocking_flow(struct solver *solver) {
    memcpy(solver->next_arcs, solver->first_arcs, solver->node_count * sizeof(int32_t));
    int64_t sent = 0;
    size_t length = 0;
    while (solver->levels[FLOW_SOURCE] != UNREACHED) {
        int32_t node = length > 0 ? solver->arcs[solver->work[length - 1]].to : FLOW_SOURCE;
        if (node == FLOW_SINK) {
            sent += fill_path(solver, length);
            length = 0;
        } else if (next_step(solver, node) != NO_ARC) {
            solver->work[length++] = solver->next_arcs[node];
        } else {
            solver->levels[node] = UNREACHED;
            length -= length > 0;
        }
    }
    return sent;
}

/* Makes the next cheapest paths those of reduced cost 0. False if there is no path left. */
static bool raise_potentials(struct solver *solver) {
    struct heap queue = {0};
    struct heap_node *distances = NEW_ARRAY(struct heap_node, solver->node_count);
    for (size_t node = 0; node < solver->node_count; node++)
        distances[node].deadline = INT64_MAX;
    heap_set(&queue, &distances[FLOW_SOURCE], 0);
    for (struct heap_node *nearest;
         (nearest = heap_first(&queue)) && nearest->deadline < distances[FLOW_SINK].deadline;) {
        heap_remove(&queue, nearest);
        int32_t node = (int32_t)(nearest - distances);
        for (int32_t a = solver->first_arcs[node]; a != NO_ARC; a = solver->arcs[a].next) {
            const struct flow_arc *arc = &solver->arcs[a];
            int64_t distance = nearest->deadline + reduced_cost(solver, node, arc);
            if (arc->room > 0 && distance < distances[arc->to].deadline)
                heap_set(&queue, &distances[arc->to], distance);
        }
    }
    int64_t to_sink = distances[FLOW_SINK].deadline;
    for (size_t node = 0; to_sink < INT64_MAX && node < solver->node_count; node++)
        solver->potentials[node] += MIN(distances[node].deadline, to_sink);
    heap_free(&queue);
    free(distances);
    return to_sink < INT64_MAX;
}

int64_t flow_solve(struct flow *flow) {
    size_t count = flow->first_arcs.count;
    struct solver solver = {
        .first_arcs = flow->first_arcs.items,
        .arcs = flow->arcs.items,
        .node_count = count,
        .potentials = NEW_ARRAY(int64_t, count),
        .levels = NEW_ARRAY(int32_t, count),
        .next_arcs = NEW_ARRAY(int32_t, count),
        .work = NEW_ARRAY(int32_t, count),
    };
    int64_t sent = 0;
    do {
        while (find_levels(&solver))
            sent += send_blocking_flow(&solver);
    } while (raise_potentials(&solver));
    free(solver.potentials);
    free(solver.levels);
    free(solver.next_arcs);
    free(solver.work);
    return sent;
}

bool *flow_find_slack(const struct flow *flow, int32_t terminal) {
    const struct flow_arc *arcs = flow->arcs.items;
    bool *is_found = NEW_ARRAY(bool, flow->first_arcs.count);
    int32_t *queue = NEW_ARRAY(int32_t, flow->first_arcs.count);
    is_found[terminal] = true;
    queue[0] = terminal;
    for (size_t head = 0, tail = 1; head < tail; head++) {
        for (int32_t a = flow->first_arcs.items[queue[head]]; a != NO_ARC; a = arcs[a].next) {
            if (!is_found[arcs[a].to] && arcs[terminal == FLOW_SINK ? a ^ 1 : a].room > 0) {
                is_found[arcs[a].to] = true;
                queue[tail++] = arcs[a].to;
            }
        }
    }
    free(queue);
    return is_found;
}

struct flow_tracer flow_tracer_new(struct flow *flow) {
    struct flow_arc *arcs = flow->arcs.items;
    int32_t *previous_arcs = NEW_ARRAY(int32_t, flow->first_arcs.count);
    for (size_t node = 0; node < flow->first_arcs.count; node++)
        previous_arcs[node] = NO_ARC;
    for (int32_t a = 0; a < (int32_t)flow->arcs.count; a += 2) {
        if (arcs[a + 1].room == 0)
            continue;
        int32_t *last = &previous_arcs[arcs[a + 1].to];
        arcs[a].next = *last == NO_ARC ? a : arcs[*last].next;
        if (*last != NO_ARC)
            arcs[*last].next = a;
        *last = a;
    }
    return (struct flow_tracer){flow, previous_arcs};
}

void flow_tracer_free(struct flow_tracer *tracer) { free(tracer->previous_arcs); }

int32_t flow_trace(struct flow_tracer *tracer, int32_t node) {
    struct flow_arc *arcs = tracer->flow->arcs.items;
    int32_t *previous = &tracer->previous_arcs[node];
    ASSERT(*previous != NO_ARC);
    int32_t a = arcs[*previous].next;
    if (--arcs[a + 1].room > 0)
        *previous = a;
    else if (a == *previous)
        *previous = NO_ARC;
    else
        arcs[*previous].next = arcs[a].next;
    return arcs[a].to;
}
