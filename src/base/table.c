#define uthash_malloc(size) memory_alloc(size)

#include "base/table.h"

/* A table starts with few buckets, since most groups and partitions have only a few entries. */
#undef HASH_INITIAL_NUM_BUCKETS
#undef HASH_INITIAL_NUM_BUCKETS_LOG2
#define HASH_INITIAL_NUM_BUCKETS 4U
#define HASH_INITIAL_NUM_BUCKETS_LOG2 2U

/* NOLINTBEGIN: what the linter would see here is the inside of uthash's macros. */
void table_add(struct table *table, struct table_entry *entry, const void *key, size_t key_size) {
    HASH_ADD_KEYPTR(hh, table->first, key, key_size, entry);
}

void table_remove(struct table *table, struct table_entry *entry) {
    HASH_DELETE(hh, table->first, entry);
}

void table_move_last(struct table *table, struct table_entry *entry) {
    if (!entry->hh.next)
        return;
    UT_hash_handle old = entry->hh;
    HASH_DELETE(hh, table->first, entry);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, table->first, old.key, old.keylen, old.hashv, entry);
}

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size) {
    struct table_entry *entry;
    HASH_FIND(hh, table->first, key, key_size, entry);
    return entry;
}

size_t table_count(const struct table *table) { return HASH_COUNT(table->first); }

void table_clear(struct table *table) { HASH_CLEAR(hh, table->first); }
/* NOLINTEND */
