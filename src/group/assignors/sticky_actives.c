/* Each round is the cheapest flow through a network whose sink has room for just its tasks, so that
 * capacities see to the balance and costs to the rest:
 *
 *   source -> task -> [anyone ->] [process ->] member -> sink, up to what every member gets
 *                                              member -> process's extras -> [ties ->] sink
 */
#include "base/arena.h"
#include "group/assignors/flow.h"
#include "group/assignors/sticky.h"

/* Two tasks that move to their standbys cost less than one that must be restored from nothing. */
static const int32_t member_costs[] = {[RAN_IT] = 0, [STOOD_BY] = 3};
static const int32_t process_costs[] = {[RAN_IT] = 2, [STOOD_BY] = 4, [LEFT_STATE] = 6};
enum { COLD_COST = 10 };

struct fraction {
    int32_t numerator, denominator;
    int32_t subject;
};

static int compare_values(const struct fraction *a, const struct fraction *b) {
    return COMPARE((int64_t)a->numerator * b->denominator, (int64_t)b->numerator * a->denominator);
}

static int compare_fractions(const void *left, const void *right) {
    const struct fraction *a = left, *b = right;
    int by_value = compare_values(a, b);
    return by_value != 0 ? by_value : COMPARE(a->subject, b->subject);
}

struct round {
    const struct sticky_problem *problem;
    bool is_stateful;
    int32_t *loads; /* By member, from the round before. */
    struct arena arena;
    struct flow flow;
    int32_t anyone, first_process, first_member, first_task; /* Nodes. */
};

static int32_t add_nodes(struct flow *flow, int32_t count) {
    int32_t first = (int32_t)flow->first_arcs.count;
    while (count-- > 0)
        flow_add_node(flow);
    return first;
}

/* Each extra task goes to the process that has the fewest per member so far. Returns the share that
 * the last one to get any had before it; processes that have just that share tie. */
static struct fraction last_extra(struct round *round, int32_t extra_count) {
    const struct sticky_problem *problem = round->problem;
    struct fraction *shares = ARENA_ARRAY(&round->arena, struct fraction, problem->member_count);
    for (int32_t m = 0; m < problem->member_count; m++) {
        const struct sticky_process *process = &problem->processes[problem->process_of[m]];
        shares[m] = (struct fraction){m - process->first_member, process->member_count, m};
    }
    array_sort(shares, (size_t)problem->member_count, sizeof(*shares), compare_fractions);
    return extra_count > 0 ? shares[extra_count - 1] : (struct fraction){-1, 1};
}

static void add_quotas(struct round *round, int32_t total) {
    const struct sticky_problem *problem = round->problem;
    struct flow *flow = &round->flow;
    int32_t base = total / problem->member_count, tied_count = total % problem->member_count;
    struct fraction last = last_extra(round, tied_count);
    int32_t ties = flow_add_node(flow);
    for (int32_t p = 0; p < problem->process_count; p++) {
        const struct sticky_process *process = &problem->processes[p];
        int32_t extras = flow_add_node(flow), sure = 0, may_tie = 0, taken = 0;
        for (int32_t i = 0; i < process->member_count; i++) {
            int32_t member = process->first_member + i, node = round->first_member + member;
            int order = compare_values(&(struct fraction){i, process->member_count}, &last);
            sure += order < 0;
            may_tie += order == 0;
            taken += round->loads[member] > base;
            flow_add_arc(flow, round->first_process + p, node, FLOW_UNLIMITED, 0);
            if (round->loads[member] <= base) {
                flow_add_arc(flow, node, extras, 1, 0);
                flow_add_arc(flow, node, FLOW_SINK, base - round->loads[member], 0);
            }
        }
        flow_add_arc(flow, round->anyone, round->first_process + p, FLOW_UNLIMITED, 0);
        flow_add_arc(flow, extras, FLOW_SINK, MAX(sure - taken, 0), 0);
        flow_add_arc(flow, extras, ties, taken > sure ? 0 : may_tie, 0);
        tied_count -= MAX(sure, taken);
    }
    flow_add_arc(flow, ties, FLOW_SINK, tied_count, 0);
}

static void add_task(struct round *round, int32_t task) {
    const struct sticky_problem *problem = round->problem;
    struct flow *flow = &round->flow;
    int32_t node = round->first_task + task;
    flow_add_arc(flow, FLOW_SOURCE, node, 1, 0);
    flow_add_arc(flow, node, round->anyone, 1, COLD_COST);
    for (int32_t c = problem->claim_starts[task]; c < problem->claim_starts[task + 1]; c++) {
        struct sticky_claim claim = problem->claims[c];
        if (round->is_stateful)
            flow_add_arc(flow, node, round->first_process + problem->process_of[claim.member], 1,
                         process_costs[claim.kind]);
        if (claim.kind != LEFT_STATE)
            flow_add_arc(flow, node, round->first_member + claim.member, 1,
                         member_costs[claim.kind]);
    }
}

/* A member that has too many keeps those that come first, so the subtopologies are interleaved: it
 * then gives up some of each. */
static int32_t add_tasks(struct round *round) {
    const struct sticky_problem *problem = round->problem;
    struct fraction *order = ARENA_ARRAY(&round->arena, struct fraction, problem->task_count);
    int32_t count = 0;
    for (int32_t s = 0; s < problem->subtopology_count; s++) {
        const struct sticky_subtopology *part = &problem->subtopologies[s];
        for (int32_t i = 0; part->is_stateful == round->is_stateful && i < part->task_count; i++)
            order[count++] = (struct fraction){i, part->task_count, part->first_task + i};
    }
    array_sort(order, (size_t)count, sizeof(*order), compare_fractions);
    for (int32_t i = count - 1; i >= 0; i--)
        add_task(round, order[i].subject);
    return count;
}

/* Members take turns at the tasks that could go anywhere, which spreads each subtopology. */
static void trace_tasks(struct round *round, int32_t *owners) {
    const struct sticky_problem *problem = round->problem;
    struct flow_tracer tracer = flow_tracer_new(&round->flow);
    for (int32_t s = 0; s < problem->subtopology_count; s++) {
        const struct sticky_subtopology *part = &problem->subtopologies[s];
        for (int32_t i = 0; part->is_stateful == round->is_stateful && i < part->task_count; i++) {
            int32_t task = part->first_task + i;
            int32_t node = flow_trace(&tracer, round->first_task + task);
            while (node < round->first_member)
                node = flow_trace(&tracer, node);
            owners[task] = node - round->first_member;
            round->loads[owners[task]]++;
        }
    }
    flow_tracer_free(&tracer);
}

void sticky_assign_actives(const struct sticky_problem *problem, int32_t *owners) {
    int32_t *loads = NEW_ARRAY(int32_t, problem->member_count);
    int32_t total = 0;
    for (int pass = 0; pass < 2; pass++) {
        struct round round = {problem, pass == 0, loads, .flow = flow_new()};
        round.anyone = flow_add_node(&round.flow);
        round.first_process = add_nodes(&round.flow, problem->process_count);
        round.first_member = add_nodes(&round.flow, problem->member_count);
        round.first_task = add_nodes(&round.flow, problem->task_count);
        int32_t count = add_tasks(&round);
        total += count;
        add_quotas(&round, total);
        int64_t placed = flow_solve(&round.flow);
        ASSERT(placed == count);
        trace_tasks(&round, owners);
        flow_free(&round.flow);
        arena_free(&round.arena);
    }
    free(loads);
}
