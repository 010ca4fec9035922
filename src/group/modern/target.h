/* group/modern/target.h: gives each member of a group its target, for the group's epoch. */
#pragma once

#include "group/assignors/assignor.h"
#include "group/modern/modern.h"

/* One of group.consumer.assignors, by its name; or NULL. */
const struct assignor *consumer_assignor_find(const struct broker_config *config, const char *name);
/* The one that most members ask for, or else the default. */
NEVER_NULL const struct assignor *target_assignor(const struct modern_group *modern);

/* At once for a small group, and as an errand for a large one. Nothing happens while one is out. */
void target_assign(struct modern_group *modern, struct decision *decision);
