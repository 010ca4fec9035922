/* admin/outcomes.h: the results of a call that is about many items. The call expects an outcome for
 * each item, builds its request from them in their sorted order, and has the reply answer them. */
#pragma once

#include "admin/operation.h"

enum { NO_PARTITION = -1 };

struct klamm_outcome {
    const char *name, *metadata;
    int32_t partition, leader_epoch;
    int64_t offset, timestamp_ms, lag;
    const klamm_error *error;
    const void *input; /* The caller's item, while the call lasts. */
    bool is_answered;
};

/* A zeroed one is empty. */
struct klamm_outcome_list {
    struct arena arena;
    ARRAY(klamm_outcome) items;
};

/* For an item that a broker named. The pointer lasts until the next is added. */
klamm_outcome *outcomes_add(klamm_outcome_list *list, const char *name, int32_t partition);
/* For a partition that the caller named. */
MUST_USE bool outcomes_expect(klamm_outcome_list *list, struct operation *operation,
                              const char *topic, int32_t partition, const void *input);
/* Fails if an item is there twice. */
MUST_USE bool outcomes_sort(klamm_outcome_list *list, struct err *err);

/* Each of these checks the caller's array, expects all of it and sorts. */
MUST_USE bool outcomes_expect_names(klamm_outcome_list *list, struct operation *operation,
                                    const char *const *names, size_t count);
MUST_USE bool outcomes_expect_partitions(klamm_outcome_list *list, struct operation *operation,
                                         const klamm_topic_partition *partitions, size_t count);
MUST_USE bool outcomes_expect_offsets(klamm_outcome_list *list, struct operation *operation,
                                      const klamm_offset *offsets, size_t count, int64_t least);

/* Whether this outcome is its topic's first. */
bool outcomes_start_topic(const klamm_outcome_list *list, int32_t index);
/* Both replace any earlier answer. */
void outcomes_settle(klamm_outcome_list *list, klamm_outcome *outcome, int code,
                     const char *message);
void outcomes_fail(klamm_outcome_list *list, klamm_outcome *outcome, const struct err *err);
/* Finds and settles one. NULL for an item that was not asked about. */
klamm_outcome *outcomes_answer(klamm_outcome_list *list, const char *name, int32_t partition,
                               int code, const char *message);

/* operation_end(), which also hands the list to the caller, or else the first error in it. */
klamm_error *outcomes_end_take(klamm_outcome_list *list, struct operation *operation, bool ok,
                               klamm_outcome_list **result);

/* klamm_admin_list_offsets(), which with `is_stable` asks as a read_committed consumer would. */
klamm_error *admin_list_offsets(klamm_admin *admin, const klamm_offset *queries, size_t count,
                                bool is_stable, const klamm_call_options *options,
                                klamm_outcome_list **outcomes);
