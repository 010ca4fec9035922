/* server/monitor/lag.h: how far behind the groups are that this broker coordinates. Their offsets
 * are here, but the ends of their partitions are wherever those are led, so each scrape asks.
 * Threads: any that may block. The loops are given a little of the work at a time. */
#pragma once

#include "os/loop_door.h"
#include "server/shard.h"
#include "server/view.h"

void lag_write_metrics(const struct broker *broker, struct loop_door *door, const struct view *view,
                       struct buffer *out);
