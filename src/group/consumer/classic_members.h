/* group/consumer/classic_members.h: members of a consumer group that speak the classic protocol.
 * Their generation is their epoch. None leads, and none waits for another: a heartbeat tells one to
 * rejoin when it has a step to take, the join takes the step, and the sync fetches the result. */
#pragma once

#include "group/group.h"

void consumer_classic_join(struct modern_group *modern, struct join_call join,
                           struct decision *decision);
void consumer_classic_sync(struct modern_group *modern, struct sync_call sync,
                           struct decision *decision);
enum kafka_code consumer_classic_heartbeat(struct modern_group *modern,
                                           const struct heartbeat_request *in,
                                           struct decision *decision);
/* An admin tool may remove members of either protocol this way. */
void consumer_classic_leave(struct modern_group *modern,
                            const struct leave_group_request_member *members, int32_t count,
                            struct leave_group_response_member *results, struct decision *decision);
