/* Standbys are first given to processes: those that have the state keep it, the rest go to the best
 * place, and then single moves improve on that while any can. Last, each process deals its own out
 * to its members. */
#include "base/arena.h"
#include "base/heap.h"
#include "group/assignors/sticky.h"

/* Two or three do in practice. */
enum { MAX_ROUNDS = 16 };

struct host {
    struct heap_node by_room;   /* In its site's heap, the least loaded first. */
    struct heap_node by_burden; /* While it has standbys to try, the most loaded first. */
    int32_t load;               /* Active tasks and standbys. */
    ARRAY(int32_t) slots;       /* Its standbys, as last listed. */
};

/* A slot is an index into the result, which holds processes until they are dealt out. */
struct search {
    const struct sticky_problem *problem;
    const int32_t *owners;
    int32_t *standbys;
    struct host *hosts;
    struct heap *sites;
    ARRAY(int32_t) slots; /* Those of stateful tasks. */
    bool *is_kept;        /* By slot: whether its process has the state already. */
};

/* The processes that have a task, apart from that of one slot. */
struct copies {
    int32_t processes[STICKY_MAX_STANDBYS];
    int32_t count;
};

static struct copies other_copies(const struct search *search, int32_t slot) {
    int32_t width = search->problem->standby_count, task = slot / width;
    struct copies copies = {{search->problem->process_of[search->owners[task]]}, 1};
    for (int32_t other = task * width; other < (task + 1) * width; other++)
        if (other != slot && search->standbys[other] != NOBODY)
            copies.processes[copies.count++] = search->standbys[other];
    return copies;
}

static bool copies_include(const struct copies *copies, int32_t process) {
    for (int32_t i = 0; i < copies->count; i++)
        if (copies->processes[i] == process)
            return true;
    return false;
}

/* A bit for each dimension in which no copy has the site's label, the weightiest highest. */
static int32_t novelty(const struct sticky_problem *problem, const struct copies *copies,
                       int32_t site) {
    int32_t bits = 0;
    for (int32_t d = 0; d < problem->dimension_count; d++) {
        bool is_new = true;
        for (int32_t i = 0; is_new && i < copies->count; i++)
            is_new = problem->sites[problem->processes[copies->processes[i]].site].labels[d] !=
                     problem->sites[site].labels[d];
        bits = bits << 1 | is_new;
    }
    return bits;
}

static int64_t per_member(const struct search *search, int32_t process, int32_t load) {
    return load * (INT64_C(1) << 32) / search->problem->processes[process].member_count;
}

static void change_load(struct search *search, int32_t process, int32_t change) {
    struct host *host = &search->hosts[process];
    host->load += change;
    heap_set(&search->sites[search->problem->processes[process].site], &host->by_room,
             per_member(search, process, host->load));
}

static void occupy(struct search *search, int32_t slot, int32_t process) {
    if (search->standbys[slot] != NOBODY)
        change_load(search, search->standbys[slot], -1);
    search->standbys[slot] = process;
    change_load(search, process, 1);
}

/* The site's least loaded process that has no copy, or NOBODY. Only a copy hides what lies under it
 * in the heap, so few are looked at. */
static int32_t roomiest(const struct search *search, int32_t site, const struct copies *copies) {
    const struct heap *heap = &search->sites[site];
    size_t pending[2 * STICKY_MAX_STANDBYS + 1] = {0}, pending_count = 1;
    const struct host *best = NULL;
    for (size_t i = 0; i < pending_count; i++) {
        if (pending[i] >= heap->nodes.count)
            continue;
        const struct host *host = CONTAINER_OF(heap->nodes.items[pending[i]], struct host, by_room);
        if (copies_include(copies, (int32_t)(host - search->hosts))) {
            pending[pending_count++] = 2 * pending[i] + 1;
            pending[pending_count++] = 2 * pending[i] + 2;
        } else if (!best || host->by_room.deadline < best->by_room.deadline) {
            best = host;
        }
    }
    return best ? (int32_t)(best - search->hosts) : NOBODY;
}

