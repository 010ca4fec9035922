/* cli/groups.h: what the verbs of `klamm groups` share. */
#pragma once

#include "cli/invocation.h"

#include <jansson.h>

int cli_groups_describe(int argc, char **argv);
int cli_groups_reset_offsets(int argc, char **argv);

/* These fill in `call->err` when they fail. What they return lasts as long as `call->arena`. */

MUST_USE const klamm_group *cli_groups_find(struct invocation *call, const char *id);
/* Committed offsets, or a share group's start offsets. */
MUST_USE const klamm_outcome_list *cli_groups_load_offsets(struct invocation *call, const char *id,
                                                           klamm_group_type type);
/* klamm_admin_list_offsets(). Each outcome may still have an error. */
MUST_USE const klamm_outcome_list *cli_groups_query_logs(struct invocation *call,
                                                         const klamm_offset *queries, size_t count,
                                                         int32_t timeout_ms);
/* Each topic may still have an error. */
MUST_USE const klamm_topic_list *cli_groups_load_topics(struct invocation *call,
                                                        const char *const *names, size_t count);

/* NULL if the list lacks it. */
const klamm_topic *cli_groups_find_topic(const klamm_topic_list *topics, const char *name);
/* Sorts them and drops repeats. Returns how many are left. */
size_t cli_groups_sort_partitions(klamm_topic_partition *partitions, size_t count);
/* Null, or a dash, for a negative number, which is one that is not known. */
json_t *cli_groups_number_json(int64_t number);
const char *cli_groups_number_text(struct invocation *call, int64_t number);
