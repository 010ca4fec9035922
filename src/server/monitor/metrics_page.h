/* server/monitor/metrics_page.h: the body of /metrics. Threads: the control loop. */
#pragma once

#include "base/buffer.h"
#include "server/listeners.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metrics_page_write(const struct broker *broker, const struct listeners *listeners,
                        struct buffer *out);
