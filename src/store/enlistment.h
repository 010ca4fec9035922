/* store/enlistment.h: what a voter is to do, given a census. These only decide.
 *
 * An etcd is founded when every voter has answered and none has a place in one. The voter with the
 * lowest id lists the first members, by names that each voter made for its present disk. The others
 * take their places when they see their names in that list. One that does not see its name has lost
 * its disk since, and applies to a sponsor for a new place. So no disk ever votes as another did.
 *
 * The journal is then created, in that etcd or the operator's: from the newest journal file if any
 * voter has one, and else empty, but only if no node knows of a cluster.
 *
 * A failure is REQUEST_TIMED_OUT, with what is being waited for, unless waiting cannot help. */
#pragma once

#include "store/census.h"

struct enlistment {
    /* Either a place... */
    const char *token, *members; /* The token is null if this voter is to make one up. */
    bool is_founder;
    /* ...or the index of the voter to apply to. */
    int sponsor;
};

/* For a voter with no place in an etcd. `sponsor` is the one that this census applied to. */
MUST_USE bool enlistment_find_place(const struct census *census,
                                    const struct voter_status_response *own, int sponsor,
                                    struct arena *arena, struct enlistment *out, struct err *err);
/* For a voter that sees no journal in etcd: whether it is the one to create it now. */
MUST_USE bool enlistment_may_create_journal(const struct census *census,
                                            const struct voter_status_response *own,
                                            struct err *err);
/* For a voter with an empty disk that finds a journal in the operator's etcd, where any node could:
 * whether it is the voter that it says, of that cluster. */
MUST_USE bool enlistment_may_adopt_journal(const struct census *census,
                                           const struct voter_status_response *own,
                                           const char *cluster_id, struct err *err);
/* For a voter whose member does not answer: replaces `err` if the census shows why. */
void enlistment_explain_silence(const struct census *census,
                                const struct voter_status_response *own, struct err *err);
/* The URL of that voter's member. */
const char *enlistment_peer_url(const struct census_entry *entry, struct arena *arena);
