/* server/partition_upkeep.h: what the broker does to a partition of its own accord: opening it,
 * following the metadata, flushing, retention and compaction. server/partition.h explains threads.
 */
#pragma once

#include "log/cleaner.h"
#include "server/view.h"

/* Shared by all partitions, which it outlives. */
struct partition_services {
    struct descriptor_budget budget;
    struct pool *flush_pool;
    struct loop *alarm_loop; /* The rest belongs to it. */
    struct list alarms;
    bool is_stopping;
};

/* On the alarm loop: no flush.ms alarm will start a flush from now on. */
void partition_services_stop(struct partition_services *services);

struct partition *partition_new(struct partition_services *services, const char *name,
                                int folder_index);
/* Worker, before any other thread has the partition. On failure it logs why, and the partition is
 * offline until the node restarts. */
void partition_open(struct partition *partition, const char *path, struct uuid topic_id,
                    const struct log_config *config);
/* Whenever its metadata or its settings change. The view has its image and config, but not yet all
 * of its topics. */
void partition_set_state(struct partition *partition, const struct view *view,
                         const struct hosted_topic *topic, const struct partition_state *state);
void partition_set_config(struct partition *partition, const struct log_config *config);
/* Its topic is gone: wakes what is parked on it, and lets go of its folder. */
void partition_retire(struct partition *partition);

/* Worker. Every few seconds: rests an idle log, flushes what is due, and applies retention. */
void partition_tick(struct partition *partition, bool applies_retention, int64_t wall_ms);
struct log_dirtiness partition_dirtiness(struct partition *partition, int64_t wall_ms);
/* Worker. One pass of compaction, below the high watermark. It logs a failure. */
void partition_clean(struct partition *partition, struct cleaner_options options);

/* For a clean shutdown, when no other thread is left. NULL if it is offline. */
struct log *partition_log(struct partition *partition);
bool partition_is_offline(struct partition *partition);
