/* group/modern/epoch.h: moves a group's epoch, and its assignment after it. */
#pragma once

#include "group/modern/modern.h"

/* Raises the epoch if the group's fingerprint is no longer the recorded one. */
void modern_notice_changes(struct modern_group *modern, struct decision *decision);
/* The same, and then matches patterns and assigns, as far as those are due. It may leave an errand,
 * so it is for decisions that a request makes. */
void modern_advance(struct modern_group *modern, struct decision *decision);
