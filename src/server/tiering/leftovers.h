/* server/tiering/leftovers.h: finds what the tier has of topics that are deleted or no longer
 * tiered. It removes the former, and has the latter's leaders made wards. A topic of which the
 * metadata has never heard is left alone: it may be another cluster's. Threads: the control loop.
 */
#pragma once

#include "server/tiering/wards.h"

struct leftovers;

struct leftovers *leftovers_new(struct broker *broker, struct tier *tier, struct wards *wards);
/* Has it look soon. It does so now and then anyway. */
void leftovers_stir(struct leftovers *leftovers);
/* This broker may have put objects there since another emptied the deleted topic's folder. */
void leftovers_suspect(struct leftovers *leftovers, struct uuid topic_id);

/* As in server/upkeep.h. */
void leftovers_stop(struct leftovers *leftovers);
void leftovers_join(struct leftovers *leftovers);
void leftovers_free(struct leftovers *leftovers);
