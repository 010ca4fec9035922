/* client/participant.h: one member of a classic group, of any protocol type. A thread of its own,
 * with its own connection, sends the heartbeats. Threads: that of the route's client. */
#pragma once

#include "client/group_route.h"
#include "schema/join_group.h"
#include "schema/sync_group.h"

struct participant;

struct group_protocol {
    const char *type, *name;
    struct bytes metadata;
    /* On the group's leader: fills in an assignment for each member, from the arena. */
    bool (*assign)(void *context, const struct join_group_response_member *members, int32_t count,
                   struct sync_group_request_assignment *assignments, struct arena *arena,
                   struct err *err);
    void *context;
    /* A join fails with UNKNOWN_MEMBER_ID if the group has put this member out, so that it can let
     * go of what it holds. The next is as a new member. */
    bool tells_of_eviction;
};

struct member_identity {
    const char *member_id; /* Lasts until the next join. */
    int32_t generation;
    bool is_leader;
};

/* All are borrowed. `session_end_ms`, unless it is NULL, is kept at the earliest time at which the
 * group could put this member out for its silence, or at 0 once it has. */
struct participant *participant_open(const struct client_config *config, struct group_route *route,
                                     _Atomic int64_t *session_end_ms);
/* Leaves the group, unless the member is static. Takes NULL. */
void participant_close(struct participant *participant);

/* Whether it is time to join, or join again; the client is woken when that becomes so. Heartbeats
 * stop if this goes unasked for max.poll.interval.ms. */
bool participant_must_join(struct participant *participant);
void participant_request_join(struct participant *participant);
/* Stops the heartbeats for good, so that the session runs out. From any thread. */
void participant_fall_silent(struct participant *participant);
/* Waits for the next generation, and gives this member's assignment in it. */
MUST_USE bool participant_join(struct participant *participant,
                               const struct group_protocol *protocol, struct arena *arena,
                               struct bytes *assignment, struct err *err);
struct member_identity participant_identity(const struct participant *participant);
