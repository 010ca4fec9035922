#include "group/assignors/sticky.h"
#include "support/test.h"

struct shape {
    int32_t processes, threads, subtopologies, tasks_each, racks, dimensions, standbys;
    bool is_exact; /* Otherwise each count is at random, up to that. */
};

struct trial {
    struct sticky_problem problem;
    int32_t *owners, *standbys;
};

static int32_t below(struct test *t, int32_t bound) {
    return (int32_t)rng_below(t->rng, (uint64_t)bound);
}

static int32_t up_to(struct test *t, struct shape shape, int32_t most) {
    return shape.is_exact ? most : 1 + below(t, most);
}

/* Nobody has any claim. Each rack and tag value together make a site. */
static struct sticky_problem new_problem(struct test *t, struct shape shape) {
    struct sticky_problem p = {.process_count = up_to(t, shape, shape.processes),
                               .subtopology_count = up_to(t, shape, shape.subtopologies),
                               .dimension_count = shape.dimensions,
                               .site_count = shape.racks * (shape.dimensions > 1 ? 2 : 1)};
    struct sticky_site *sites = ARENA_ARRAY(t->arena, struct sticky_site, p.site_count);
    for (int32_t s = 0; s < p.site_count; s++)
        sites[s] = (struct sticky_site){{s % shape.racks, s / shape.racks}};
    struct sticky_process *processes =
        ARENA_ARRAY(t->arena, struct sticky_process, p.process_count);
    int32_t *process_of = ARENA_ARRAY(t->arena, int32_t, p.process_count *shape.threads);
    for (int32_t i = 0; i < p.process_count; i++) {
        processes[i] =
            (struct sticky_process){p.member_count, up_to(t, shape, shape.threads),
                                    shape.is_exact ? i % p.site_count : below(t, p.site_count)};
        for (int32_t m = 0; m < processes[i].member_count; m++)
            process_of[p.member_count++] = i;
    }
    struct sticky_subtopology *parts =
        ARENA_ARRAY(t->arena, struct sticky_subtopology, p.subtopology_count);
    for (int32_t s = 0; s < p.subtopology_count; s++) {
        parts[s] = (struct sticky_subtopology){p.task_count, up_to(t, shape, shape.tasks_each),
                                               shape.is_exact || below(t, 3) > 0};
        p.task_count += parts[s].task_count;
    }
    p.standby_count = MIN(shape.standbys, p.process_count - 1);
    p.sites = sites, p.processes = processes, p.process_of = process_of, p.subtopologies = parts;
    p.claim_starts = ARENA_ARRAY(t->arena, int32_t, p.task_count + 1);
    return p;
}

static void claim_at_random(struct test *t, struct sticky_problem *p) {
    struct sticky_claim *claims = ARENA_ARRAY(t->arena, struct sticky_claim, 3 * p->task_count);
    int32_t *starts = ARENA_ARRAY(t->arena, int32_t, p->task_count + 1), count = 0;
    for (int32_t task = 0; task < p->task_count; task++) {
        for (enum claim_kind kind = RAN_IT; kind <= LEFT_STATE; kind++)
            if (below(t, 3) > 0)
                claims[count++] = (struct sticky_claim){below(t, p->member_count), kind};
        starts[task + 1] = count;
    }
    p->claims = claims, p->claim_starts = starts;
}

/* Members that the problem lacks have left. */
static void claim_as_in(struct test *t, struct sticky_problem *p, const struct trial *before) {
    int32_t width = before->problem.standby_count, count = 0;
    struct sticky_claim *claims =
        ARENA_ARRAY(t->arena, struct sticky_claim, (1 + width) * p->task_count);
    int32_t *starts = ARENA_ARRAY(t->arena, int32_t, p->task_count + 1);
    for (int32_t task = 0; task < p->task_count; task++) {
        for (int32_t i = -1; i < width; i++) {
            int32_t member = i < 0 ? before->owners[task] : before->standbys[task * width + i];
            if (member != NOBODY && member < p->member_count)
                claims[count++] = (struct sticky_claim){member, i < 0 ? RAN_IT : STOOD_BY};
        }
        starts[task + 1] = count;
    }
    p->claims = claims, p->claim_starts = starts;
}

static struct trial solve(struct test *t, struct sticky_problem p) {
    struct trial trial = {p, ARENA_ARRAY(t->arena, int32_t, p.task_count),
                          ARENA_ARRAY(t->arena, int32_t, p.task_count *p.standby_count)};
    sticky_assign_actives(&p, trial.owners);
    sticky_assign_standbys(&p, trial.owners, trial.standbys);
    return trial;
}

static struct trial solve_after(struct test *t, struct sticky_problem p,
                                const struct trial *before) {
    claim_as_in(t, &p, before);
    return solve(t, p);
}

