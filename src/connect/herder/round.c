#include "connect/herder/round.h"

#include "base/array.h"
#include "base/text.h"

struct remembered_unit {
    struct unit unit;
    const char *member_id; /* Who was given it; null if it was lost. */
};

/* What becomes of one of the round's units. */
struct fate {
    int32_t holder, worker;
    bool is_lost;
};

/* Of two that hold one unit, as after a long pause, the one that got it last keeps it. */
static void find_holders(const struct round *round, struct fate *fates) {
    for (size_t i = 0; i < round->units.count; i++)
        fates[i].holder = fates[i].worker = NO_WORKER;
    for (int32_t i = 0; i < round->member_count; i++) {
        const struct round_member *member = &round->members[i];
        for (size_t j = 0; j < member->held.count; j++) {
            const struct unit *unit = unit_list_find(round->units, member->held.items[j]);
            int32_t *holder = unit ? &fates[unit - round->units.items].holder : NULL;
            if (holder &&
                (*holder == NO_WORKER || round->members[*holder].generation < member->generation))
                *holder = i;
        }
    }
}

static bool is_among(const char *const *sorted, size_t count, const char *id) {
    return id && count > 0 &&
           bsearch((const void *)&id, (const void *)sorted, count, sizeof(id),
                   text_compare_indirect);
}

static void hold_back_lost_units(const struct round *round, const struct round_memory *last,
                                 struct round_memory *next, struct fate *fates) {
    next->wait_until_ms = last->is_waiting ? last->wait_until_ms : round->now_ms + round->delay_ms;
    if (round->now_ms >= next->wait_until_ms)
        return;
    for (size_t i = 0; i < next->member_count; i++) {
        if (!is_among(last->member_ids, last->member_count, next->member_ids[i]))
            return;
    }
    for (size_t i = 0; i < last->unit_count; i++) {
        const struct unit *unit = unit_list_find(round->units, last->units[i].unit);
        struct fate *fate = unit ? &fates[unit - round->units.items] : NULL;
        if (fate && fate->holder == NO_WORKER &&
            !is_among(next->member_ids, next->member_count, last->units[i].member_id))
            fate->is_lost = next->is_waiting = true;
    }
}

/* Each connector's tasks are a family. Connectors themselves do little, and are spread apart. */
static void balance_kind(const struct round *round, bool is_for_tasks, struct fate *fates) {
    const struct unit *units = round->units.items;
    struct placed_unit *placed = NEW_ARRAY(struct placed_unit, round->units.count);
    size_t *places = NEW_ARRAY(size_t, round->units.count), count = 0;
    int32_t family = 0;
    for (size_t i = 0; i < round->units.count; i++) {
        family += is_for_tasks && i > 0 && !text_equal(units[i].connector, units[i - 1].connector);
        if (fates[i].is_lost || (units[i].task != NO_TASK) != is_for_tasks)
            continue;
        places[count] = i;
        placed[count++] = (struct placed_unit){family, fates[i].holder};
    }
    balance(placed, count, round->member_count);
    for (size_t i = 0; i < count; i++)
        fates[places[i]].worker = placed[i].worker;
    free(places);
    free(placed);
}

static void give_out(struct round *round, struct fate *fates, struct arena *arena) {
    size_t *counts = ARENA_ARRAY(arena, size_t, round->member_count);
    for (struct fate *fate = fates; fate < fates + round->units.count; fate++) {
        if (fate->holder != NO_WORKER && fate->holder != fate->worker) {
            round->needs_another = true;
            fate->worker = NO_WORKER;
        }
        if (fate->worker != NO_WORKER)
            counts[fate->worker]++;
    }
    for (int32_t i = 0; i < round->member_count; i++)
        round->members[i].given = (struct unit_list){ARENA_ARRAY(arena, struct unit, counts[i])};
    for (size_t i = 0; i < round->units.count; i++) {
        if (fates[i].worker == NO_WORKER)
            continue;
        struct unit_list *given = &round->members[fates[i].worker].given;
        given->items[given->count++] = round->units.items[i];
    }
}

static void remember_units(const struct round *round, const struct fate *fates,
                           const char *const *member_ids, struct round_memory *next) {
    next->units = ARENA_ARRAY(&next->arena, struct remembered_unit, round->units.count);
    for (size_t i = 0; i < round->units.count; i++) {
        struct unit unit = round->units.items[i];
        if (fates[i].is_lost || fates[i].worker != NO_WORKER)
            next->units[next->unit_count++] =
                (struct remembered_unit){{arena_text(&next->arena, unit.connector), unit.task},
                                         fates[i].is_lost ? NULL : member_ids[fates[i].worker]};
    }
}

void round_decide(struct round *round, struct round_memory *memory, struct arena *arena) {
    struct round_memory next = {.member_count = (size_t)round->member_count};
    const char **ids = ARENA_ARRAY(arena, const char *, next.member_count);
    for (size_t i = 0; i < next.member_count; i++)
        ids[i] = arena_text(&next.arena, round->members[i].member_id);
    next.member_ids = arena_copy(&next.arena, (const void *)ids, next.member_count * sizeof(*ids));
    array_sort((void *)next.member_ids, next.member_count, sizeof(*ids), text_compare_indirect);

    struct fate *fates = ARENA_ARRAY(arena, struct fate, round->units.count);
    find_holders(round, fates);
    hold_back_lost_units(round, memory, &next, fates);
    balance_kind(round, false, fates);
    balance_kind(round, true, fates);
    give_out(round, fates, arena);
    remember_units(round, fates, ids, &next);
    round_memory_free(memory);
    *memory = next;
}

void round_memory_free(struct round_memory *memory) {
    arena_free(&memory->arena);
    *memory = (struct round_memory){0};
}
