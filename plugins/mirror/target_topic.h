/* mirror/target_topic.h: makes a topic on the target, and keeps its settings like the original's.
 *
 * A setting that the target refuses is left out with a warning, and does not hold up the rest. */
#pragma once

#include "flow.h"

struct mirror_setting_rules {
    struct mirror_filter keys;
    bool copies_defaults;
};

struct mirror_topic {
    const char *name, *target_name;
    int32_t partition_count;
};

klamm_error *mirror_topic_create(struct mirror_flow *flow, const struct mirror_setting_rules *rules,
                                 const struct mirror_topic *topic);
klamm_error *mirror_topic_sync_settings(struct mirror_flow *flow,
                                        const struct mirror_setting_rules *rules,
                                        const struct mirror_topic *topic);
