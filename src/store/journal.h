/* store/journal.h: the controller's records, as a snapshot and the entries after it, numbered in
 * sequence. An entry is all there or not at all, and is durable once appending has returned. It is
 * kept in a file (journal_file.h) or in etcd; store/quorum.h chooses.
 *
 * Only the controller that claimed the current epoch can write. Failures are:
 *   NOT_CONTROLLER     another has claimed the journal, or has written to it
 *   REQUEST_TIMED_OUT  it cannot be reached for now, and a write may or may not have taken effect;
 *                      the same call may be made again
 *   any other          the node cannot go on
 *
 * Threads: one at a time. Every call may block, for about a second plus the time that its bytes
 * take, so a running node makes them from a pool. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"

struct journal;

/* Of one that is read from outside. It leaves room for counting on. */
static inline bool journal_takes_sequence(int64_t sequence) {
    return sequence >= 0 && sequence <= INT64_MAX / 2;
}

struct journal_head {
    int64_t sequence;
    int32_t epoch;
    int32_t controller_id; /* Who claimed that epoch, or -1. */
};

/* Takes the records of a snapshot, which stand for all up to `sequence`, or those of one entry.
 * Returns false, with `err` set, to stop the load. */
typedef bool journal_visitor(void *context, int64_t sequence, bool is_snapshot,
                             struct bytes records, struct err *err);

/* Never stale. */
MUST_USE bool journal_read_head(struct journal *journal, struct journal_head *head,
                                struct err *err);
/* Moves the epoch from `epoch` to the next, if it has not moved on. */
MUST_USE bool journal_claim(struct journal *journal, int32_t epoch, int32_t controller_id,
                            struct err *err);
/* Visits each entry after `sequence`, up to the head. If some are no longer kept, or `sequence` is
 * -1, it starts with the snapshot. */
MUST_USE bool journal_load(struct journal *journal, int64_t sequence, journal_visitor *visit,
                           void *context, struct err *err);

/* These three are for the holder of the claim, once it has loaded. */

/* `sequence` is one more than the last. */
MUST_USE bool journal_append(struct journal *journal, int64_t sequence, struct bytes records,
                             struct err *err);
/* Once the entries are longer than `limit_bytes`, or far longer than a snapshot would be. */
bool journal_wants_snapshot(const struct journal *journal, int64_t limit_bytes);
/* Replaces all of it by records that stand for everything up to its last entry. After a failure it
 * has lost nothing, and appending is still safe to try. */
MUST_USE bool journal_snapshot(struct journal *journal, struct bytes records, struct err *err);
