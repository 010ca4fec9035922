/* group/consumer/reconcile.h: takes a member of a consumer group a step towards its target. It
 * first gives up what it must, in its old epoch. Then it moves to the assignment epoch, and gets
 * each new partition once nobody else holds it. */
#pragma once

#include "group/modern/modern.h"

/* What a member says it has. One that has said nothing may have anything that it was given. */
struct ownership {
    bool is_stated;
    const struct partition_set *partitions;
};

/* Fails if the result is too large to record. */
MUST_USE bool reconcile(struct modern_member *member, struct ownership owned, bool has_resubscribed,
                        struct decision *decision, struct err *err);
/* Whether the next step would give it a partition. */
bool reconcile_has_gain(const struct modern_member *member);

/* Gives a static member's place, target and partitions to its next run, whose id must be free. */
NEVER_NULL struct modern_member *reconcile_succession(struct modern_member *former,
                                                      const char *member_id,
                                                      struct decision *decision);
/* For a static member that means to come back. It keeps what it was assigned. */
void reconcile_absence(struct modern_member *member, struct decision *decision);
