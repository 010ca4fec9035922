#include "base/repeats.h"

struct ordering {
    const char *items;
    size_t item_size;
    int (*compare)(const void *, const void *);
};

static int compare_items(const struct ordering *ordering, size_t a, size_t b) {
    return ordering->compare(ordering->items + a * ordering->item_size,
                             ordering->items + b * ordering->item_size);
}

static int compare_indexes(const void *left, const void *right, void *ordering) {
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = compare_items(ordering, a, b);
    return order != 0 ? order : COMPARE(a, b);
}

enum repeat *find_repeats(struct arena *arena, const void *items, int32_t count, size_t item_size,
                          int (*compare)(const void *, const void *)) {
    size_t length = (size_t)MAX(count, 0);
    enum repeat *repeats = ARENA_ARRAY(arena, enum repeat, length);
    if (length < 2)
        return repeats;
    struct ordering ordering = {items, item_size, compare};
    size_t *indexes = NEW_ARRAY(size_t, length);
    for (size_t i = 0; i < length; i++)
        indexes[i] = i;
    qsort_r(indexes, length, sizeof(*indexes), compare_indexes, &ordering);
    for (size_t i = 1; i < length; i++) {
        if (compare_items(&ordering, indexes[i - 1], indexes[i]) != 0)
            continue;
        repeats[indexes[i]] = LATER_OF_SEVERAL;
        if (repeats[indexes[i - 1]] == NOT_REPEATED)
            repeats[indexes[i - 1]] = FIRST_OF_SEVERAL;
    }
    free(indexes);
    return repeats;
}
