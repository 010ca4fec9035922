/* log/log.h: one partition's batches on disk, as an ordered run of segment files in one folder.
 * After a crash the log is a prefix of what was appended, and holds all that was flushed. The
 * folder holds everything that must survive, the recovery point and log start offset included.
 *
 * Threads: every function is marked as one of these.
 *   Locked: the caller holds the partition's mutex. It waits for the page cache at most.
 *   Worker: the caller holds no lock. It may block, and takes the mutex for moments. Any number may
 *           run at once, also on one log.
 *
 * Errors: KAFKA_STORAGE_ERROR is a failed system call, and CORRUPT_MESSAGE is damage on disk. Their
 * messages name paths, so they are for the operator. Times are wall-clock.
 *
 * See also read.h, flush.h, retention.h, cleaner.h, replicate.h, relocate.h, tiering.h and
 * transactions.h. */
#pragma once

#include "base/arena.h"
#include "base/uuid.h"
#include "log/config.h"
#include "log/descriptor.h"
#include "protocol/batch.h"

#include <pthread.h>

struct log;

struct log_options {
    const char *path; /* The partition's folder, DATA_FOLDER/TOPIC-N. Copied. */
    struct uuid topic_id;
    const struct log_config *config; /* Copied. */
    pthread_mutex_t *mutex;          /* The partition's. It outlives the log. */
    struct descriptor_budget *budget;
    int64_t wall_ms;
};

/* Worker. Creates the folder, with no fsync, or recovers what is in it; it does not take the mutex.
 * Fails with INCONSISTENT_TOPIC_ID, touching nothing, if the folder is another topic's. One that
 * records no id is given this one. After KAFKA_STORAGE_ERROR, errno tells if room was lacking. */
MUST_USE struct log *log_open(const struct log_options *options, struct err *err);
/* Frees the log and writes nothing: see log_checkpoint_all(). No other call may be running on it.
 * Ranges that were read stay valid. Takes NULL. */
void log_close(struct log *log);
/* Worker. The id is zero if the folder records none, as when a crash cut its creation short. */
MUST_USE bool log_read_topic_id(const char *path, struct uuid *topic_id, struct err *err);
/* Worker. Whether the folder is as a clean shutdown leaves it, so that recovery will cut nothing.
 * It writes nothing. */
bool log_is_at_rest(const char *path);
/* Locked. The topic is gone: from now on the log never uses its path, so the folder may be renamed
 * and another made in its place. Appends, reads and jobs fail with UNKNOWN_TOPIC_OR_PARTITION. A
 * job that is running may still add a file to the old folder until it returns. */
void log_retire(struct log *log);
/* Locked. */
void log_set_config(struct log *log, const struct log_config *config);

struct log_appended {
    int64_t base_offset, last_offset;
    int64_t log_append_time; /* NO_TIMESTAMP unless the batch uses LogAppendTime. */
    bool is_duplicate;       /* A retry: nothing was written, and the above are the original's. */
    /* Hold the reply until log_flushed_offset() is above last_offset. */
    bool awaits_flush;
    /* Run log_flush() now. Also set when a segment has rolled, which no reply waits for. */
    bool wants_flush;
};

/* Locked. Stamps a valid batch, in place, with the next offsets and the current leader epoch, and
 * writes it. A failure leaves the log as it was: OUT_OF_ORDER_SEQUENCE_NUMBER,
 * INVALID_PRODUCER_EPOCH, INVALID_TXN_STATE, RECORD_LIST_TOO_LARGE (above segment.bytes) or
 * KAFKA_STORAGE_ERROR. */
MUST_USE bool log_append(struct log *log, struct batch *batch, int64_t wall_ms,
                         struct log_appended *appended, struct err *err);

enum { LOG_MAX_RUN = 16 };
/* Locked. The same for the first of up to that many batches, and in the same write for those after
 * it that only carry on from it. Returns how many it took, each with its `appended`; 0 is a
 * failure.
 */
MUST_USE int log_append_run(struct log *log, struct batch *batches, int count, int64_t wall_ms,
                            struct log_appended *appended, struct err *err);

enum log_due { LOG_FLUSH_DUE = 1, LOG_RETENTION_DUE = 2 };
/* Locked. Call it every few seconds. Releases the descriptors and memory of an idle log, expires
 * producers, and returns the jobs that are due: log_flush() and log_enforce_retention(). */
unsigned log_tick(struct log *log, int64_t wall_ms);

/* Locked, all of the rest. */

/* The partition's, which may be of a record that is only in the tier: see tiering.h. */
int64_t log_start_offset(const struct log *log);
/* The offset that the next record gets. */
int64_t log_end_offset(const struct log *log);
/* The first offset of the oldest transaction that is open or whose marker is not below the high
 * watermark; or the high watermark, if that is lower. */
int64_t log_last_stable_offset(const struct log *log, int64_t high_watermark);
int64_t log_size_bytes(const struct log *log);
/* True once an fsync has failed, or a failed write could not be undone. From then on appends and
 * flushes fail, since the kernel may have dropped what it could not write. */
bool log_has_failed(const struct log *log);

/* Batches appended from now on carry this epoch, which is 0 at first. It costs no I/O. An epoch
 * below the latest is ignored. */
void log_begin_epoch(struct log *log, int32_t leader_epoch);
/* The epoch in which the offset was or will be written, or NO_EPOCH. */
int32_t log_epoch_of_offset(const struct log *log, int64_t offset);

struct epoch_end {
    int32_t leader_epoch;
    int64_t end_offset;
};
/* The largest epoch not above the one asked for, and where it ends (KIP-279); or -1 and -1. */
struct epoch_end log_epoch_end(const struct log *log, int32_t leader_epoch);

struct producer_summary {
    int64_t producer_id;
    int16_t producer_epoch;
    int32_t last_sequence;
    int64_t last_timestamp;
    int32_t coordinator_epoch;        /* Or -1. */
    int64_t transaction_start_offset; /* Or -1. */
};
struct producer_summary *log_list_producers(const struct log *log, struct arena *arena,
                                            int32_t *count);
