#include "table.h"

#include <search.h>
#include <stdlib.h>

struct row {
    klamm_bytes key;
    void *value;
};

static int compare_rows(const void *a, const void *b) {
    klamm_bytes first = ((const struct row *)a)->key, second = ((const struct row *)b)->key;
    if (first.size != second.size)
        return first.size < second.size ? -1 : 1;
    return first.size == 0 ? 0 : memcmp(first.data, second.data, first.size);
}

void *mirror_table_find(const struct mirror_table *table, klamm_bytes key) {
    struct row *const *found = tfind(&(struct row){key}, &table->tree, compare_rows);
    return found ? (*found)->value : NULL;
}

void *mirror_table_add(struct mirror_table *table, klamm_bytes key, size_t value_size,
                       klamm_arena *arena) {
    void *value = mirror_table_find(table, key);
    if (value)
        return value;
    uint8_t *copy = klamm_allocate(arena, key.size, 1);
    if (key.size > 0)
        memcpy(copy, key.data, key.size);
    struct row *row = klamm_allocate(arena, 1, sizeof(*row));
    *row = (struct row){{copy, key.size}, klamm_allocate(arena, 1, value_size)};
    if (!tsearch(row, &table->tree, compare_rows))
        abort(); /* Memory has run out. */
    return row->value;
}

static void leave_to_arena(void *row) { (void)row; }

void mirror_table_clear(struct mirror_table *table) {
    tdestroy(table->tree, leave_to_arena);
    table->tree = NULL;
}
