#include "base/shared.h"

void *shared_ref(const void *value) {
    struct shared *shared = (struct shared *)value;
    if (shared)
        atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void shared_unref(const void *value) {
    struct shared *shared = (struct shared *)value;
    if (shared && atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) == 1)
        shared->destroy(shared);
}

bool shared_is_unique(const void *value) {
    struct shared *shared = (struct shared *)value;
    return atomic_load_explicit(&shared->references, memory_order_acquire) == 1;
}
