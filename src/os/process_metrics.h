/* os/process_metrics.h: what the process uses, by the names that Prometheus's own clients give it.
 */
#pragma once

#include "base/buffer.h"

void process_write_metrics(struct buffer *out);
