/* group/assignors/sticky.h: deals a streams group's tasks out to its members. Everything is
 * numbered from 0: tasks in one run through the subtopologies, and members in one run through the
 * processes. The same problem always gets the same answer. Threads: any. */
#pragma once

#include "group/assignors/assignor.h"

#define STICKY_ASSIGNOR "sticky"

enum { STICKY_MAX_DIMENSIONS = 16, STICKY_MAX_STANDBYS = 15 };

struct sticky_subtopology {
    int32_t first_task, task_count;
    bool is_stateful;
};

/* An instance of the application. Its members are its threads, and share its local state. */
struct sticky_process {
    int32_t first_member, member_count; /* At least one. */
    int32_t site;
};

/* Where processes run: a label in each dimension, the weightiest first. Unused ones are 0. */
struct sticky_site {
    int32_t labels[STICKY_MAX_DIMENSIONS];
};

/* Why a member would start a task sooner than others would. */
enum claim_kind { RAN_IT, STOOD_BY, LEFT_STATE };

struct sticky_claim {
    int32_t member;
    enum claim_kind kind;
};

struct sticky_problem {
    const struct sticky_subtopology *subtopologies;
    const struct sticky_process *processes; /* At least one. */
    const struct sticky_site *sites;
    const int32_t *process_of; /* By member. */
    /* Those of task t, in order of kind, are from claim_starts[t] up to claim_starts[t + 1]. */
    const struct sticky_claim *claims;
    const int32_t *claim_starts;
    int32_t subtopology_count, task_count, process_count, member_count, site_count, dimension_count;
    int32_t standby_count; /* For each stateful task. It is less than the number of processes. */
};

/* Sets each task's member, first for the stateful tasks and then for the others. Both times the
 * members' counts differ by at most one, and no process has more per member than it must. Within
 * that, it is the best there is at leaving tasks where they are, or else where their state is. */
void sticky_assign_actives(const struct sticky_problem *problem, int32_t *owners);

/* Sets `standby_count` members for each task, end to end; NOBODY for a stateless one. No process
 * gets a task twice. Standbys stay where they are unless moving one gives its task more different
 * labels or, with no fewer, evens the tasks per member out. The time grows with standbys times
 * sites. */
void sticky_assign_standbys(const struct sticky_problem *problem, const int32_t *owners,
                            int32_t *standbys);
