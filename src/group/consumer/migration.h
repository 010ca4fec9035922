/* group/consumer/migration.h: a group with members changes its protocol. It becomes a consumer
 * group with its first member of that kind, and a classic one again when the last has gone.
 *
 * Each way, the new form is recorded before the old is removed. A coordinator that loads both takes
 * the classic one: an upgrade was then cut short, or a downgrade was complete. */
#pragma once

#include "group/group.h"

/* For a joiner with that instance id, which may be null. Fails with GROUP_ID_NOT_FOUND, as Kafka
 * does, saying why, and then changes nothing. */
MUST_USE bool upgrade(struct group *group, const char *instance_id, struct decision *decision,
                      struct err *err);
/* If it returns true, `modern` has been freed. */
bool downgrade_if_due(struct modern_group *modern, struct decision *decision);
/* Whether classic members may join a consumer group. */
bool migration_is_enabled(const struct groups *groups);
