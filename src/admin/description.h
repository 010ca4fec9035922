/* admin/description.h: what lies behind klamm_group and klamm_member. A group owns copies of all
 * its text, whether a broker's reply or a caller supplied it. */
#pragma once

#include "admin/operation.h"

enum {
    HOLDING_COUNT = KLAMM_HOLDING_WARMUP_TASKS + 1,
    TOPIC_USE_COUNT = KLAMM_TOPIC_USE_CHANGELOG + 1
};

struct klamm_member {
    const char *id, *instance_id, *rack_id, *client_id, *host, *pattern;
    int32_t epoch;
    bool is_classic;
    struct text_list topics;
    ARRAY(klamm_topic_partition) holdings[HOLDING_COUNT];
    const char *process_id, *endpoint;
    klamm_tag *tags;
    size_t tag_count;
};

struct klamm_subtopology {
    const char *id;
    struct text_list topics[TOPIC_USE_COUNT];
};

struct klamm_group {
    struct arena arena;
    klamm_group_type type;
    const char *id, *state, *protocol_type, *assignor;
    int32_t coordinator, epoch, assignment_epoch;
    const klamm_error *error;
    ARRAY(klamm_member *) members;
    klamm_subtopology *subtopologies;
    size_t subtopology_count;
};

/* These two trust their options. */
NEVER_NULL klamm_group *description_new(const klamm_group_options *options);
NEVER_NULL klamm_member *description_add_member(klamm_group *group,
                                                const klamm_member_options *options);
void description_add_partitions(klamm_group *group, klamm_member *member, klamm_holding holding,
                                const char *topic, const int32_t *partitions, int32_t count);
/* A sorted copy that the group owns. */
struct text_list description_names(klamm_group *group, const char *const *names, size_t count);
/* Once the member has all its partitions. */
void description_sort_partitions(klamm_member *member);
