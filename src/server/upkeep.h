/* server/upkeep.h: the rounds that go over all partitions in the background. One applies retention,
 * flushes what is due and rests idle logs; the other compacts, dirtiest first.
 * Threads: the control loop. */
#pragma once

#include "server/broker.h"

struct upkeep;

struct upkeep *upkeep_start(struct broker *broker);
/* Has the rounds end soon, and starts no more. */
void upkeep_stop(struct upkeep *upkeep);
/* Waits for them, which leaves their results in the control loop's mailbox. */
void upkeep_join(struct upkeep *upkeep);
/* Once those have been run. Takes NULL. */
void upkeep_free(struct upkeep *upkeep);
