/* connect/unit.h: a connector or one of its tasks: what a worker is given to run. */
#pragma once

#include "base/base.h"

enum {
    NO_TASK = -1,
    MAX_TASKS = 1000, /* Of one connector. */
    MAX_CONNECTOR_NAME_BYTES = 1000,
};

struct unit {
    const char *connector;
    int32_t task; /* NO_TASK for the connector itself, which sorts before its tasks. */
};

static inline int unit_compare(const void *a, const void *b) {
    const struct unit *left = a, *right = b;
    int order = strcmp(left->connector, right->connector);
    return order ? order : COMPARE(left->task, right->task);
}

/* Sorted. */
struct unit_list {
    struct unit *items;
    size_t count;
};

static inline const struct unit *unit_list_find(struct unit_list list, struct unit unit) {
    return list.count > 0 ? bsearch(&unit, list.items, list.count, sizeof(unit), unit_compare)
                          : NULL;
}
