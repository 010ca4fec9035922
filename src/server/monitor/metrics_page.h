/* server/monitor/metrics_page.h: the body of /metrics. The control loop gives it only a few numbers
 * and references; all that takes time is done by the caller.
 * Threads: any that may block. */
#pragma once

#include "base/buffer.h"

struct node;

/* False if the node's loops are not running. */
MUST_USE bool metrics_page_write(struct node *node, struct buffer *out);
