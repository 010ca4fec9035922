/* group/offsets/retention.h: the ways in which offsets go: with age, on request, with their group
 * and with their topic. */
#pragma once

#include "group/group.h"

/* Starts the periodic check that expires offsets and removes groups that have nothing left. */
void retention_schedule(struct groups *groups, const struct decision *decision);
/* Drops the offsets of topics that the image lacks, or holds under another id. */
void retention_drop_deleted_topics(const struct groups *groups, const struct image *image,
                                   struct decision *decision);
void retention_drop_all_offsets(const struct group *group, struct decision *decision);
