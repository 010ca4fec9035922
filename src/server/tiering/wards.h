/* server/tiering/wards.h: gives each tiered partition of this broker's its turns in the pools: a
 * plan, then the chore that it chose, then another plan; and with nothing to do, a pause. Threads:
 * the control loop. */
#pragma once

#include "server/broker.h"
#include "server/replication/partition_id.h"
#include "tier/tier.h"

struct wards;

/* `has_outlived` is told of a deleted topic for which a copy was under way, once that has ended. */
struct wards *wards_new(struct broker *broker, struct tier *tier,
                        void (*has_outlived)(void *context, struct uuid topic_id), void *context);
/* Has a plan made soon. It stays a ward for as long as the published view hosts it, and it is
 * tiered or has something left in the tier. */
void wards_stir(struct wards *wards, struct partition_id id);
void wards_stir_all(struct wards *wards);
bool wards_include(const struct wards *wards, struct partition_id id);
int64_t wards_backlog_bytes(const struct wards *wards);

/* As in server/upkeep.h. */
void wards_stop(struct wards *wards);
void wards_join(struct wards *wards);
void wards_free(struct wards *wards);
