#include "group/streams/casting.h"

#include "base/table.h"
#include "base/text.h"
#include "config/group_config.h"
#include "group/assignors/sticky.h"
#include "group/streams/tasks.h"
#include "group/streams/traits.h"

_Static_assert(1 + MAX_RACK_AWARE_TAGS <= STICKY_MAX_DIMENSIONS, "the rack, and each tag");
_Static_assert((int)MAX_STANDBY_REPLICAS <= (int)STICKY_MAX_STANDBYS, "all that may be asked for");

struct casting {
    const struct task_brief *brief;
    struct candidate *candidates;
    struct sticky_problem problem;
    struct arena arena;
};

/* A static member counts by its instance id, so that its restart changes nothing. */
static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    int order = strcmp(a->traits->process_id, b->traits->process_id);
    if (order == 0)
        order = strcmp(a->instance_id ? a->instance_id : "", b->instance_id ? b->instance_id : "");
    return order != 0 ? order : strcmp(a->id, b->id);
}

struct numbered {
    struct table_entry entry;
    int32_t number;
};

/* Equal keys get equal numbers, from 0 on. */
static int32_t number_of(struct table *table, const void *key, size_t size, struct arena *arena) {
    struct numbered *found = TABLE_FIND(table, key, size, struct numbered, entry);
    if (!found) {
        found = ARENA_NEW(arena, struct numbered);
        found->number = (int32_t)table_count(table);
        table_add(table, &found->entry, key, size);
    }
    return found->number;
}

/* Those that give no label share one. */
static struct sticky_site site_of(struct casting *casting, const struct candidate *candidate,
                                  struct table *labels) {
    struct sticky_site site = {0};
    for (int32_t d = 0; d < casting->problem.dimension_count; d++) {
        const char *label = d == 0 ? candidate->rack
                                   : traits_find_tag(candidate->traits,
                                                     casting->brief->rack_aware_tags.items[d - 1]);
        if (label)
            site.labels[d] = 1 + number_of(labels, label, strlen(label) + 1, &casting->arena);
    }
    return site;
}

static void number_processes(struct casting *casting) {
    struct sticky_problem *problem = &casting->problem;
    int32_t count = problem->member_count;
    struct sticky_process *processes = ARENA_ARRAY(&casting->arena, struct sticky_process, count);
    struct sticky_site *sites = ARENA_ARRAY(&casting->arena, struct sticky_site, count);
    int32_t *process_of = ARENA_ARRAY(&casting->arena, int32_t, count);
    struct table labels = {0}, known_sites = {0};
    for (int32_t m = 0; m < count; m++) {
        const struct candidate *candidate = &casting->candidates[m];
        if (m == 0 ||
            !text_equal(candidate[-1].traits->process_id, candidate->traits->process_id)) {
            struct sticky_site *site = &sites[problem->site_count];
            *site = site_of(casting, candidate, &labels);
            processes[problem->process_count++] = (struct sticky_process){
                m, 0, number_of(&known_sites, site, sizeof(*site), &casting->arena)};
            problem->site_count = (int32_t)table_count(&known_sites);
        }
        process_of[m] = problem->process_count - 1;
        processes[process_of[m]].member_count++;
    }
    table_clear(&labels);
    table_clear(&known_sites);
    problem->processes = processes;
    problem->sites = sites;
    problem->process_of = process_of;
    problem->standby_count = MIN(casting->brief->standby_count, problem->process_count - 1);
}

static void number_tasks(struct casting *casting) {
    const struct task_layout *layout = casting->brief->layout;
    struct sticky_problem *problem = &casting->problem;
    problem->subtopology_count = layout->topology->subtopology_count;
    struct sticky_subtopology *parts =
        ARENA_ARRAY(&casting->arena, struct sticky_subtopology, problem->subtopology_count);
    for (int32_t s = 0; s < problem->subtopology_count; s++) {
        parts[s] = (struct sticky_subtopology){
            problem->task_count, layout->task_counts[s],
            layout->topology->subtopologies[s].stored->state_changelog_topic_count > 0};
        problem->task_count += layout->task_counts[s];
    }
    problem->subtopologies = parts;
}

struct found_claim {
    int32_t task;
    struct sticky_claim claim;
    int64_t offset;
};

typedef ARRAY(struct found_claim) claim_list;

static void add_claim(const struct casting *casting, claim_list *claims, struct task_offset task,
                      struct sticky_claim claim) {
    const struct sticky_subtopology *part = &casting->problem.subtopologies[task.subtopology];
    if (task.partition >= 0 && task.partition < part->task_count)
        ARRAY_PUSH(claims,
                   (struct found_claim){part->first_task + task.partition, claim, task.offset});
}

