/* base/metrics.h: counters that cost a loop almost nothing, and Prometheus's text format. */
#pragma once

#include "base/buffer.h"

#include <stdatomic.h>

/* One thread changes it, without a locked instruction; any may read it. */
struct counter {
    _Atomic int64_t value;
};

static inline int64_t counter_read(const struct counter *counter) {
    return atomic_load_explicit(&counter->value, memory_order_relaxed);
}

static inline void counter_add(struct counter *counter, int64_t amount) {
    atomic_store_explicit(&counter->value, counter_read(counter) + amount, memory_order_relaxed);
}

enum { HISTOGRAM_BUCKETS = 20 };

/* Of durations, in buckets from 10 microseconds to 30 seconds. A zeroed one is empty. */
struct histogram {
    struct counter buckets[HISTOGRAM_BUCKETS], sum_us;
};

/* That duration, so many times. As with a counter, only one thread may. */
void histogram_add(struct histogram *histogram, int64_t duration_us, int64_t count);
/* For a histogram that any thread adds to. */
void histogram_add_shared(struct histogram *histogram, int64_t duration_us);
void histogram_merge(struct histogram *total, const struct histogram *part);

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Starts a family of samples. `type` is "counter", "gauge" or "histogram". */
void metrics_describe(struct buffer *out, const char *name, const char *type, const char *help);
/* `label` may be NULL; its value may be any text. */
void metrics_sample(struct buffer *out, const char *name, const char *label,
                    const char *label_value, int64_t value);
/* Both of those, for a family of one. */
void metrics_write_one(struct buffer *out, const char *name, const char *type, const char *help,
                       int64_t value);

struct metrics_label {
    const char *name, *value;
};
void metrics_sample_with(struct buffer *out, const char *name, const struct metrics_label *labels,
                         size_t label_count, int64_t value);
/* The duration is not negative. */
void metrics_sample_seconds(struct buffer *out, const char *name,
                            const struct metrics_label *labels, size_t label_count,
                            int64_t duration_us);
void metrics_sample_histogram(struct buffer *out, const char *name,
                              const struct metrics_label *labels, size_t label_count,
                              const struct histogram *histogram);
