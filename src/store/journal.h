/* store/journal.h: the controller's records, as a snapshot and the entries after it, numbered in
 * sequence. An entry is all there or not at all, and is durable once appending has returned.
 * Threads: one at a time. Every call may block, so a running node makes them from a pool. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"

struct journal;

/* Takes the snapshot's records or one entry's. Returns false, with `err` set, to stop the load. */
typedef bool journal_visitor(void *context, int64_t sequence, struct bytes records,
                             struct err *err);

bool journal_exists(const char *folder);
/* Makes a journal whose snapshot, numbered 0, has those records. */
MUST_USE bool journal_create(const char *folder, struct bytes records, struct err *err);
/* Visits the snapshot and each entry, changing nothing on disk. An entry that a crash left
 * unfinished is passed over, and cut off by the next append; any other damage fails. */
MUST_USE struct journal *journal_open(const char *folder, journal_visitor *visit, void *context,
                                      struct err *err);
/* Takes NULL. */
void journal_close(struct journal *journal);

/* `sequence` is one more than the last. After a failure the outcome is unknown, and the journal is
 * good only for closing. */
MUST_USE bool journal_append(struct journal *journal, int64_t sequence, struct bytes records,
                             struct err *err);

/* Once the entries are longer than `limit_bytes`, or far longer than a snapshot would be. */
bool journal_wants_snapshot(const struct journal *journal, int64_t limit_bytes);
/* Replaces all of it by records that stand for everything up to its last entry. After a failure it
 * has lost nothing, and appending is still safe to try. */
MUST_USE bool journal_snapshot(struct journal *journal, struct bytes records, struct err *err);
