#include "log/descriptor.h"

#include "os/file.h"

static void descriptor_destroy(void *value) {
    struct descriptor *descriptor = value;
    file_close(descriptor->fd);
    free(descriptor);
}

struct descriptor *descriptor_take(int fd) {
    struct descriptor *descriptor = NEW(struct descriptor);
    shared_init(&descriptor->shared, descriptor_destroy);
    descriptor->fd = fd;
    return descriptor;
}

bool descriptor_budget_claim(struct descriptor_budget *budget) {
    if (atomic_fetch_add_explicit(&budget->used, 1, memory_order_relaxed) < budget->limit)
        return true;
    descriptor_budget_return(budget);
    return false;
}

void descriptor_budget_return(struct descriptor_budget *budget) {
    atomic_fetch_sub_explicit(&budget->used, 1, memory_order_relaxed);
}
