#include "placement/planner.h"

#include "base/text.h"
#include "placement/leaders.h"
#include "placement/polish.h"
#include "placement/repair.h"

enum { CANDIDATES_PER_MOVE = 32 };

static int compare_to_broker(const void *id, const void *broker) {
    return COMPARE(*(const int32_t *)id, ((const struct layout_broker *)broker)->id);
}

int32_t layout_find_broker(const struct layout *layout, int32_t id) {
    if (layout->broker_count == 0)
        return -1;
    const struct layout_broker *found = bsearch(&id, layout->brokers, (size_t)layout->broker_count,
                                                sizeof(*found), compare_to_broker);
    return found ? (int32_t)(found - layout->brokers) : -1;
}

int32_t layout_count_racks(const struct layout *layout, struct replica_list replicas) {
    ARRAY(const char *) racks = {0};
    for (int32_t i = 0; i < replicas.count; i++) {
        int32_t place = layout_find_broker(layout, replicas.ids[i]);
        bool is_new = place >= 0 && !layout->brokers[place].is_unknown;
        for (size_t j = 0; is_new && j < racks.count; j++)
            is_new = !text_equal(racks.items[j], layout->brokers[place].rack);
        if (is_new)
            ARRAY_PUSH(&racks, layout->brokers[place].rack);
    }
    int32_t count = (int32_t)racks.count;
    ARRAY_FREE(&racks);
    return count;
}

/* Straight from the fullest to the emptiest */

/* In a random order, so that any few of them are a fair sample of topics. */
static void list_movable(struct draft *draft) {
    struct rng rng = rng_from_seed(0);
    for (int32_t i = 0; i < draft->partition_count; i++) {
        const struct draft_partition *partition = &draft->partitions[i];
        for (int32_t j = 0; !partition->is_held && j < partition->count; j++) {
            struct draft_broker *broker = &draft->brokers[partition->now[j]];
            if (!broker->is_open)
                continue;
            ARRAY_PUSH(&broker->movable, i);
            size_t other = rng_below(&rng, broker->movable.count);
            broker->movable.items[broker->movable.count - 1] = broker->movable.items[other];
            broker->movable.items[other] = i;
        }
    }
}

enum outcome { MOVED, BROKER_REFUSED, RACK_REFUSED };

/* The cheapest of a sample; and of those, the one that does most to even out its topic. */
static enum outcome move_one(struct draft *draft, int32_t from, int32_t to) {
    struct draft_broker *giver = &draft->brokers[from];
    enum outcome refusal = RACK_REFUSED;
    int64_t best = INT64_MAX;
    size_t choice = 0;
    for (size_t i = 0, found = 0; i < giver->movable.count && found < CANDIDATES_PER_MOVE; i++) {
        size_t place = giver->cursor = (giver->cursor + 1) % giver->movable.count;
        const struct draft_partition *partition = &draft->partitions[giver->movable.items[place]];
        if (!draft_racks_allow(draft, partition, from, draft->brokers[to].rack))
            continue;
        refusal = BROKER_REFUSED;
        if (draft_has(partition, to))
            continue;
        found++;
        int64_t score = (int64_t)draft_move_cost(partition, from, to) * INT32_MAX +
                        *draft_topic_load(draft, partition->topic, to) -
                        *draft_topic_load(draft, partition->topic, from);
        choice = score < best ? place : choice;
        best = MIN(best, score);
    }
    if (best == INT64_MAX)
        return refusal;
    draft_move(draft, from, choice, to);
    return MOVED;
}

/* Of the open brokers that are not excluded, or -1. */
static int32_t find_extreme(const struct draft *draft, const bool *is_excluded, int sign) {
    int32_t choice = -1;
    int64_t best = INT64_MIN;
    for (int32_t i = 0; i < draft->broker_count; i++) {
        const struct draft_broker *broker = &draft->brokers[i];
        if (sign * broker->load > best && broker->is_open && !is_excluded[i]) {
            best = sign * broker->load;
            choice = i;
        }
    }
    return choice;
}

/* It remembers who has nothing for whom, which a later move may change. Returns whether it moved.
 */
static bool level_once(struct draft *draft) {
    size_t count = (size_t)draft->broker_count;
    bool *is_done = NEW_ARRAY(bool, count), *is_refused = NEW_ARRAY(bool, count *count);
    bool has_moved = false;
    for (int32_t from; (from = find_extreme(draft, is_done, 1)) >= 0;) {
        bool *refusers = is_refused + (size_t)from * count;
        int32_t to = find_extreme(draft, refusers, -1);
        if (to < 0 || draft->brokers[from].load - draft->brokers[to].load < 2) {
            is_done[from] = true;
            continue;
        }
        enum outcome outcome = move_one(draft, from, to);
        has_moved |= outcome == MOVED;
        refusers[to] = outcome != MOVED;
        for (size_t i = 0; outcome == RACK_REFUSED && i < count; i++)
            refusers[i] |= draft->brokers[i].rack == draft->brokers[to].rack;
    }
    free(is_done);
    free(is_refused);
    return has_moved;
}

/* The plan */

/* Those that stay keep their order, and each newcomer takes the place of one that has gone. */
static void restore_order(struct draft *draft, struct draft_partition *partition) {
    int32_t *order = ARENA_ARRAY(&draft->arena, int32_t, partition->count);
    int32_t count = 0, next = 0;
    for (int32_t i = 0; count < partition->count; i++) {
        while (next < partition->count && draft_had(partition, partition->now[next]))
            next++;
        if (i < partition->before_count && draft_has(partition, partition->before[i]))
            order[count++] = partition->before[i];
        else if (next < partition->count)
            order[count++] = partition->now[next++];
    }
    partition->now = order;
}

static bool has_changed(const struct draft_partition *partition) {
    return partition->count != partition->before_count ||
           memcmp(partition->now, partition->before, (size_t)partition->count * sizeof(int32_t)) !=
               0;
}

static void write_plan(const struct draft *draft, const struct layout *layout, struct arena *arena,
                       struct plan *plan) {
    int32_t count = 0;
    for (int32_t i = 0; i < draft->partition_count; i++)
        count += has_changed(&draft->partitions[i]);
    plan->steps = ARENA_ARRAY(arena, struct plan_step, count);
    for (int32_t i = 0; i < draft->partition_count; i++) {
        const struct draft_partition *partition = &draft->partitions[i];
        if (!has_changed(partition))
            continue;
        int32_t *ids = ARENA_ARRAY(arena, int32_t, partition->count), move_count = 0;
        for (int32_t j = 0; j < partition->count; j++) {
            ids[j] = layout->brokers[partition->now[j]].id;
            move_count += !draft_had(partition, partition->now[j]);
        }
        plan->steps[plan->step_count++] =
            (struct plan_step){i, {ids, partition->count}, move_count};
        plan->move_count += move_count;
    }
}

bool plan_make(const struct layout *layout, struct plan_options options, struct arena *arena,
               struct plan *plan, struct err *err) {
    *plan = (struct plan){0};
    struct draft draft;
    draft_init(&draft, layout);
    bool ok = draft_repair(&draft, layout, options, &plan->skipped_count, err);
    if (ok) {
        list_movable(&draft);
        while (level_once(&draft))
            continue;
        draft_polish(&draft);
        for (int32_t i = 0; i < draft.partition_count; i++)
            if (has_changed(&draft.partitions[i]))
                restore_order(&draft, &draft.partitions[i]);
        draft_even_leaders(&draft);
        write_plan(&draft, layout, arena, plan);
    }
    draft_free(&draft);
    return ok;
}
