/* group/assignors/flow.h: the cheapest of the greatest flows through a network, by the primal-dual
 * method: Dinic's blocking flows along the cheapest paths, and Dijkstra's search for the next
 * cheapest. Its time grows with the number of different path costs. */
#pragma once

#include "base/array.h"

enum { FLOW_SOURCE, FLOW_SINK, FLOW_UNLIMITED = INT32_MAX };

struct flow_arc {
    int32_t to, next; /* The next arc from the same node, or -1. */
    int32_t room, cost;
};

struct flow {
    ARRAY(int32_t) first_arcs;   /* By node. */
    ARRAY(struct flow_arc) arcs; /* Each even one is followed by its reverse. */
};

/* With the source and the sink. */
struct flow flow_new(void);
void flow_free(struct flow *flow);

int32_t flow_add_node(struct flow *flow);
/* The cost is per unit, and not negative. */
void flow_add_arc(struct flow *flow, int32_t from, int32_t to, int32_t capacity, int32_t cost);

/* Returns the amount that gets through. Call it once. */
int64_t flow_solve(struct flow *flow);

/* The rest is for a solved network. */

/* By node, on the heap: whether more could get to it from the source, or from it to the sink. */
NEVER_NULL bool *flow_find_slack(const struct flow *flow, int32_t terminal);

/* Takes the flow apart, a unit at a time. Each node's outgoing arcs take turns. */
struct flow_tracer {
    struct flow *flow;
    int32_t *previous_arcs; /* By node: the one before the next in its ring of arcs with flow. */
};

/* The network can only be freed afterwards. */
struct flow_tracer flow_tracer_new(struct flow *flow);
void flow_tracer_free(struct flow_tracer *tracer);
/* Removes a unit that leaves the node, of which there must be one, and returns where it goes. */
int32_t flow_trace(struct flow_tracer *tracer, int32_t node);
