/* group/errand.h: work that a decision leaves to a worker, because it would hold up the loop. The
 * request that caused it carries it there and brings the result back, as a decision of its own. An
 * errand shares nothing that changes with the machine, which may be gone by then. */
#pragma once

#include "base/decision.h"
#include "metadata/image.h"

struct groups;
struct modern_group;

/* Whether whoever sent the request may know of a topic. */
struct topic_gate {
    bool (*admits)(const void *context, const struct image *image, const char *topic);
    const void *context;
};

struct errand {
    /* On any thread. */
    void (*work)(struct errand *errand, struct topic_gate gate);
    void (*apply)(struct errand *errand, struct modern_group *modern, struct decision *decision);
    uint64_t id;
    const char *group_id;
    struct image image;
    struct arena arena; /* It holds the errand itself. */
};

/* What the last decision left, or NULL. Ask after each that a request made. Its group
 * waits until it is brought back. */
struct errand *groups_take_errand(struct groups *groups);
/* Does nothing if the group has gone on without it. It may leave another. */
void groups_finish_errand(struct groups *groups, struct errand *errand, struct decision *decision);
/* On any thread. Takes NULL. */
void errand_free(struct errand *errand);

/* For the files of group/. */

/* A struct of that size, zeroed but for its first member, which is an errand. */
NEVER_NULL void *errand_new(const struct modern_group *modern, size_t size);
/* A group has one out at a time, and a decision leaves one. */
bool errand_may_start(const struct modern_group *modern);
void errand_start(struct errand *errand, struct modern_group *modern, struct decision *decision);
