/* group/classic/subscriptions.h: the topics that a group of consumers reads, which is the one thing
 * that the coordinator takes from its members' metadata. Their offsets neither expire nor can be
 * deleted. */
#pragma once

#include "group/classic/classic.h"

/* Reads the members' metadata for the generation's protocol. */
void subscriptions_update(struct classic_group *classic);
void subscriptions_free(struct classic_group *classic);
