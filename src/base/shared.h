/* base/shared.h: a reference count, for values that several owners or threads hold. It is the first
 * member of the struct that it counts. */
#pragma once

#include "base/base.h"

#include <stdatomic.h>

struct shared {
    atomic_int references;
    void (*destroy)(void *value); /* Runs on whichever thread drops the last reference. */
};

/* The caller holds the first reference. */
static inline void shared_init(struct shared *shared, void (*destroy)(void *value)) {
    atomic_init(&shared->references, 1);
    shared->destroy = destroy;
}

/* Both take NULL. The count is not part of the value, so they take const values too. */
void *shared_ref(const void *value);
void shared_unref(const void *value);
/* True if the caller's reference is the only one, so that nobody can see a change in place. */
bool shared_is_unique(const void *value);
