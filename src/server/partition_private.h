/* server/partition_private.h: the inside of a partition, for partition*.c alone. */
#pragma once

#include "os/pool.h"
#include "os/thread.h"
#include "server/partition_upkeep.h"

struct partition {
    struct shared shared;
    struct partition_services *services;
    struct log *log; /* NULL if it could not be opened. Fixed before others see the partition. */
    int folder_index;
    _Atomic int64_t fault_logged_ms;

    pthread_mutex_t mutex; /* Guards the log and the following. */
    bool is_leader, is_deleted;
    bool is_flushing, needs_another_flush, has_flush_alarm;
    int32_t leader_epoch;
    int64_t high_watermark;
    int64_t awaited_flush_offset; /* What lies below it is committed only once it is on disk. */
    struct list subscriptions;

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

/* Locked, all three. */
void partition_advance_high_watermark(struct partition *partition,
                                      struct partition_effects *effects);
void partition_want_flush(struct partition *partition, struct partition_effects *effects);
/* Sets an alarm if flush.ms calls for one. */
void partition_mind_flush_deadline(struct partition *partition, struct partition_effects *effects);

/* Unlocked, both. */
void partition_start_flush(struct partition *partition, const struct partition_effects *effects);
/* Logs a fault of the disk and rewords it for a client; leaves other errors be. Yields false. */
bool partition_report_fault(struct partition *partition, struct err *err);
