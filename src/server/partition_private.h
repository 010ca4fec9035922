/* server/partition_private.h: the inside of a partition, for partition*.c alone. */
#pragma once

#include "os/pool.h"
#include "os/thread.h"
#include "server/partition_upkeep.h"

struct partition {
    struct shared shared;
    struct partition_services *services;
    struct log *log; /* NULL if it could not be opened. Fixed before others see the partition. */
    atomic_int folder_index;
    _Atomic int64_t fault_logged_ms;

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

/* Locked, all of these. */

/* Neither offline nor retired. */
bool partition_is_usable(const struct partition *partition);
bool partition_awaits_flush(const struct partition *partition);
struct replica_log partition_describe_log(const struct partition *partition);
/* After anything that may have moved the high watermark. */
void partition_announce_watermark(struct partition *partition, struct partition_effects *effects);
/* Wakes clients and followers alike. */
void partition_announce_change(struct partition *partition, struct partition_effects *effects);
/* After an append that failed. */
void partition_note_refused_append(struct partition *partition, const struct err *err);
/* After a flush, even one that failed. */
void partition_flushed(struct partition *partition, struct partition_effects *effects);
void partition_want_flush(struct partition *partition, struct partition_effects *effects);
/* Sets an alarm if flush.ms calls for one. */
void partition_mind_flush_deadline(struct partition *partition, struct partition_effects *effects);

/* Unlocked, all three. */
void partition_tell_of_fault(struct partition *partition);
void partition_start_flush(struct partition *partition, const struct partition_effects *effects);
/* Logs a fault of the disk and rewords it for a client; leaves other errors be. Yields false. */
bool partition_report_fault(struct partition *partition, struct err *err);