static bool is_stateful(const struct sticky_problem *p, int32_t task) {
    const struct sticky_subtopology *part = p->subtopologies;
    while (task >= part->first_task + part->task_count)
        part++;
    return part->is_stateful;
}

/* No member has two more than another, and no process could even things out by giving one away. */
static bool is_balanced(const struct sticky_problem *p, const int32_t *owners, bool only_stateful) {
    int32_t *loads = NEW_ARRAY(int32_t, p->member_count + p->process_count);
    int32_t *sums = loads + p->member_count, least = INT32_MAX, most = 0;
    for (int32_t task = 0; task < p->task_count; task++) {
        loads[owners[task]] += !only_stateful || is_stateful(p, task);
        sums[p->process_of[owners[task]]] += !only_stateful || is_stateful(p, task);
    }
    for (int32_t m = 0; m < p->member_count; m++)
        least = MIN(least, loads[m]), most = MAX(most, loads[m]);
    bool is_even = most - least <= 1;
    for (int32_t a = 0; a < p->process_count; a++)
        for (int32_t b = 0; b < p->process_count; b++)
            is_even &= (sums[a] - 1) * p->processes[b].member_count <=
                       sums[b] * p->processes[a].member_count;
    free(loads);
    return is_even;
}

static int32_t cost_of(const struct sticky_problem *p, const int32_t *owners, bool of_stateful) {
    static const int32_t same_member[] = {0, 3, 6}, same_process[] = {2, 4, 6};
    int32_t total = 0;
    for (int32_t task = 0; task < p->task_count; task++) {
        int32_t cost = 10;
        for (int32_t c = p->claim_starts[task]; c < p->claim_starts[task + 1]; c++) {
            struct sticky_claim claim = p->claims[c];
            if (claim.member == owners[task] && (of_stateful || claim.kind != LEFT_STATE))
                cost = MIN(cost, same_member[claim.kind]);
            if (of_stateful && p->process_of[claim.member] == p->process_of[owners[task]])
                cost = MIN(cost, same_process[claim.kind]);
        }
        total += is_stateful(p, task) == of_stateful ? cost : 0;
    }
    return total;
}

/* Tries every owner for each task of one kind, from `task` on. */
static int32_t least_cost(const struct sticky_problem *p, int32_t *owners, bool of_stateful,
                          int32_t task) {
    if (task == p->task_count)
        return is_balanced(p, owners, of_stateful) ? cost_of(p, owners, of_stateful) : INT32_MAX;
    if (is_stateful(p, task) != of_stateful)
        return least_cost(p, owners, of_stateful, task + 1);
    int32_t best = INT32_MAX, own = owners[task];
    for (owners[task] = 0; owners[task] < p->member_count; owners[task]++) {
        int32_t cost = least_cost(p, owners, of_stateful, task + 1);
        best = MIN(best, cost);
    }
    owners[task] = own;
    return best;
}

TEST(sticky, active_tasks_move_as_little_as_brute_force_finds_that_they_can) {
    for (int round = 0; round < 400; round++) {
        struct sticky_problem p = new_problem(t, (struct shape){3, 2, 2, 3, 1, 1});
        claim_at_random(t, &p);
        struct trial trial = solve(t, p);
        for (int of_stateful = 0; of_stateful < 2; of_stateful++) {
            EXPECT(is_balanced(&p, trial.owners, of_stateful));
            EXPECT_INT(cost_of(&p, trial.owners, of_stateful),
                       least_cost(&p, trial.owners, of_stateful, 0));
        }
    }
}

/* The different labels among the processes, as one number in which the rack weighs most. -1 if a
 * process is there twice. */
static int32_t variety(const struct sticky_problem *p, const int32_t *processes) {
    uint32_t labels[2] = {0};
    for (int32_t i = 0; i <= p->standby_count; i++) {
        for (int32_t j = 0; j < i; j++)
            if (processes[i] == processes[j])
                return -1;
        for (int32_t d = 0; d < p->dimension_count; d++)
            labels[d] |= 1U << p->sites[p->processes[processes[i]].site].labels[d];
    }
    return 100 * __builtin_popcount(labels[0]) + __builtin_popcount(labels[1]);
}

static void expect_no_better_place(const struct sticky_problem *p, int32_t *copies,
                                   const int32_t *sums) {
    int32_t now = variety(p, copies);
    EXPECT(now > 0);
    for (int32_t i = 1; i <= p->standby_count; i++) {
        int32_t from = copies[i];
        for (copies[i] = 0; copies[i] < p->process_count; copies[i]++) {
            bool is_lighter = sums[copies[i]] * p->processes[from].member_count <
                              (sums[from] - 1) * p->processes[copies[i]].member_count;
            EXPECT(variety(p, copies) + is_lighter <= now);
        }
        copies[i] = from;
    }
}