/* Moves the slot's standby, or places it, if there is somewhere better than where it is. */
static bool improve(struct search *search, int32_t slot, bool weighs_load) {
    const struct sticky_problem *problem = search->problem;
    struct copies copies = other_copies(search, slot);
    int32_t now = search->standbys[slot], best = now, best_novelty = -1;
    int64_t best_load = INT64_MIN;
    if (now != NOBODY)
        best_novelty = novelty(problem, &copies, problem->processes[now].site);
    if (now != NOBODY && weighs_load)
        best_load = per_member(search, now, search->hosts[now].load - 1);
    for (int32_t site = 0; site < problem->site_count; site++) {
        int32_t bits = novelty(problem, &copies, site);
        int32_t process = bits < best_novelty ? NOBODY : roomiest(search, site, &copies);
        if (process != NOBODY &&
            (bits > best_novelty || search->hosts[process].by_room.deadline < best_load)) {
            best = process;
            best_novelty = bits;
            best_load = search->hosts[process].by_room.deadline;
        }
    }
    if (best == now)
        return false;
    occupy(search, slot, best);
    search->is_kept[slot] = false;
    return true;
}

static void keep_state(struct search *search, int32_t slot) {
    static const enum claim_kind preferences[] = {STOOD_BY, RAN_IT, LEFT_STATE};
    const struct sticky_problem *problem = search->problem;
    struct copies copies = other_copies(search, slot);
    int32_t task = slot / problem->standby_count;
    for (size_t i = 0; i < COUNT_OF(preferences); i++) {
        for (int32_t c = problem->claim_starts[task]; c < problem->claim_starts[task + 1]; c++) {
            int32_t process = problem->process_of[problem->claims[c].member];
            if (problem->claims[c].kind == preferences[i] && !copies_include(&copies, process)) {
                occupy(search, slot, process);
                search->is_kept[slot] = true;
                return;
            }
        }
    }
}

/* Those that cost nothing to move come last. */
static void list_slots(struct search *search) {
    for (int32_t p = 0; p < search->problem->process_count; p++)
        search->hosts[p].slots.count = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < search->slots.count; i++) {
            int32_t slot = search->slots.items[i];
            if (search->is_kept[slot] == (pass == 0))
                ARRAY_PUSH(&search->hosts[search->standbys[slot]].slots, slot);
        }
    }
}

static void queue_host(struct search *search, struct heap *queue, int32_t process) {
    struct host *host = &search->hosts[process];
    if (host->slots.count > 0)
        heap_set(queue, &host->by_burden, -per_member(search, process, host->load - 1));
    else
        heap_remove(queue, &host->by_burden);
}

/* Tries each standby once, always from the most loaded process, so that few must move again. */
static bool improve_all(struct search *search) {
    list_slots(search);
    struct heap queue = {0};
    for (int32_t p = 0; p < search->problem->process_count; p++)
        queue_host(search, &queue, p);
    bool has_moved = false;
    for (struct heap_node *first; (first = heap_first(&queue));) {
        struct host *host = CONTAINER_OF(first, struct host, by_burden);
        int32_t slot = host->slots.items[--host->slots.count];
        if (improve(search, slot, true)) {
            has_moved = true;
            queue_host(search, &queue, search->standbys[slot]);
        }
        queue_host(search, &queue, (int32_t)(host - search->hosts));
    }
    heap_free(&queue);
    return has_moved;
}

/* The member of the process that has had the slot's task, or NOBODY. */
static int32_t former_member(const struct sticky_problem *problem, int32_t slot, int32_t process) {
    int32_t task = slot / problem->standby_count;
    for (int32_t c = problem->claim_starts[task]; c < problem->claim_starts[task + 1]; c++)
        if (problem->claims[c].kind != LEFT_STATE &&
            problem->process_of[problem->claims[c].member] == process)
            return problem->claims[c].member;
    return NOBODY;
}

