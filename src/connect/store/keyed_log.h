/* connect/store/keyed_log.h: a run of records in which the last of each key counts. It is a
 * compacted topic for a distributed worker, and a file or mere memory for a standalone one, so the
 * stores above it are the same in both modes. Threads: any. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"
#include "client/producer.h"
#include "connect/store/patience.h"

struct keyed_record {
    struct bytes key, value; /* A null value removes the key. */
};

/* Gets each record, one at a time, on any thread. Positions grow, from 1 up. A record with neither
 * key nor value may only say how far the log goes, since compaction can remove its last records. */
typedef void keyed_log_apply(void *context, struct keyed_record record, int64_t position);

struct keyed_log {
    /* Once, before the rest. */
    bool (*start)(struct keyed_log *log, keyed_log_apply *apply, void *context, struct err *err);
    /* It need not wait for them to be stored. */
    bool (*append)(struct keyed_log *log, const struct keyed_record *records, size_t count,
                   struct err *err);
    /* The same, but waits for those and all before. After a failure they may yet be stored. */
    bool (*write)(struct keyed_log *log, const struct keyed_record *records, size_t count,
                  struct patience patience, struct err *err);
    /* Adds them to the producer's open transaction, and commits that. If an earlier call has left
     * it committing, this only waits. Null unless the log is a topic. */
    bool (*commit)(struct keyed_log *log, struct producer *transaction,
                   const struct keyed_record *records, size_t count, struct patience patience,
                   struct err *err);
    /* Waits until all that anyone has stored so far has been applied, and so also for the
     * transactions that are open to end. */
    bool (*catch_up)(struct keyed_log *log, struct patience patience, struct err *err);
    void (*close)(struct keyed_log *log);
};

/* By `commit` if there is a transaction, and otherwise by `write`. */
MUST_USE static inline bool keyed_log_store(struct keyed_log *log, struct producer *transaction,
                                            const struct keyed_record *records, size_t count,
                                            struct patience patience, struct err *err) {
    return transaction ? log->commit(log, transaction, records, count, patience, err)
                       : log->write(log, records, count, patience, err);
}

/* What becomes of the records that are not yet sent when a `write` gives up. */
enum late_writes { KEEP_LATE_WRITES, DROP_LATE_WRITES };

/* The topic exists. The config is copied, but what it points to is borrowed. */
struct keyed_log *topic_log_new(const char *topic, const struct client_config *config,
                                enum late_writes late_writes);
/* Kept in a file of java_map.h's format or, with no path, not at all. */
struct keyed_log *local_log_new(const char *path);
