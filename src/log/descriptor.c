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

bool descriptor_read(const struct descriptor *descriptor, int64_t position, void *into, size_t size,
                     struct err *err) {
    if (!descriptor->memory)
        return file_read_at(descriptor->fd, position, into, size, err);
    memcpy(into, descriptor->memory + position, size);
    return true;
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
