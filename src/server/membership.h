/* server/membership.h: how this broker joins the cluster. It registers, fenced; opens the logs that
 * the metadata gives it; and only then asks to be unfenced. Threads: the control loop. */
#pragma once

#include "server/listeners.h"

/* Calls `joined` once every shard serves the partitions that this broker leads. */
void membership_join(struct broker *broker, const struct listeners *listeners,
                     void (*joined)(void *context), void *context);
