#include "server/waiter.h"

void waiter_init(struct waiter *waiter, struct loop *loop, void (*woken)(struct waiter *waiter)) {
    *waiter = (struct waiter){.loop = loop, .run = woken};
}

static void deliver(struct task *task) {
    struct waiter *waiter = CONTAINER_OF(task, struct waiter, task);
    atomic_store(&waiter->is_posted, false);
    waiter->run(waiter);
}

/* Whoever sets the flag has the use of the task, and keeps the waiter alive until it is run. */
static bool claim(struct waiter *waiter) { return !atomic_exchange(&waiter->is_posted, true); }

void waiter_wake(struct waiter *waiter) {
    if (claim(waiter))
        loop_post(waiter->loop, &waiter->task, deliver);
}

void waiter_finish(struct waiter *waiter, void (*finished)(struct waiter *waiter)) {
    if (atomic_load(&waiter->is_posted))
        waiter->run = finished;
    else
        finished(waiter);
}

void wake_list_add(struct wake_list *wake_list, struct waiter *waiter) {
    if (claim(waiter)) {
        waiter->task.next = wake_list->first;
        wake_list->first = &waiter->task;
    }
}

void wake_list_gather(struct wake_list *wake_list, const struct list *subscriptions) {
    LIST_EACH(subscriptions, struct subscription, subscription, link) {
        wake_list_add(wake_list, subscription->waiter);
    }
}

void wake_list_send(struct wake_list *wake_list) {
    while (wake_list->first) {
        struct task *task = wake_list->first;
        wake_list->first = task->next;
        loop_post(CONTAINER_OF(task, struct waiter, task)->loop, task, deliver);
    }
}
