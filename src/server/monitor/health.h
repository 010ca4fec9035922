/* server/monitor/health.h: how a node and its partitions are doing.
 * Threads: any that may block, unless a function says otherwise. */
#pragma once

#include "server/view.h"

struct node;

/* Adds a line that says what the node waits for, or that it is ready. Once its replicas have caught
 * up they are not looked at again: one that falls behind later is no reason to send clients away.
 */
bool health_is_ready(struct node *node, struct buffer *reason);

/* The view that the brokers' loops serve, or on a node that has none, the controller's. The caller
 * gets a reference. Threads: the control loop. */
const struct view *health_hold_view(const struct node *node);
void health_write_metrics(const struct view *view, struct buffer *out);
