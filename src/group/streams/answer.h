/* group/streams/answer.h: the parts of the answer to a heartbeat. Its arena holds the layout. */
#pragma once

#include "group/group.h"

void answer_tasks(const struct modern_member *member, const struct streams_heartbeat *beat);
void answer_statuses(const struct modern_member *member, struct streams_heartbeat *beat,
                     const struct decision *decision);
/* Which member has which partitions, for interactive queries, unless the member knows. */
void answer_endpoints(const struct modern_group *modern, const struct streams_heartbeat *beat);
