/* group/classic/rebalance.h: a classic group's changes of state, and the deadlines that force them.
 * No step but the change of state itself visits every member. */
#pragma once

#include "group/classic/members.h"

/* To be called when a member has come, gone or rejoined: starts a rebalance, or ends the wait for
 * joins if that was the last. `reason` is for the operator. */
void rebalance_advance(struct group *group, const char *reason, struct decision *decision);
/* Notes a member's SyncGroup. */
void rebalance_count_sync(struct member *member);
/* Records the assignments that the members now hold, and hands them out. */
void rebalance_finish(struct group *group, struct decision *decision);

/* Gives the member a full session from now. */
void session_renew(struct member *member, const struct decision *decision);
/* A new member waits for its first generation for a fixed time, whatever its timeouts. */
void session_start_new(struct member *member, const struct decision *decision);
void session_start_pending(struct pending_member *pending, int32_t timeout_ms,
                           const struct decision *decision);
/* Removes a member, answering what it was parked in. Call rebalance_advance() afterwards. */
void session_end(struct member *member, const char *why, struct decision *decision);
