/* connect/herder/leader.h: the part that one worker plays in a rebalance of them all. A zeroed
 * leader has not led before. Threads: the seat's. */
#pragma once

#include "connect/herder/messages.h"
#include "connect/herder/round.h"
#include "connect/services.h"
#include "schema/join_group.h"
#include "schema/sync_group.h"

/* Who runs what, as the leader last decided. */
struct roster {
    struct shared shared;
    struct subscription *workers; /* With what each held before. */
    struct unit_list *given;
    int32_t count;
    struct arena arena;
};

/* Where a worker is reached. */
struct worker_address {
    const char *id;
    bool is_https;
};

/* Its id is NULL if none has it. */
struct worker_address roster_find_owner(const struct roster *roster, struct unit unit);

struct leader {
    struct round_memory memory;
    const struct roster *roster;
};

/* Fills in an assignment for each member, from the arena. */
MUST_USE bool leader_assign(struct leader *leader, const struct services *services,
                            const struct join_group_response_member *members, int32_t count,
                            struct sync_group_request_assignment *assignments, struct arena *arena,
                            struct err *err);
/* Once the members have those: corrects the statuses that dead workers have left behind. */
void leader_tidy_statuses(const struct leader *leader, const struct services *services,
                          int32_t generation);
/* Leaves a zeroed one. */
void leader_resign(struct leader *leader);
