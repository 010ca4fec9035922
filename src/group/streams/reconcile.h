/* group/streams/reconcile.h: takes a member of a streams group a step towards its target, as
 * consumer/reconcile.h does. No task is ever active in two members, and no process has one in two.
 * A task that changes its role within a member is never taken from it, so its state stays open. */
#pragma once

#include "group/modern/admission.h"

/* `has_moved` if it may be in another process than before. Fails if the result is too large to
 * record. */
MUST_USE bool streams_reconcile(struct modern_member *member, struct ownership owned,
                                bool has_moved, struct decision *decision, struct err *err);