static void expect_sound_standbys(struct test *t, const struct trial *trial) {
    const struct sticky_problem *p = &trial->problem;
    int32_t width = p->standby_count;
    int32_t *loads = ARENA_ARRAY(t->arena, int32_t, p->member_count);
    int32_t *sums = ARENA_ARRAY(t->arena, int32_t, p->process_count);
    for (int32_t i = -p->task_count; i < p->task_count * width; i++) {
        int32_t member = i < 0 ? trial->owners[-i - 1] : trial->standbys[i];
        EXPECT((member != NOBODY) == (i < 0 || is_stateful(p, i / width)));
        if (member != NOBODY)
            loads[member]++, sums[p->process_of[member]]++;
    }
    uint32_t racks = 0;
    for (int32_t m = 0; m < p->member_count; m++) {
        const struct sticky_process *process = &p->processes[p->process_of[m]];
        int32_t base = sums[p->process_of[m]] / process->member_count;
        EXPECT(loads[m] == base || loads[m] == base + 1);
        racks |= 1U << p->sites[process->site].labels[0];
    }
    for (int32_t task = 0; task < p->task_count; task++) {
        if (!is_stateful(p, task))
            continue;
        int32_t copies[1 + STICKY_MAX_STANDBYS] = {p->process_of[trial->owners[task]]};
        for (int32_t i = 0; i < width; i++)
            copies[1 + i] = p->process_of[trial->standbys[task * width + i]];
        EXPECT_INT(variety(p, copies) / 100, MIN(1 + width, __builtin_popcount(racks)));
        expect_no_better_place(p, copies, sums);
    }
}

/* Copies that a member did not have in that role before. */
static int32_t count_moves(const struct trial *before, const struct trial *after,
                           bool of_standbys) {
    int32_t width = after->problem.standby_count, count = 0;
    for (int32_t task = 0; task < after->problem.task_count; task++) {
        count += !of_standbys && before->owners[task] != after->owners[task];
        for (int32_t i = 0; of_standbys && i < width; i++) {
            bool is_new = true;
            for (int32_t j = 0; j < width; j++)
                is_new &= before->standbys[task * width + j] != after->standbys[task * width + i];
            count += is_new;
        }
    }
    return count;
}

TEST(sticky, any_answer_is_balanced_spread_over_racks_and_left_alone_the_next_time) {
    for (int round = 0; round < 600; round++) {
        struct shape shape = {9, 4, 4, 12, 1 + below(t, 4), 1 + below(t, 2), below(t, 4)};
        struct sticky_problem p = new_problem(t, shape);
        if (round % 2)
            claim_at_random(t, &p);
        struct trial first = solve(t, p), second = solve_after(t, p, &first);
        EXPECT(is_balanced(&p, first.owners, true) && is_balanced(&p, first.owners, false));
        expect_sound_standbys(t, &first);
        EXPECT_INT(count_moves(&first, &second, false) + count_moves(&first, &second, true), 0);
    }
}

TEST(sticky, each_member_gets_some_of_each_subtopology_from_the_start_or_when_it_joins) {
    struct trial alone = solve(t, new_problem(t, (struct shape){1, 1, 3, 4, 1, 1, 0, true}));
    struct sticky_problem pair = new_problem(t, (struct shape){2, 1, 3, 4, 1, 1, 0, true});
    struct trial trials[] = {solve(t, pair), solve_after(t, pair, &alone)};
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        for (const int32_t *part = trials[i].owners; part < trials[i].owners + 12; part += 4)
            EXPECT_INT(part[0] + part[1] + part[2] + part[3], 2);
}

TEST(sticky, a_lost_process_leaves_its_tasks_to_their_standbys) {
    struct trial before = solve(t, new_problem(t, (struct shape){4, 1, 1, 12, 1, 1, 1, true}));
    struct trial after =
        solve_after(t, new_problem(t, (struct shape){3, 1, 1, 12, 1, 1, 1, true}), &before);
    for (int32_t task = 0; task < 12; task++)
        EXPECT(after.owners[task] == before.owners[task] ||
               after.owners[task] == before.standbys[task]);
}

TEST(sticky, a_process_that_joins_a_thousand_members_takes_little_more_than_its_share) {
    struct shape shape = {249, 4, 10, 1000, 3, 1, 2, true};
    struct trial before = solve(t, new_problem(t, shape));
    shape.processes++;
    struct trial after = solve_after(t, new_problem(t, shape), &before);
    EXPECT(is_balanced(&after.problem, after.owners, false));
    EXPECT_INT(count_moves(&before, &after, false), 40);
    EXPECT(count_moves(&before, &after, true) <= 2 * 80);
}
