#include "base/metrics.h"

#include "base/utf8.h"

#include <inttypes.h>

static const struct {
    int64_t us;
    const char *seconds;
} BOUNDS[HISTOGRAM_BUCKETS] = {
    {10, "1e-05"},    {50, "5e-05"},    {100, "0.0001"},  {250, "0.00025"}, {500, "0.0005"},
    {1000, "0.001"},  {2500, "0.0025"}, {5000, "0.005"},  {10000, "0.01"},  {25000, "0.025"},
    {50000, "0.05"},  {100000, "0.1"},  {250000, "0.25"}, {500000, "0.5"},  {1000000, "1"},
    {2500000, "2.5"}, {5000000, "5"},   {10000000, "10"}, {30000000, "30"}, {INT64_MAX, "+Inf"},
};

static struct counter *bucket_for(struct histogram *histogram, int64_t duration_us) {
    size_t index = 0;
    while (duration_us > BOUNDS[index].us)
        index++;
    return &histogram->buckets[index];
}

void histogram_add(struct histogram *histogram, int64_t duration_us, int64_t count) {
    counter_add(bucket_for(histogram, duration_us), count);
    counter_add(&histogram->sum_us, duration_us * count);
}

void histogram_add_shared(struct histogram *histogram, int64_t duration_us) {
    atomic_fetch_add_explicit(&bucket_for(histogram, duration_us)->value, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&histogram->sum_us.value, duration_us, memory_order_relaxed);
}

void histogram_merge(struct histogram *total, const struct histogram *part) {
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        counter_add(&total->buckets[i], counter_read(&part->buckets[i]));
    counter_add(&total->sum_us, counter_read(&part->sum_us));
}

void metrics_describe(struct buffer *out, const char *name, const char *type, const char *help) {
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Prometheus refuses a whole page for one label that is not UTF-8. */
static void write_label(struct buffer *out, bool is_first, struct metrics_label label) {
    buffer_printf(out, "%c%s=\"", is_first ? '{' : ',', label.name);
    for (struct bytes rest = bytes_of_text(label.value); rest.size > 0;) {
        size_t size = utf8_character_size(rest);
        if (size == 0)
            buffer_printf(out, "\\\\x%02x", *rest.data);
        else if (strchr("\\\"\n", *rest.data))
            buffer_printf(out, "\\%c", *rest.data == '\n' ? 'n' : *rest.data);
        else
            buffer_append(out, rest.data, size);
        rest = (struct bytes){rest.data + MAX(size, 1), rest.size - MAX(size, 1)};
    }
    buffer_append(out, "\"", 1);
}

/* All of a line but its value. `bound` is null unless it is a bucket's. */
static void write_series(struct buffer *out, const char *name, const char *suffix,
                         const struct metrics_label *labels, size_t label_count,
                         const char *bound) {
    buffer_printf(out, "%s%s", name, suffix);
    for (size_t i = 0; i < label_count; i++)
        write_label(out, i == 0, labels[i]);
    if (bound)
        write_label(out, label_count == 0, (struct metrics_label){"le", bound});
    buffer_printf(out, "%s ", label_count > 0 || bound ? "}" : "");
}

static void write_seconds(struct buffer *out, int64_t duration_us) {
    buffer_printf(out, "%" PRId64 ".%06" PRId64 "\n", duration_us / 1000000, duration_us % 1000000);
}

void metrics_sample(struct buffer *out, const char *name, const char *label,
                    const char *label_value, int64_t value) {
    metrics_sample_with(out, name, &(struct metrics_label){label, label_value}, label != NULL,
                        value);
}

void metrics_sample_with(struct buffer *out, const char *name, const struct metrics_label *labels,
                         size_t label_count, int64_t value) {
    write_series(out, name, "", labels, label_count, NULL);
    buffer_printf(out, "%" PRId64 "\n", value);
}

void metrics_sample_seconds(struct buffer *out, const char *name,
                            const struct metrics_label *labels, size_t label_count,
                            int64_t duration_us) {
    write_series(out, name, "", labels, label_count, NULL);
    write_seconds(out, duration_us);
}

void metrics_sample_histogram(struct buffer *out, const char *name,
                              const struct metrics_label *labels, size_t label_count,
                              const struct histogram *histogram) {
    int64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        count += counter_read(&histogram->buckets[i]);
        write_series(out, name, "_bucket", labels, label_count, BOUNDS[i].seconds);
        buffer_printf(out, "%" PRId64 "\n", count);
    }
    write_series(out, name, "_sum", labels, label_count, NULL);
    write_seconds(out, counter_read(&histogram->sum_us));
    write_series(out, name, "_count", labels, label_count, NULL);
    buffer_printf(out, "%" PRId64 "\n", count);
}

void metrics_write_one(struct buffer *out, const char *name, const char *type, const char *help,
                       int64_t value) {
    metrics_describe(out, name, type, help);
    metrics_sample(out, name, NULL, NULL, value);
}
