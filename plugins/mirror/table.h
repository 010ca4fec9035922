/* mirror/table.h: values of one size, found by keys of any bytes. */
#pragma once

#include <klamm/data.h>

/* It starts zeroed. */
struct mirror_table {
    void *tree;
};

static inline klamm_bytes mirror_table_key(const char *text) {
    return (klamm_bytes){(const uint8_t *)text, strlen(text)};
}

/* NULL if there is none. */
void *mirror_table_find(const struct mirror_table *table, klamm_bytes key);
/* A value that was not there starts zeroed. It lives in the arena, with a copy of its key. */
void *mirror_table_add(struct mirror_table *table, klamm_bytes key, size_t value_size,
                       klamm_arena *arena);
void mirror_table_clear(struct mirror_table *table);
