/* survey/survey.h: one look at a cluster, through libklamm. The files of this folder join its
 * answers into what the commands print and the console draws.
 * Threads: one at a time. */
#pragma once

#include "base/arena.h"
#include "base/err.h"

#include <klamm/admin.h>

enum { SURVEY_MAX_GAPS = 8, SURVEY_TOPICS_PER_CALL = 10000 };

/* Every function that takes one fills in `err` when it fails, and what it returns lasts as long as
 * the arena. */
struct survey {
    klamm_admin *admin;
    struct arena *arena;
    struct err *err;
    /* Unless they are 0, the time for each call, and the end of the time for all. */
    int32_t call_timeout_ms;
    int64_t deadline_ms;
    /* A part that is refused or out of reach is then left out, and the first few are listed. */
    bool tolerates_gaps;
    const char *gaps[SURVEY_MAX_GAPS];
    int gap_count;
};

/* For a call that is worth that long at most, or the usual time if it is 0. */
const klamm_call_options *survey_options(struct survey *survey, int32_t patience_ms);
/* True for NULL. Takes the error. */
MUST_USE bool survey_check(struct survey *survey, klamm_error *error);
/* The same for the error of an item in a list, which it leaves there. */
MUST_USE bool survey_check_item(struct survey *survey, const klamm_error *error);
/* After a failure: whether to go on without `what`, such as "the sizes of partitions". */
bool survey_tolerate(struct survey *survey, const char *what);

/* Without the quorum. */
MUST_USE const klamm_cluster *survey_brokers(struct survey *survey);
/* All of them if `names` is null. Each topic may still have an error. */
MUST_USE const klamm_topic_list *survey_topics(struct survey *survey, const char *const *names,
                                               size_t count);
/* Fails if it cannot be described. */
MUST_USE const klamm_topic *survey_topic(struct survey *survey, const char *name);
/* A value for each topic, which is null for one that does not exist. */
MUST_USE const char **survey_topics_setting(struct survey *survey, const char *const *names,
                                            size_t count, const char *key);
/* With only their types and states. */
MUST_USE const klamm_group_list *survey_groups(struct survey *survey);
MUST_USE const klamm_group *survey_group(struct survey *survey, const char *id);
/* Committed offsets, or a share group's start offsets. */
MUST_USE const klamm_outcome_list *survey_group_offsets(struct survey *survey, const char *id,
                                                        klamm_group_type type);
/* klamm_admin_list_offsets(). Each outcome may still have an error. */
MUST_USE const klamm_outcome_list *survey_log_offsets(struct survey *survey,
                                                      const klamm_offset *queries, size_t count,
                                                      int32_t patience_ms);

/* NULL if the list lacks it. */
const klamm_topic *topic_list_find(const klamm_topic_list *topics, const char *name);
/* The place among the cluster's brokers, or -1. */
int cluster_find_broker(const klamm_cluster *cluster, int32_t id);
/* NULL if it has none, or is not known. */
const char *cluster_rack_of(const klamm_cluster *cluster, int32_t broker_id);
static inline int text_compare_nulls_last(const char *a, const char *b) {
    return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

/* Of two klamm_topic_partition, or of structs that begin with one. */
int partition_id_compare(const void *a, const void *b);
/* Sorts them and drops repeats. Returns how many are left. */
size_t partition_ids_sort(klamm_topic_partition *partitions, size_t count);