static void deal(struct search *search, int32_t p, int32_t *loads) {
    const struct sticky_process *process = &search->problem->processes[p];
    const struct host *host = &search->hosts[p];
    int32_t base = host->load / process->member_count, spare = host->load % process->member_count;
    for (int32_t i = 0; i < process->member_count; i++)
        spare -= loads[process->first_member + i] > base;
    for (size_t i = 0; i < host->slots.count; i++) {
        int32_t slot = host->slots.items[i], member = former_member(search->problem, slot, p);
        bool stays = member != NOBODY && loads[member] < base + (spare > 0);
        search->standbys[slot] = stays ? member : NOBODY;
        if (stays)
            spare -= ++loads[member] > base;
    }
    struct heap queue = {0};
    struct heap_node *nodes = NEW_ARRAY(struct heap_node, process->member_count);
    for (int32_t i = 0; i < process->member_count; i++)
        heap_set(&queue, &nodes[i], loads[process->first_member + i]);
    for (size_t i = 0; i < host->slots.count; i++) {
        int32_t *member = &search->standbys[host->slots.items[i]];
        if (*member != NOBODY)
            continue;
        struct heap_node *least = heap_first(&queue);
        *member = process->first_member + (int32_t)(least - nodes);
        heap_set(&queue, least, least->deadline + 1);
    }
    heap_free(&queue);
    free(nodes);
}

/* The standbys of one process's tasks are placed one after another, and so go to different
 * processes. Each of those then has room for the tasks that it is to take over. */
static void order_by_owner(struct search *search) {
    const struct sticky_problem *problem = search->problem;
    for (size_t i = 0; i < search->slots.count; i++) {
        int32_t slot = search->slots.items[i];
        int32_t owner = problem->process_of[search->owners[slot / problem->standby_count]];
        ARRAY_PUSH(&search->hosts[owner].slots, slot);
    }
    search->slots.count = 0;
    for (int32_t p = 0; p < problem->process_count; p++)
        for (size_t i = 0; i < search->hosts[p].slots.count; i++)
            ARRAY_PUSH(&search->slots, search->hosts[p].slots.items[i]);
}

static void place(struct search *search) {
    order_by_owner(search);
    for (size_t i = 0; i < search->slots.count; i++)
        keep_state(search, search->slots.items[i]);
    for (size_t i = 0; i < search->slots.count; i++)
        improve(search, search->slots.items[i], false);
    int round = 0;
    while (round < MAX_ROUNDS && improve_all(search))
        round++;
}

void sticky_assign_standbys(const struct sticky_problem *problem, const int32_t *owners,
                            int32_t *standbys) {
    int32_t width = problem->standby_count;
    ASSERT(width < problem->process_count && width <= STICKY_MAX_STANDBYS);
    struct arena arena = {0};
    struct search search = {problem,
                            owners,
                            standbys,
                            ARENA_ARRAY(&arena, struct host, problem->process_count),
                            ARENA_ARRAY(&arena, struct heap, problem->site_count),
                            .is_kept = ARENA_ARRAY(&arena, bool, problem->task_count *width)};
    int32_t *loads = ARENA_ARRAY(&arena, int32_t, problem->member_count);
    for (int32_t task = 0; task < problem->task_count; task++)
        loads[owners[task]]++;
    for (int32_t m = 0; m < problem->member_count; m++)
        change_load(&search, problem->process_of[m], loads[m]);
    for (int32_t s = 0; s < problem->subtopology_count; s++) {
        const struct sticky_subtopology *part = &problem->subtopologies[s];
        for (int32_t i = 0; i < part->task_count * width; i++) {
            standbys[part->first_task * width + i] = NOBODY;
            if (part->is_stateful)
                ARRAY_PUSH(&search.slots, part->first_task * width + i);
        }
    }
    place(&search);
    list_slots(&search);
    for (int32_t p = 0; p < problem->process_count; p++) {
        deal(&search, p, loads);
        ARRAY_FREE(&search.hosts[p].slots);
    }
    for (int32_t site = 0; site < problem->site_count; site++)
        heap_free(&search.sites[site]);
    ARRAY_FREE(&search.slots);
    arena_free(&arena);
}
