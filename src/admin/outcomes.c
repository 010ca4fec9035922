#include "admin/outcomes.h"

#include "base/text.h"

#include <inttypes.h>

const klamm_error *klamm_outcome_error(const klamm_outcome *outcome) { return outcome->error; }

const char *klamm_outcome_name(const klamm_outcome *outcome) { return outcome->name; }

int32_t klamm_outcome_partition(const klamm_outcome *outcome) { return outcome->partition; }

int64_t klamm_outcome_offset(const klamm_outcome *outcome) { return outcome->offset; }

int32_t klamm_outcome_leader_epoch(const klamm_outcome *outcome) { return outcome->leader_epoch; }

int64_t klamm_outcome_timestamp_ms(const klamm_outcome *outcome) { return outcome->timestamp_ms; }

int64_t klamm_outcome_lag(const klamm_outcome *outcome) { return outcome->lag; }

const char *klamm_outcome_metadata(const klamm_outcome *outcome) { return outcome->metadata; }

size_t klamm_outcome_list_count(const klamm_outcome_list *list) {
    return list ? list->items.count : 0;
}

const klamm_outcome *klamm_outcome_list_get(const klamm_outcome_list *list, size_t index) {
    return index < klamm_outcome_list_count(list) ? &list->items.items[index] : NULL;
}

static int compare_outcomes(const void *a, const void *b) {
    const klamm_outcome *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : COMPARE(left->partition, right->partition);
}

const klamm_outcome *klamm_outcome_list_find(const klamm_outcome_list *list, const char *name,
                                             int32_t partition) {
    klamm_outcome key = {.name = name, .partition = partition};
    if (!name || klamm_outcome_list_count(list) == 0)
        return NULL;
    return bsearch(&key, list->items.items, list->items.count, sizeof(key), compare_outcomes);
}

void klamm_outcome_list_free(klamm_outcome_list *list) {
    if (!list)
        return;
    ARRAY_FREE(&list->items);
    arena_free(&list->arena);
    free(list);
}

klamm_outcome *outcomes_add(klamm_outcome_list *list, const char *name, int32_t partition) {
    klamm_outcome outcome = {.name = arena_text(&list->arena, name),
                             .partition = partition,
                             .leader_epoch = -1,
                             .offset = -1,
                             .timestamp_ms = -1,
                             .lag = -1};
    ARRAY_PUSH(&list->items, outcome);
    return &list->items.items[list->items.count - 1];
}

bool outcomes_expect(klamm_outcome_list *list, struct operation *operation, const char *topic,
                     int32_t partition, const void *input) {
    if (!operation_check_text(operation, "a topic's name", topic))
        return false;
    if (partition < 0)
        return fail(&operation->err, INVALID_REQUEST,
                    "a partition of '%s' is %d; expected 0 or more", topic, partition);
    outcomes_add(list, topic, partition)->input = input;
    return true;
}

static bool name_item(const klamm_outcome *outcome, struct err *err) {
    if (outcome->partition == NO_PARTITION)
        return err_prefix(err, "'%s'", outcome->name);
    return err_prefix(err, "%s-%d", outcome->name, outcome->partition);
}

bool outcomes_sort(klamm_outcome_list *list, struct err *err) {
    ARRAY_SORT(&list->items, compare_outcomes);
    for (size_t i = 1; i < list->items.count; i++) {
        if (compare_outcomes(&list->items.items[i - 1], &list->items.items[i]) == 0) {
            err_set(err, INVALID_REQUEST, "it is named twice");
            return name_item(&list->items.items[i], err);
        }
    }
    return true;
}

bool outcomes_expect_names(klamm_outcome_list *list, struct operation *operation,
                           const char *const *names, size_t count) {
    if (!operation_check_array(operation, "the array of names", names, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!operation_check_text(operation, "a name", names[i]))
            return false;
        outcomes_add(list, names[i], NO_PARTITION);
    }
    return outcomes_sort(list, &operation->err);
}

bool outcomes_expect_partitions(klamm_outcome_list *list, struct operation *operation,
                                const klamm_topic_partition *partitions, size_t count) {
    bool ok = operation_check_array(operation, "the array of partitions", partitions, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = outcomes_expect(list, operation, partitions[i].topic, partitions[i].partition, NULL);
    return ok && outcomes_sort(list, &operation->err);
}

bool outcomes_expect_offsets(klamm_outcome_list *list, struct operation *operation,
                             const klamm_offset *offsets, size_t count, int64_t least) {
    bool ok = operation_check_array(operation, "the array of offsets", offsets, count);
    for (size_t i = 0; ok && i < count; i++) {
        const klamm_offset *next = &offsets[i];
        ok = outcomes_expect(list, operation, next->topic, next->partition, next) &&
             (next->offset >= least ||
              fail(&operation->err, INVALID_REQUEST,
                   "the offset for %s-%d is %" PRId64 "; expected %" PRId64 " or more", next->topic,
                   next->partition, next->offset, least));
    }
    return ok && outcomes_sort(list, &operation->err);
}

bool outcomes_start_topic(const klamm_outcome_list *list, int32_t index) {
    return index == 0 ||
           !text_equal(list->items.items[index].name, list->items.items[index - 1].name);
}

void outcomes_fail(klamm_outcome_list *list, klamm_outcome *outcome, const struct err *err) {
    struct err named = *err;
    name_item(outcome, &named);
    outcome->error = item_error_new(&list->arena, &named);
    outcome->is_answered = true;
}

void outcomes_settle(klamm_outcome_list *list, klamm_outcome *outcome, int code,
                     const char *message) {
    struct err err;
    outcome->error = NULL;
    outcome->is_answered = true;
    if (!operation_check_group_code(code, message, &err))
        outcomes_fail(list, outcome, &err);
}

klamm_outcome *outcomes_answer(klamm_outcome_list *list, const char *name, int32_t partition,
                               int code, const char *message) {
    klamm_outcome *outcome = (klamm_outcome *)klamm_outcome_list_find(list, name, partition);
    if (outcome)
        outcomes_settle(list, outcome, code, message);
    return outcome;
}

klamm_error *outcomes_end_take(klamm_outcome_list *list, struct operation *operation, bool ok,
                               klamm_outcome_list **result) {
    for (size_t i = 0; ok && i < list->items.count; i++) {
        klamm_outcome *outcome = &list->items.items[i];
        if (!outcome->is_answered)
            outcomes_settle(list, outcome, UNKNOWN_SERVER_ERROR, "the broker's reply left it out");
        if (outcome->error && !result) {
            operation->err = outcome->error->err;
            ok = false;
        }
    }
    if (result)
        *result = ok ? list : NULL;
    if (!result || !ok)
        klamm_outcome_list_free(list);
    return operation_end(operation, ok);
}
