#include "server/change_set.h"

enum { LISTENING, HAS_NEWS, WAITING };

void change_marks_raise(const struct list *marks, enum change change, struct wake_list *wake_list) {
    LIST_EACH(marks, struct change_mark, mark, link) {
        struct change_set *set = mark->set;
        if (!atomic_exchange(&mark->is_raised, true)) {
            mark->next = atomic_load(&set->newest);
            while (!atomic_compare_exchange_weak(&set->newest, &mark->next, mark))
                continue;
        }
        if ((change == CHANGE_OF_SUBSTANCE || set->wants_watermarks) &&
            atomic_exchange(&set->state, HAS_NEWS) == WAITING)
            wake_list_add(wake_list, &set->waiter);
    }
}

void change_set_drain(struct change_set *set, void (*visit)(struct change_mark *mark)) {
    for (struct change_mark *mark = atomic_exchange(&set->newest, NULL), *next; mark; mark = next) {
        next = mark->next;
        atomic_store(&mark->is_raised, false);
        visit(mark);
    }
}

void change_set_listen(struct change_set *set) { atomic_store(&set->state, LISTENING); }

void change_set_wait(struct change_set *set) {
    int expected = LISTENING;
    if (!atomic_compare_exchange_strong(&set->state, &expected, WAITING))
        waiter_wake(&set->waiter);
}
