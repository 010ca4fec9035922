/* server/partition_private.h: the inside of a partition, for partition*.c alone. */
#pragma once

#include "log/partition_mutex.h"
#include "os/pool.h"
#include "replica/follower.h"
#include "server/partition_replica.h"
#include "server/partition_tier.h"
#include "server/partition_upkeep.h"

struct partition {
    struct shared shared;
    struct partition_services *services;
    struct log *log; /* NULL if it could not be opened. Fixed before others see the partition. */
    atomic_int folder_index;
    _Atomic int64_t fault_logged_ms;
    struct remote_partition identity; /* Only with tiered storage. Fixed like `log`. */

    /* Held by a worker while it cuts the log, or changes what a cut was decided on. It is taken
     * before `mutex`, and never by a loop. */
    pthread_mutex_t role_mutex;

    pthread_mutex_t mutex; /* Guards the log and the following. */
    enum { PARTITION_HOSTED, PARTITION_WITHDRAWN, PARTITION_DELETED } fate;
    bool is_offline; /* Always, without a log. */
    bool is_flushing, needs_another_flush, has_flush_alarm;
    struct replica replica;
    int32_t unwritable_epoch; /* The partition epoch in which an append last failed, or -1. */
    int64_t announced_watermark;
    int64_t awaited_flush_offset; /* What lies below it counts only once it is on disk. */
    struct list subscriptions;
    struct list marks; /* Of struct change_mark: one for each follower's session. */
    /* An empty leader serves nothing until it knows that the tier has no records of its offsets. */
    bool awaits_tier;
    bool may_be_lost;         /* See partition_note_missing(). */
    bool skips_tiered;        /* follower.fetch.last.tiered.offset.enable */
    struct fetched *referral; /* The last reply that sent a follower to the tier, or NULL. */
    struct waiter *tier_waiter;

    struct job flush_job;
    char name[];
};

/* What was decided under the lock, to be done after it. A zeroed one does nothing. */
struct partition_effects {
    struct wake_list wake_list;
    bool starts_flush;
    int64_t flush_alarm_ms;
};

/* Releases the lock, then carries out the effects. */
void partition_unlock(struct partition *partition, struct partition_effects *effects);

/* Both take the lock, and keep it only if the partition is usable and, for the second, leads. */
MUST_USE bool partition_lock_usable(struct partition *partition, struct err *err);
MUST_USE bool partition_lock_as_leader(struct partition *partition, int32_t leader_epoch,
                                       struct err *err);

/* Locked, all of these. */

/* Neither offline nor retired. */
bool partition_is_usable(const struct partition *partition);
bool partition_awaits_flush(const struct partition *partition);
struct partition_status partition_status_locked(const struct partition *partition);
void partition_subscribe_locked(struct partition *partition, struct subscription *subscription);
struct replica_log partition_describe_log(const struct partition *partition);
/* After anything that may have moved the high watermark. */
void partition_announce_watermark(struct partition *partition, struct partition_effects *effects);
/* Wakes clients and followers alike. */
void partition_announce_change(struct partition *partition, struct partition_effects *effects);
/* As log_append_run(), once leader_check_write() has passed. */
MUST_USE int partition_append_locked(struct partition *partition, bool wants_all_acks,
                                     struct batch *batches, int count, int64_t wall_ms,
                                     struct partition_appended *appended,
                                     struct partition_effects *effects, struct err *err);
/* After an append that failed. */
void partition_note_refused_append(struct partition *partition, const struct err *err);
/* After a flush, even one that failed. */
void partition_flushed(struct partition *partition, struct partition_effects *effects);
void partition_want_flush(struct partition *partition, struct partition_effects *effects);
/* Sets an alarm if flush.ms calls for one. */
void partition_mind_flush_deadline(struct partition *partition, struct partition_effects *effects);
struct follower_step partition_judge_fetched(const struct partition *partition,
                                             const struct fetched *fetched);
/* With `role_mutex` too, which is kept until partition_end_cut(). */
void partition_begin_cut(struct partition *partition, const struct fetched *fetched,
                         struct follower_step step);

/* Unlocked, all of the rest. */
void partition_end_cut(struct partition *partition);
void partition_tell_of_fault(struct partition *partition);
void partition_start_flush(struct partition *partition, const struct partition_effects *effects);
/* Logs a fault of the disk and rewords it for a client; leaves other errors be. Yields false. */
bool partition_report_fault(struct partition *partition, struct err *err);
/* For a consumer, which has subscribed if it wants to be woken. */
MUST_USE bool partition_read_remote(struct partition *partition, const struct log_outline *outline,
                                    struct log_query query, struct partition_reading *reading,
                                    struct err *err);
/* Tells a follower to go on from the tier, at that offset or soon after. Yields false. */
bool partition_refer_to_tier(struct partition *partition, const struct log_outline *outline,
                             int64_t least_offset, struct partition_reading *reading,
                             struct err *err);
