/* group/classic/record.h: a classic group's record. classic_restore() is the way back. */
#pragma once

#include "group/group.h"

/* Emits the record of a stable group, unless it is too large for a batch. */
MUST_USE bool classic_record(const struct group *group, struct decision *decision);
void classic_record_empty(const struct group *group, struct decision *decision);
