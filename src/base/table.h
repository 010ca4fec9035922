/* base/table.h: a hash table whose entries live inside the items, over uthash. A zeroed table is
 * empty, and an empty table holds no memory. Items are visited in the order they were added. */
#pragma once

#include "base/base.h"

#include <uthash.h>

struct table_entry {
    UT_hash_handle hh;
};

struct table {
    struct table_entry *first;
};

/* The key is borrowed: it must stay in place, unchanged, until the entry is removed. Keys are
 * compared as bytes, so a struct used as one has no padding. It must not be in the table yet. */
void table_add(struct table *table, struct table_entry *entry, const void *key, size_t key_size);
void table_remove(struct table *table, struct table_entry *entry);
/* Makes the entry the last to be visited. */
void table_move_last(struct table *table, struct table_entry *entry);
struct table_entry *table_find(const struct table *table, const void *key, size_t key_size);
size_t table_count(const struct table *table);
/* Forgets every entry at once, for tables whose items live in an arena. */
void table_clear(struct table *table);

static inline void *table_entry_item(struct table_entry *entry, size_t offset) {
    return entry ? step_back(entry, offset) : NULL;
}

#define TABLE_ITEM(entry, type, member) ((type *)table_entry_item(entry, offsetof(type, member)))
#define TABLE_FIND(table, key, key_size, type, member)                                             \
    TABLE_ITEM(table_find(table, key, key_size), type, member)
#define TABLE_FIND_TEXT(table, text, type, member)                                                 \
    TABLE_FIND(table, text, strlen(text), type, member)

/* Declares `item` and visits each. The body may remove or free the current item. */
#define TABLE_EACH(table, type, item, member)                                                      \
    for (__typeof__(type) *item = TABLE_ITEM((table)->first, type, member), *item##_next;          \
         (item) && (item##_next = TABLE_ITEM((item)->member.hh.next, type, member), true);         \
         (item) = item##_next)
