#include "base/array.h"

void *array_make_room(void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity)
        return items;
    *capacity = MAX(*capacity * 2, 2);
    ASSERT(*capacity <= SIZE_MAX / item_size);
    return memory_resize(items, *capacity * item_size);
}

void array_close_gap(void *items, size_t *count, size_t index, size_t length, size_t item_size) {
    ASSERT(index <= *count && length <= *count - index);
    if (length == 0)
        return;
    char *gap = (char *)items + index * item_size;
    *count -= length;
    memmove(gap, gap + length * item_size, (*count - index) * item_size);
}

void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *)) {
    if (count > 1)
        qsort(items, count, item_size, compare);
}

int compare_i32(const void *a, const void *b) {
    return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}
