/* server/waiter.h: how a parked request is woken from any thread: by one message to its loop, which
 * stands for every wake-up until it is delivered. */
#pragma once

#include "base/list.h"
#include "os/loop.h"

#include <stdatomic.h>

struct waiter {
    struct loop *loop;
    void (*run)(struct waiter *waiter);
    atomic_bool is_posted;
    struct task task;
};

/* Puts a waiter on one partition's list. A zeroed one is on none. */
struct subscription {
    struct waiter *waiter;
    struct link link;
    bool is_active; /* Changed only by the subscriber, so that it may read this with no lock. */
};

void waiter_init(struct waiter *waiter, struct loop *loop, void (*woken)(struct waiter *waiter));
/* Has `woken` called soon on the waiter's loop. */
void waiter_wake(struct waiter *waiter);
/* On its loop, once it is on no list: calls `finished`, after which the waiter may be freed. That
 * is at once, unless a wake-up is still on its way; `woken` is not called again. */
void waiter_finish(struct waiter *waiter, void (*finished)(struct waiter *waiter));

/* Waking in two steps, so that no system call is made under the lock that guards the list. */
struct wake_list {
    struct task *first;
};
void wake_list_add(struct wake_list *wake_list, struct waiter *waiter);
void wake_list_gather(struct wake_list *wake_list, const struct list *subscriptions);
void wake_list_send(struct wake_list *wake_list);
