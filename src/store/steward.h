/* store/steward.h: the thread that gets a voter its journal in etcd. It finds the voter a place in
 * etcd and runs its member, creates the journal if that falls to it, and checks whose the journal
 * is. After that it wakes only to admit a voter that has lost its disk, and under TLS to ask for
 * the others' keys. The functions are those of store/quorum.h. */
#pragma once

#include "store/quorum.h"
#include "store/quorum_record.h"

struct steward;

/* The options and the record's texts outlive the steward. */
MUST_USE struct steward *steward_open(const struct quorum_options *options, enum back_end back_end,
                                      const struct quorum_record *record, struct err *err);
MUST_USE bool steward_start(struct steward *steward, struct err *err);
void steward_interrupt(struct steward *steward);
void steward_close(struct steward *steward);

struct journal *steward_journal(struct steward *steward);
void steward_answer_voter(struct steward *steward, const struct voter_status_request *in,
                          struct arena *arena, struct voter_status_response *out);
void steward_note_cluster(struct steward *steward, const char *cluster_id);
