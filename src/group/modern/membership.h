/* group/modern/membership.h: how members of modern groups come, stay and go. Each of
 * these settles its records, so the group shows them when it returns. */
#pragma once

#include "group/group.h"

/* With no members. A classic group of that id must be empty, and is replaced. */
NEVER_NULL struct modern_group *modern_create(struct groups *groups, enum group_kind kind,
                                              const char *group_id, struct decision *decision);
/* NULL, with GROUP_ID_NOT_FOUND, unless the group is of that kind. */
struct modern_group *modern_find(const struct groups *groups, enum group_kind kind,
                                 const char *group_id, struct err *err);
/* Gives the members of a freshly loaded group their deadlines. */
void modern_activate(struct modern_group *modern, const struct decision *decision);

/* NULL, with UNKNOWN_MEMBER_ID, if there is none. */
struct modern_member *modern_identify(const struct modern_group *modern, const char *member_id,
                                      struct err *err);
/* Fails with GROUP_MAX_SIZE_REACHED. */
MUST_USE bool modern_check_room(const struct modern_group *modern, struct err *err);
/* Fails with INVALID_REQUEST for text that is blank, but not for NULL. */
MUST_USE bool check_not_blank(const char *text, const char *field, struct err *err);

/* Adds the member, or changes it if the profile differs. NULL if that is too large to record. */
struct modern_member *modern_enrol(struct modern_group *modern, const char *member_id,
                                   const member_profile *profile, struct decision *decision,
                                   struct err *err);
/* Records it if it differs. Fails if it is too large. */
MUST_USE bool modern_record_progress(struct modern_member *member, const struct progress *progress,
                                     struct decision *decision, struct err *err);
/* Whether the topic exists and the member reads it. In doubt about a pattern, it does. */
bool member_reads(const struct modern_member *member, struct uuid topic_id);

void modern_renew_session(struct modern_member *member, const struct decision *decision);
/* Removes the member unless its next step comes within its rebalance timeout. */
void modern_await_step(struct modern_member *member, const struct decision *decision);
void modern_end_step(struct modern_member *member);
/* What to tell a share or streams member. It is short when an errand is about to have news. */
int32_t modern_heartbeat_interval_ms(const struct modern_group *modern);

/* Call modern_regroup() afterwards. */
void modern_dismiss(struct modern_member *member, const char *why, struct decision *decision);
/* After members have gone. The group may then be a classic one, and `modern` freed. */
void modern_regroup(struct modern_group *modern, struct decision *decision);
