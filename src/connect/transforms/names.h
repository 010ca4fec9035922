/* connect/transforms/names.h: a setting that lists names, in which one can be found quickly. */
#pragma once

#include "base/table.h"
#include "connect/transforms/transform.h"

/* It lives in the transform's arena. */
struct names {
    const char *const *items;
    size_t count;
    struct table table;
};

void names_init(struct names *names, const char *const *items, size_t count, klamm_arena *arena);
void names_read(struct names *names, struct transform *transform, const klamm_config *config,
                const char *key);
/* The same, but finds fault with an empty list. */
MUST_USE bool names_require(struct names *names, struct transform *transform,
                            const klamm_config *config, const char *key);
/* Reads a list of NAME:VALUE, giving the values in the names' order. */
MUST_USE bool names_read_pairs(struct names *names, const char ***values,
                               struct transform *transform, const klamm_config *config,
                               const char *key);
/* The last place that has the name, or -1. */
ptrdiff_t names_find(const struct names *names, struct bytes name);

static inline bool names_hold(const struct names *names, struct bytes name) {
    return names_find(names, name) >= 0;
}

/* Whether the name at that place comes again later. */
static inline bool names_is_superseded(const struct names *names, size_t index) {
    return names_find(names, bytes_of_text(names->items[index])) != (ptrdiff_t)index;
}
