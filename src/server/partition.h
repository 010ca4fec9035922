/* server/partition.h: one replica on this broker: its log, its state machine and the requests that
 * are parked on it, behind one mutex. Hold one with shared_ref().
 *
 * Threads: any. Those marked Worker may block and are not for a loop.
 *
 * Errors are fit for a client: NOT_LEADER_OR_FOLLOWER, UNKNOWN_TOPIC_OR_PARTITION once the topic is
 * deleted, KAFKA_STORAGE_ERROR, and what each function adds. Faults of the disk are logged here. */
#pragma once

#include "log/read.h"
#include "replica/leader.h"
#include "server/waiter.h"

struct partition;

struct partition_status {
    int32_t leader_epoch;
    int64_t log_start_offset, last_stable_offset, high_watermark, log_end_offset;
    /* What lies below the first is only in the tier. The second is -1 unless the topic is tiered.
     */
    int64_t local_start_offset, tiered_end_offset;
    /* A new leader's high watermark may be below what clients have been told by the last. */
    bool may_lag;
};

/* Fails unless this broker leads the partition. `leader_epoch`, here and below, is what the caller
 * takes the epoch to be, or NO_EPOCH; a wrong one is FENCED_ or UNKNOWN_LEADER_EPOCH. */
MUST_USE bool partition_get_status(struct partition *partition, int32_t leader_epoch,
                                   struct partition_status *status, struct err *err);

/* The leader as this replica knows it, which may be newer than a view. */
int32_t partition_leader(struct partition *partition, int32_t *leader_epoch);

struct partition_appended {
    int64_t base_offset;
    int64_t log_append_time_ms, log_start_offset;
    struct replica_write write;
    bool is_acknowledged; /* If not, server/commit_wait.h tells what becomes of it. */
    bool is_committed;
};

/* Appends a valid batch, whose bytes it stamps. Fails as leader_check_write() and log_append() do.
 */
MUST_USE bool partition_append(struct partition *partition, int32_t leader_epoch,
                               bool wants_all_acks, struct batch *batch, int64_t wall_ms,
                               struct partition_appended *appended, struct err *err);
/* The same for as many as log_append_run() takes. */
MUST_USE int partition_append_run(struct partition *partition, bool wants_all_acks,
                                  struct batch *batches, int count, int64_t wall_ms,
                                  struct partition_appended *appended, struct err *err);
/* As leader_judge_write(). */
enum write_fate partition_judge_write(struct partition *partition,
                                      const struct replica_write *write, struct err *err);

/* The subscription's waiter is woken when either watermark, the leadership or the in-sync set
 * changes, or an awaited flush ends. Subscribing twice, or leaving twice, is harmless. */
void partition_subscribe(struct partition *partition, struct subscription *subscription);
void partition_unsubscribe(struct partition *partition, struct subscription *subscription);

struct partition_query {
    struct log_query log; /* Its upper offset and `lists_aborts` are filled in here. */
    /* Unless at least `enough_bytes` are found, this joins the partition in the same step. */
    struct subscription *subscription;
    int64_t enough_bytes;

    /* A consumer's. */
    int32_t leader_epoch;
    int32_t last_fetched_epoch; /* Or NO_EPOCH. */
    bool is_read_committed, may_read_follower;
    const struct consumer_place *place; /* If it is set, a leader may name a nearer replica. */

    /* A follower's, whose progress it notes. */
    const struct replica_fetch *fetch;
    bool withholds_if_behind;
};

struct partition_reading {
    struct partition_status status; /* There with OFFSET_OUT_OF_RANGE too. */
    struct log_range range;
    bool has_more;
    bool is_remote; /* It was read from the tier. */
    bool
        is_loading; /* It is empty for now; the partition's subscribers are woken when it is not. */
    struct epoch_bound diverging;    /* As in struct replica_reply. */
    int32_t read_replica;            /* Where the consumer should go instead, or NO_BROKER. */
    enum follower_standing standing; /* Of the follower. */
};

/* As log_read(), from the tier too, for which it never blocks. A follower is sent there with
 * OFFSET_MOVED_TO_TIERED_STORAGE. `may_block` makes it a Worker, whose result is never
 * LOG_READ_COLD. */
MUST_USE enum log_read_result partition_read(struct partition *partition,
                                             const struct partition_query *query, bool may_block,
                                             struct partition_reading *reading, struct err *err);

/* Worker. Visits every batch, committed or not, from the start of the log to `end_offset`. */
MUST_USE bool partition_scan(struct partition *partition, int64_t end_offset, log_visitor *visit,
                             void *context, struct err *err);

enum { PARTITION_MAX_TIMESTAMP = -3 };

struct partition_search {
    int64_t timestamp, upper_offset;
    /* With 0, a search that needs the tier's store fails with OFFSET_MOVED_TO_TIERED_STORAGE. */
    int64_t store_deadline_ms;
};

/* Worker. The first record at or after a time, or for PARTITION_MAX_TIMESTAMP the latest in time.
 */
MUST_USE bool partition_find_timestamp(struct partition *partition,
                                       const struct partition_search *search,
                                       struct log_match *match, struct err *err);
int32_t partition_epoch_of_offset(struct partition *partition, int64_t offset);
MUST_USE bool partition_epoch_end(struct partition *partition, int32_t leader_epoch,
                                  int32_t wanted_epoch, struct epoch_end *end, struct err *err);

/* Worker. Durably hides the records below `offset`, or below the high watermark for -1, and gives
 * the new start. Fails with OFFSET_OUT_OF_RANGE. */
MUST_USE bool partition_delete_records(struct partition *partition, int64_t offset,
                                       int64_t *start_offset, struct err *err);

/* The start offset that every replica which could be elected has reached. */
MUST_USE bool partition_get_low_watermark(struct partition *partition, int64_t *low_watermark,
                                          struct err *err);

/* On a follower too. */
MUST_USE bool partition_list_producers(struct partition *partition, struct arena *arena,
                                       struct producer_summary **producers, int32_t *count,
                                       struct err *err);

/* "TOPIC-N". */
const char *partition_name(const struct partition *partition);
/* Its place in the list of data folders. */
int partition_folder_index(const struct partition *partition);
/* 0 for one that is offline. */
int64_t partition_size_bytes(struct partition *partition);
