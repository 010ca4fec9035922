#include "group/errand.h"

#include "group/group.h"

void *errand_new(const struct modern_group *modern, size_t size) {
    struct arena arena = {0};
    struct errand *errand = arena_zeroed(&arena, 1, size);
    errand->group_id = arena_text(&arena, modern->group->id);
    errand->image = image_copy(&modern->group->set->now.image);
    errand->arena = arena;
    return errand;
}

void errand_free(struct errand *errand) {
    if (!errand)
        return;
    image_free(&errand->image);
    arena_free(&errand->arena);
}

bool errand_may_start(const struct modern_group *modern) {
    return !modern->group->set->errand && modern->errand_id == 0;
}

void errand_start(struct errand *errand, struct modern_group *modern, struct decision *decision) {
    modern->errand_id = errand->id = rng_next(decision->rng) | 1;
    modern->group->set->errand = errand;
}

struct errand *groups_take_errand(struct groups *groups) {
    struct errand *errand = groups->errand;
    groups->errand = NULL;
    return errand;
}

void groups_finish_errand(struct groups *groups, struct errand *errand, struct decision *decision) {
    const struct group *group = groups_find(groups, errand->group_id);
    if (!group || !group->modern || group->modern->errand_id != errand->id)
        return;
    group->modern->errand_id = 0;
    errand->apply(errand, group->modern, decision);
}
