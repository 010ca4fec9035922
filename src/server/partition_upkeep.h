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
    struct tier *tier; /* NULL, like the next, without tiered storage. */
    struct tier_reader *tier_reader;
    /* May be null. Told of each fault of a partition's storage, on any thread, with no lock held.
     */
    void (*on_fault)(void *context, struct partition *partition);
    void *fault_context;
    struct loop *alarm_loop; /* The rest belongs to it. */
    struct list alarms;
    bool is_stopping;
};

/* On the alarm loop: no flush.ms alarm will start a flush from now on. */
void partition_services_stop(struct partition_services *services);

struct partition *partition_new(struct partition_services *services, const char *name,
                                int folder_index);
/* Worker, before any other thread has the partition. On failure it logs why and returns the code,
 * with errno as log_open() leaves it, and the partition is offline for good. */
enum kafka_code partition_open(struct partition *partition, const char *path, struct uuid topic_id,
                               const struct log_config *config);
/* Worker, likewise. Its folder was not there, though the partition has had leaders before. Until it
 * has heard from one, it looks in the tier's store before it leads. */
void partition_note_missing(struct partition *partition);
/* Worker. Whenever its metadata or its settings change. The view has its image and config, but not
 * yet all of its topics. */
void partition_set_state(struct partition *partition, const struct view *view,
                         const struct hosted_topic *topic, const struct partition_state *state);
void partition_set_config(struct partition *partition, const struct log_config *config);
/* After its files have moved to another folder. */
void partition_set_folder_index(struct partition *partition, int folder_index);
/* Its folder has failed. It neither leads nor follows from now on. */
void partition_take_offline(struct partition *partition);
/* Worker, both. They wake what is parked on it, and let go of its folder. */
/* Its topic is gone. */
void partition_retire(struct partition *partition);
/* It was reassigned or is set aside, so clients are told to look elsewhere. */
void partition_withdraw(struct partition *partition);

struct partition_condition {
    bool is_offline, is_damaged;
    bool is_unwritable; /* An append has failed since its state last changed. */
    int32_t last_epoch; /* Of its last batch, or NO_EPOCH. */
    int64_t end_offset; /* -1 if it is offline. */
};

struct partition_condition partition_get_condition(struct partition *partition);

/* Worker. Every few seconds: rests an idle log, flushes what is due, and applies retention. */
void partition_tick(struct partition *partition, bool applies_retention, int64_t wall_ms);
struct log_dirtiness partition_dirtiness(struct partition *partition, int64_t wall_ms);
/* Worker. One pass of compaction, below the high watermark. It logs a failure. */
void partition_clean(struct partition *partition, struct cleaner_options options);

/* For the functions of log/ that are marked Worker. NULL if it is offline. */
struct log *partition_log(struct partition *partition);
bool partition_is_offline(struct partition *partition);