static int compare_claims(const void *left, const void *right) {
    const struct found_claim *a = left, *b = right;
    if (a->task != b->task)
        return COMPARE(a->task, b->task);
    if (a->claim.kind != b->claim.kind)
        return COMPARE(a->claim.kind, b->claim.kind);
    return a->offset != b->offset ? COMPARE(b->offset, a->offset)
                                  : COMPARE(a->claim.member, b->claim.member);
}

/* Of the processes that have a task's state on disk, only as many count as there are to be copies:
 * those that have read furthest. */
static void keep_claims(struct casting *casting, const claim_list *found) {
    struct sticky_problem *problem = &casting->problem;
    struct sticky_claim *claims = ARENA_ARRAY(&casting->arena, struct sticky_claim, found->count);
    int32_t *starts = ARENA_ARRAY(&casting->arena, int32_t, problem->task_count + 1);
    /* By process: one more than the last task that it has claimed. */
    int32_t *claimed = ARENA_ARRAY(&casting->arena, int32_t, problem->process_count);
    int32_t count = 0;
    size_t next = 0;
    for (int32_t task = 0; task < problem->task_count; task++) {
        for (int32_t room = 1 + problem->standby_count;
             next < found->count && found->items[next].task == task; next++) {
            struct sticky_claim claim = found->items[next].claim;
            int32_t *last = &claimed[problem->process_of[claim.member]];
            if (claim.kind == LEFT_STATE && (*last == task + 1 || room-- <= 0))
                continue;
            *last = task + 1;
            claims[count++] = claim;
        }
        starts[task + 1] = count;
    }
    problem->claims = claims;
    problem->claim_starts = starts;
}

static void find_claims(struct casting *casting) {
    claim_list found = {0};
    for (int32_t m = 0; m < casting->problem.member_count; m++) {
        const struct candidate *candidate = &casting->candidates[m];
        SET_EACH(candidate->target, item)
            add_claim(
                casting, &found,
                (struct task_offset){task_subtopology(item->key.topic_id), item->key.index},
                (struct sticky_claim){m, task_role(item->key) == ACTIVE_TASK ? RAN_IT : STOOD_BY});
        for (int32_t i = 0; candidate->task_offsets && i < candidate->task_offsets->count; i++)
            add_claim(casting, &found, candidate->task_offsets->items[i],
                      (struct sticky_claim){m, LEFT_STATE});
    }
    ARRAY_SORT(&found, compare_claims);
    keep_claims(casting, &found);
    ARRAY_FREE(&found);
}

/* `members` has `width` for each task. */
static void add_tasks(const struct sticky_problem *problem, enum task_role role,
                      const int32_t *members, int32_t width, set_builder *builders) {
    for (int32_t s = 0; s < problem->subtopology_count; s++)
        for (int32_t i = 0; i < problem->subtopologies[s].task_count * width; i++, members++)
            if (*members != NOBODY)
                ARRAY_PUSH(&builders[*members], (struct set_item){task_key(role, s, i / width)});
}

void cast_tasks(const struct task_brief *brief, struct candidate *candidates, int32_t count,
                struct arena *arena) {
    if (count == 0 || !brief->layout || brief->layout->status != STREAMS_READY)
        return;
    array_sort(candidates, (size_t)count, sizeof(*candidates), compare_candidates);
    struct casting casting = {
        brief,
        candidates,
        {.member_count = count, .dimension_count = 1 + (int32_t)brief->rack_aware_tags.count}};
    const struct sticky_problem *problem = &casting.problem;
    number_processes(&casting);
    number_tasks(&casting);
    find_claims(&casting);
    int32_t *owners = ARENA_ARRAY(&casting.arena, int32_t, problem->task_count);
    int32_t *standbys =
        ARENA_ARRAY(&casting.arena, int32_t, problem->task_count * problem->standby_count);
    sticky_assign_actives(problem, owners);
    sticky_assign_standbys(problem, owners, standbys);
    set_builder *builders = ARENA_ARRAY(&casting.arena, set_builder, count);
    add_tasks(problem, ACTIVE_TASK, owners, 1, builders);
    add_tasks(problem, STANDBY_TASK, standbys, problem->standby_count, builders);
    for (int32_t m = 0; m < count; m++)
        candidates[m].next = set_builder_finish_in(&builders[m], arena);
    arena_free(&casting.arena);
}
