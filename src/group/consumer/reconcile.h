/* group/consumer/reconcile.h: takes a member of a consumer group a step towards its target. It
 * first gives up what it must, in its old epoch. Then it moves to the assignment epoch, and gets
 * each new partition once nobody else holds it. */
#pragma once

#include "group/modern/admission.h"

/* Fails if the result is too large to record. */
MUST_USE bool reconcile(struct modern_member *member, struct ownership owned, bool has_resubscribed,
                        struct decision *decision, struct err *err);
/* Whether the next step would give it a partition. */
bool reconcile_has_gain(const struct modern_member *member);
