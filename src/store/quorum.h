/* store/quorum.h: a voter's way to the metadata journal: a file if it is the only voter, else etcd.
 * Unless metadata.etcd.endpoints names one, each voter runs a member of its own, which a thread
 * here starts, watches and restarts, and which dies with the process.
 *
 * A cluster is founded only when every voter has answered, and neither they nor the brokers that
 * call them know of one.
 * Threads: one, but where a function says otherwise. */
#pragma once

#include "base/arena.h"
#include "config/broker_config.h"
#include "store/journal.h"

struct quorum;
struct voter_status_request;
struct voter_status_response;

struct quorum_options {
    const struct broker_config *config; /* Outlives the quorum. */
    const char *folder;                 /* METADATA_LOG_DIR/__klamm_metadata. Copied. */
    const char *known_cluster_id;       /* What this node's data folders say, or NULL. Copied. */
    /* What to found a cluster with, if it comes to that. Both are copied. */
    const char *new_cluster_id;
    struct bytes founding_records;
    int64_t founding_time_ms; /* Set by quorum_open(): the earliest at which it founds one. */
};

/* Fails with REQUEST_TIMED_OUT until that time. */
MUST_USE bool quorum_check_may_found(const struct quorum_options *options, struct err *err);

/* Does every check that can refuse, such as for the etcd program, and writes nothing. */
MUST_USE struct quorum *quorum_open(const struct quorum_options *options, struct err *err);
/* Those of the checks that do not depend on the disk. */
MUST_USE bool quorum_check(const struct broker_config *config, struct err *err);
/* Whether the journal is a file that exists, and so can be loaded before the quorum is started. */
bool quorum_has_file(const struct quorum *quorum);
/* Once the folder above `folder` exists and is locked. It returns at once, and the journal fails
 * with REQUEST_TIMED_OUT until there is a quorum. */
MUST_USE bool quorum_start(struct quorum *quorum, struct err *err);
/* From any thread: calls to the journal that are waiting for etcd fail now, as do later ones. */
void quorum_interrupt(struct quorum *quorum);
/* Stops its etcd member and waits for it. No call to the journal may be running. Takes NULL. */
void quorum_close(struct quorum *quorum);

/* It lasts as long as the quorum. */
struct journal *quorum_journal(struct quorum *quorum);
/* Before each attempt to take over, and like a call to the journal. It founds the cluster of an
 * only voter that has no file, unless a broker has told of another. */
MUST_USE bool quorum_prepare_journal(struct quorum *quorum, struct err *err);

/* From one other thread, both, without blocking. */

/* Answers another voter. */
void quorum_answer_voter(struct quorum *quorum, const struct voter_status_request *in,
                         struct arena *arena, struct voter_status_response *out);
/* Some node, perhaps a broker, belongs to that cluster, so no other is to be founded. */
void quorum_note_cluster(struct quorum *quorum, const char *cluster_id);
