#include "offset_map.h"

static size_t give_last(struct mirror_trail *trail, struct mirror_sync *sync) {
    *sync = trail->last;
    trail->synced_downstream = sync->downstream;
    trail->is_behind = false;
    return 1;
}

size_t mirror_trail_add(struct mirror_trail *trail, int64_t upstream, int64_t downstream,
                        int64_t max_lag, struct mirror_sync syncs[static 2]) {
    struct mirror_sync last = trail->last;
    bool is_fresh = !trail->has_begun || upstream <= last.upstream || downstream <= last.downstream;
    bool goes_on = !is_fresh && upstream - 1 == last.upstream && downstream - 1 == last.downstream;
    size_t count = 0;
    if (!goes_on && trail->is_behind && trail->run_end_count < MIRROR_MAX_RUN_ENDS) {
        trail->run_end_count++;
        count += give_last(trail, &syncs[count]);
    }
    trail->last = (struct mirror_sync){upstream, downstream, goes_on ? last.run_length + 1 : 0};
    trail->has_begun = trail->is_behind = true;
    if (is_fresh || downstream - trail->synced_downstream > max_lag)
        count += give_last(trail, &syncs[count]);
    return count;
}

bool mirror_trail_flush(struct mirror_trail *trail, struct mirror_sync *sync) {
    trail->run_end_count = 0;
    return trail->is_behind && give_last(trail, sync) > 0;
}

static int64_t first_upstream(const struct mirror_sync *run) {
    return run->upstream - run->run_length;
}

static int64_t first_downstream(const struct mirror_sync *run) {
    return run->downstream - run->run_length;
}

static int64_t shift_of(const struct mirror_sync *run) { return run->downstream - run->upstream; }

/* Forgets where records from `upstream` on went, since they have been copied again. */
static void forget_from(struct mirror_map *map, int64_t upstream) {
    while (map->count > 0 && first_upstream(&map->runs[map->count - 1]) >= upstream)
        map->count--;
    struct mirror_sync *last = map->count > 0 ? &map->runs[map->count - 1] : NULL;
    if (last && last->upstream >= upstream) {
        int64_t cut = last->upstream - upstream + 1;
        *last = (struct mirror_sync){upstream - 1, last->downstream - cut, last->run_length - cut};
    }
}

/* Drops the run that leaves the smallest hole for its distance from the newest. */
static void thin(struct mirror_map *map) {
    const struct mirror_sync *runs = map->runs;
    size_t chosen = 0;
    double least = 0;
    for (size_t i = 1; i + 1 < map->count; i++) {
        int64_t end = first_upstream(&runs[i + 1]);
        double cost = (double)(end - runs[i - 1].upstream) /
                      (double)(runs[map->count - 1].upstream - end + 1);
        if (chosen == 0 || cost < least) {
            chosen = i;
            least = cost;
        }
    }
    map->count--;
    memmove(&map->runs[chosen], &runs[chosen + 1], (map->count - chosen) * sizeof(*runs));
}

static void make_room(struct mirror_map *map, klamm_arena *arena) {
    if (map->count == MIRROR_MAX_RUNS) {
        thin(map);
    } else if (map->count == map->capacity) {
        map->capacity = map->capacity == 0 ? 1 : 4 * map->capacity;
        struct mirror_sync *runs = klamm_allocate(arena, map->capacity, sizeof(*runs));
        for (size_t i = 0; i < map->count; i++)
            runs[i] = map->runs[i];
        map->runs = runs;
    }
}

void mirror_map_add(struct mirror_map *map, struct mirror_sync sync, klamm_arena *arena) {
    if (map->count > 0) {
        const struct mirror_sync *last = &map->runs[map->count - 1];
        if (shift_of(&sync) == shift_of(last) && sync.downstream >= last->downstream &&
            first_downstream(&sync) <= last->downstream + 1) {
            if (first_upstream(last) < first_upstream(&sync))
                sync.run_length = sync.upstream - first_upstream(last);
        } else if (first_downstream(&sync) <= last->downstream) {
            map->count = 0;
            map->has_started_over = true;
        }
    }
    forget_from(map, first_upstream(&sync));
    /* A run that says more than was known of its start must not reach under an older one. */
    if (map->count > 0 && first_downstream(&sync) <= map->runs[map->count - 1].downstream)
        map->count = 0;
    make_room(map, arena);
    map->runs[map->count++] = sync;
}

void mirror_map_note_target(struct mirror_map *map, bool is_made_again) {
    if (is_made_again && !map->has_started_over)
        map->count = 0;
    map->has_started_over = false;
}

/* The place of the first run that ends at or after `upstream`, or the count. */
static size_t find_run(const struct mirror_map *map, int64_t upstream) {
    size_t index = map->count;
    while (index > 0 && map->runs[index - 1].upstream >= upstream)
        index--;
    return index;
}

/* A checkpoint from before the target lost records is past some that its group has yet to read. */
static bool is_believable(const struct mirror_map *map,
                          const struct mirror_checkpoint *checkpoint) {
    size_t index = find_run(map, checkpoint->upstream);
    if (index == map->count)
        return index > 0 && checkpoint->downstream <= map->runs[index - 1].downstream + 1;
    const struct mirror_sync *run = &map->runs[index];
    return checkpoint->downstream <= (checkpoint->upstream < first_upstream(run)
                                          ? first_downstream(run)
                                          : checkpoint->upstream + shift_of(run));
}

int64_t mirror_map_translate(const struct mirror_map *map, int64_t upstream,
                             const struct mirror_checkpoint *earlier) {
    size_t index = find_run(map, upstream);
    if (index < map->count && upstream >= first_upstream(&map->runs[index]))
        return upstream + shift_of(&map->runs[index]);
    int64_t downstream = index > 0 ? map->runs[index - 1].downstream + 1 : MIRROR_UNTRANSLATED;
    if (earlier && earlier->upstream <= upstream && earlier->downstream > downstream &&
        is_believable(map, earlier))
        return earlier->downstream;
    return downstream;
}
