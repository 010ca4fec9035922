/* controller/leader_racks.h: a topic's leader.preferred.racks. While any replica in those racks is
 * in sync, one of them leads. */
#pragma once

#include "metadata/image.h"

#define LEADER_RACKS_KEY "leader.preferred.racks"

/* The first of the brokers that is in those racks and in sync, or NO_BROKER. */
int32_t leader_racks_choose(const struct image *image, const struct properties *settings,
                            const int32_t *brokers, int32_t count, const int32_t *isr,
                            int32_t isr_count);

/* That one of the partition's replicas, or else its first. */
int32_t partition_preferred_leader(const struct image *image, const struct topic_state *topic,
                                   const struct partition_state *partition);
