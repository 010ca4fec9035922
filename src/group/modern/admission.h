/* group/modern/admission.h: who a heartbeat of a consumer or streams group is from, and how static
 * members hand their places on. */
#pragma once

#include "group/modern/modern.h"

struct claim {
    const char *member_id, *instance_id; /* The second may be null. */
    int32_t epoch;
};

/* What a member says it has. One that has said nothing may have anything that it was given. */
struct ownership {
    bool is_stated;
    const struct partition_set *partitions;
};

static inline bool may_still_own(struct ownership owned, const struct partition_set *partitions) {
    return partitions && (!owned.is_stated || sets_meet(partitions, owned.partitions));
}

/* Fails with INVALID_REQUEST. */
MUST_USE bool check_epoch_range(int32_t epoch, const char *instance_id, struct err *err);
/* For one that joins or stays. Sets `member` to NULL if it is new. */
MUST_USE bool modern_admit(struct modern_group *modern, struct claim claim, struct ownership owned,
                           struct modern_member **member, struct decision *decision,
                           struct err *err);
/* A static member that means to come back keeps what it was assigned. As after modern_regroup(),
 * `modern` may have been freed. */
MUST_USE bool modern_leave(struct modern_group *modern, struct claim claim,
                           struct decision *decision, struct err *err);
/* Gives a static member's place, target and partitions to its next run, whose id must be free. */
NEVER_NULL struct modern_member *modern_succeed(struct modern_member *former, const char *member_id,
                                                struct decision *decision);
