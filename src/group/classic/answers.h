/* group/classic/answers.h: the answers to JoinGroup and SyncGroup. Each ends its call. */
#pragma once

#include "group/classic/members.h"

/* As Kafka's: the instance or client id, and a random UUID. It is in the call's arena. */
const char *join_new_member_id(struct join_call join, struct rng *rng);

/* Tells a member of the current generation. The leader is also told of every member. */
void join_accept(struct join_call join, const struct member *member, struct decision *decision);
/* The same for a static member that has taken over from `old_member_id` without a rebalance. */
void join_accept_returning(struct join_call join, const struct member *member,
                           const char *old_member_id, struct decision *decision);
void join_refuse(struct join_call join, enum kafka_code code, const char *member_id,
                 struct decision *decision);

void sync_accept(struct sync_call sync, const struct member *member, struct decision *decision);
void sync_refuse(struct sync_call sync, enum kafka_code code, struct decision *decision);
