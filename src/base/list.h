/* base/list.h: a doubly linked list whose links live inside the items. A zeroed list is empty. */
#pragma once

#include "base/base.h"

struct link {
    struct link *previous, *next;
};

struct list {
    struct link *first, *last;
};

static inline void *link_item(struct link *link, size_t offset) {
    return link ? step_back(link, offset) : NULL;
}

/* The item that holds `link` as its `member`, or NULL for a null link. */
#define LIST_ITEM(link, type, member) ((type *)link_item(link, offsetof(type, member)))
#define LIST_FIRST_ITEM(list, type, member) LIST_ITEM((list)->first, type, member)

/* Declares `item` and visits each in order. The body may remove or free the current item. */
#define LIST_EACH(list, type, item, member)                                                        \
    for (__typeof__(type) *item = LIST_FIRST_ITEM(list, type, member), *item##_next;               \
         (item) && (item##_next = LIST_ITEM((item)->member.next, type, member), true);             \
         (item) = item##_next)

static inline bool list_is_empty(const struct list *list) { return !list->first; }

/* For a link that is in either this list or none. */
static inline bool list_holds(const struct list *list, const struct link *link) {
    return link->previous || list->first == link;
}

static inline void list_append(struct list *list, struct link *link) {
    *link = (struct link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void list_prepend(struct list *list, struct link *link) {
    *link = (struct link){.next = list->first};
    *(list->first ? &list->first->previous : &list->last) = link;
    list->first = link;
}

static inline void list_remove(struct list *list, struct link *link) {
    ASSERT((list->first == link) == !link->previous);
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (struct link){0};
}
