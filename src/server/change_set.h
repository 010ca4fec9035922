/* server/change_set.h: tells a reader of many partitions which of them have changed, at a cost that
 * does not depend on the others. Threads: the waiter's loop, but for change_marks_raise(). */
#pragma once

#include "server/waiter.h"

struct change_set {
    struct waiter waiter;
    bool wants_watermarks; /* Whether a new high watermark is worth waking for. It never changes. */
    atomic_int state;
    _Atomic(struct change_mark *) newest;
};

/* Ties a set to one partition, on whose list it is. */
struct change_mark {
    struct change_set *set;
    struct link link;
    atomic_bool is_raised;
    struct change_mark *next;
};

enum change { CHANGE_OF_WATERMARK, CHANGE_OF_SUBSTANCE };

/* From any thread, under the lock that guards the list. */
void change_marks_raise(const struct list *marks, enum change change, struct wake_list *wake_list);

/* Lowers and visits each raised mark. Do it before freeing one that has left its list. */
void change_set_drain(struct change_set *set, void (*visit)(struct change_mark *mark));
/* Before draining in order to read: what is raised from now on is news. */
void change_set_listen(struct change_set *set);
/* Has the waiter woken once there is news, which may be at once. Until then, and afterwards, a
 * change costs the loop nothing. */
void change_set_wait(struct change_set *set);
