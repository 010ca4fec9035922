/* Divides elements into groups. Each way only says which group each element goes to. */
#include "admin/operation.h"

#include <inttypes.h>
#include <klamm/connector.h>
#include <stdalign.h>

struct division {
    size_t count, group_count;
    const uint64_t *weights;
    uint32_t *homes; /* The result: each element's group. */
};

static void divide_into_runs(const struct division *division) {
    size_t shortest = division->count / division->group_count;
    size_t longer_count = division->count % division->group_count, next = 0;
    for (uint32_t group = 0; next < division->count; group++) {
        for (size_t left = shortest + (group < longer_count); left > 0; left--)
            division->homes[next++] = group;
    }
}

static void deal_out(const struct division *division) {
    for (size_t i = 0; i < division->count; i++)
        division->homes[i] = (uint32_t)(i % division->group_count);
}

struct load {
    __extension__ unsigned __int128 weight;
    size_t count, index;
};

static int compare_heaviest_first(const void *a, const void *b) {
    const struct load *left = a, *right = b;
    return left->weight != right->weight ? COMPARE(right->weight, left->weight)
                                         : COMPARE(left->index, right->index);
}

static bool is_lighter(const struct load *a, const struct load *b) {
    if (a->weight != b->weight)
        return a->weight < b->weight;
    return a->count != b->count ? a->count < b->count : a->index < b->index;
}

/* Puts a binary heap right after its first item has grown. */
static void sink_first(struct load *heap, size_t count) {
    struct load grown = heap[0];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && is_lighter(&heap[child + 1], &heap[child]);
        if (!is_lighter(&heap[child], &grown))
            break;
        heap[place] = heap[child];
    }
    heap[place] = grown;
}

static void divide_by_weight(const struct division *division) {
    struct load *elements = NEW_ARRAY(struct load, division->count);
    struct load *groups = NEW_ARRAY(struct load, division->group_count);
    for (size_t i = 0; i < division->count; i++)
        elements[i] = (struct load){.weight = division->weights[i], .index = i};
    array_sort(elements, division->count, sizeof(*elements), compare_heaviest_first);
    for (size_t i = 0; i < division->group_count; i++)
        groups[i].index = i;
    for (size_t i = 0; i < division->count; i++) {
        division->homes[elements[i].index] = (uint32_t)groups[0].index;
        groups[0].weight += elements[i].weight;
        groups[0].count++;
        sink_first(groups, division->group_count);
    }
    free(groups);
    free(elements);
}

/* One allocation holds the groups and then their elements, aligned as malloc() would. */
static klamm_element_group *gather(const struct division *division, const uint8_t *elements,
                                   size_t element_size) {
    size_t head_size = division->group_count * sizeof(klamm_element_group);
    head_size += -head_size % alignof(max_align_t);
    klamm_element_group *groups = memory_zeroed(1, head_size + division->count * element_size);
    for (size_t i = 0; i < division->count; i++)
        groups[division->homes[i]].count++;
    uint8_t *next = (uint8_t *)groups + head_size;
    for (size_t i = 0; i < division->group_count; i++) {
        groups[i].elements = next;
        next += groups[i].count * element_size;
        groups[i].count = 0;
    }
    for (size_t i = 0; i < division->count; i++) {
        klamm_element_group *group = &groups[division->homes[i]];
        memcpy((uint8_t *)group->elements + group->count++ * element_size,
               elements + i * element_size, element_size);
    }
    return groups;
}

static bool check_sizes(size_t count, size_t element_size, int64_t group_count, struct err *err) {
    if (group_count < 1 || group_count > KLAMM_MAX_GROUPS)
        return fail(err, INVALID_REQUEST, "the number of groups is %" PRId64 "; expected 1 to %d",
                    group_count, KLAMM_MAX_GROUPS);
    if (element_size == 0 || count > SIZE_MAX / 2 / element_size)
        return fail(err, INVALID_REQUEST, "there cannot be %zu elements of %zu bytes", count,
                    element_size);
    return true;
}

static klamm_error *group(void (*divide)(const struct division *), const void *elements,
                          size_t count, size_t element_size, const uint64_t *weights,
                          int64_t group_count, klamm_element_group **groups) {
    struct operation operation = {0};
    if (!operation_check_pointer(&operation, "the place for the groups", groups))
        return operation_end(&operation, false);
    *groups = NULL;
    if (!check_sizes(count, element_size, group_count, &operation.err) ||
        (count > 0 && !operation_check_pointer(&operation, "the array of elements", elements)) ||
        (count > 0 && divide == divide_by_weight &&
         !operation_check_pointer(&operation, "the array of weights", weights)))
        return operation_end(&operation, false);
    struct division division = {count, (size_t)group_count, weights,
                                ARENA_ARRAY(&operation.arena, uint32_t, count)};
    divide(&division);
    *groups = gather(&division, elements, element_size);
    return operation_end(&operation, true);
}

klamm_error *klamm_elements_group_contiguous(const void *elements, size_t count,
                                             size_t element_size, int64_t group_count,
                                             klamm_element_group **groups) {
    return group(divide_into_runs, elements, count, element_size, NULL, group_count, groups);
}

klamm_error *klamm_elements_group_round_robin(const void *elements, size_t count,
                                              size_t element_size, int64_t group_count,
                                              klamm_element_group **groups) {
    return group(deal_out, elements, count, element_size, NULL, group_count, groups);
}

klamm_error *klamm_elements_group_weighted(const void *elements, size_t count, size_t element_size,
                                           const uint64_t *weights, int64_t group_count,
                                           klamm_element_group **groups) {
    return group(divide_by_weight, elements, count, element_size, weights, group_count, groups);
}

void klamm_element_groups_free(klamm_element_group *groups) { free(groups); }
