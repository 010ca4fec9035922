/* base/array.h: a typed array on the heap that grows at the end. A zeroed one is empty and ready.
 *
 *     ARRAY(struct segment *) segments = {0};
 *     ARRAY_PUSH(&segments, segment);
 *     ARRAY_FREE(&segments);
 */
#pragma once

#include "base/base.h"

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* The value may be a compound literal. It must not point into the array, which may move. */
#define ARRAY_PUSH(array, ...)                                                                     \
    ((array)->items = array_make_room((array)->items, (array)->count, &(array)->capacity,          \
                                      sizeof(__typeof__(*(array)->items))),                        \
     (array)->items[(array)->count] = (__VA_ARGS__), (void)(array)->count++)

/* Removes `length` items from `index` on, keeping the order of the rest. */
#define ARRAY_REMOVE(array, index, length)                                                         \
    array_close_gap((array)->items, &(array)->count, index, length,                                \
                    sizeof(__typeof__(*(array)->items)))

#define ARRAY_SORT(array, compare)                                                                 \
    array_sort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare)

#define ARRAY_FREE(array)                                                                          \
    (free((array)->items), (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

NEVER_NULL void *array_make_room(void *items, size_t count, size_t *capacity, size_t item_size);
void array_close_gap(void *items, size_t *count, size_t index, size_t length, size_t item_size);
/* qsort(), which also takes an empty array whose pointer is null. */
void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *));
/* For sorting or searching an array of int32_t. */
int compare_i32(const void *a, const void *b);
