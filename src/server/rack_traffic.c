#include "server/rack_traffic.h"

#include "base/metrics.h"
#include "base/text.h"
#include "base/utf8.h"

#define OTHER_RACKS "(other)"

struct rack_counters {
    char *_Atomic names[RACK_TRAFFIC_MAX_RACKS]; /* Filled from the front, and never changed. */
    _Atomic int64_t named_bytes[RACK_TRAFFIC_MAX_RACKS], rackless_bytes, other_bytes;
};

struct rack_traffic {
    struct rack_counters by_kind[READER_KIND_COUNT];
};

struct rack_traffic *rack_traffic_new(void) { return NEW(struct rack_traffic); }

void rack_traffic_free(struct rack_traffic *traffic) {
    for (int kind = 0; traffic && kind < READER_KIND_COUNT; kind++) {
        for (int i = 0; i < RACK_TRAFFIC_MAX_RACKS; i++)
            free(traffic->by_kind[kind].names[i]);
    }
    free(traffic);
}

/* Prometheus refuses a whole page for one label that is not UTF-8. */
static bool may_be_label(const char *rack) {
    struct bytes rest = bytes_of_text(rack);
    if (rest.size > RACK_TRAFFIC_MAX_NAME_BYTES || text_equal(rack, OTHER_RACKS))
        return false;
    for (size_t size; (size = utf8_character_size(rest)) > 0;)
        rest = (struct bytes){rest.data + size, rest.size - size};
    return rest.size == 0;
}

static _Atomic int64_t *find_counter(struct rack_counters *counters, const char *rack) {
    if (!rack || !*rack)
        return &counters->rackless_bytes;
    for (int i = 0; i < RACK_TRAFFIC_MAX_RACKS; i++) {
        char *name = atomic_load(&counters->names[i]);
        if (!name) {
            if (!may_be_label(rack))
                break;
            char *copy = text_copy(rack);
            if (atomic_compare_exchange_strong(&counters->names[i], &name, copy))
                return &counters->named_bytes[i];
            free(copy); /* Another loop took the place, and `name` is now what it put there. */
        }
        if (text_equal(name, rack))
            return &counters->named_bytes[i];
    }
    return &counters->other_bytes;
}

void rack_traffic_count(struct rack_traffic *traffic, enum reader_kind kind, const char *rack,
                        int64_t size_bytes) {
    if (size_bytes > 0)
        atomic_fetch_add_explicit(find_counter(&traffic->by_kind[kind], rack), size_bytes,
                                  memory_order_relaxed);
}

static void write_family(const struct rack_counters *counters, const char *name, const char *help,
                         const char *broker_rack, struct buffer *out) {
    struct metrics_label labels[] = {{"broker_rack", broker_rack ? broker_rack : ""},
                                     {"reader_rack", ""}};
    metrics_describe(out, name, "counter", help);
    metrics_sample_with(out, name, labels, COUNT_OF(labels), counters->rackless_bytes);
    for (int i = 0; i < RACK_TRAFFIC_MAX_RACKS && (labels[1].value = counters->names[i]); i++)
        metrics_sample_with(out, name, labels, COUNT_OF(labels), counters->named_bytes[i]);
    labels[1].value = OTHER_RACKS;
    if (counters->other_bytes > 0)
        metrics_sample_with(out, name, labels, COUNT_OF(labels), counters->other_bytes);
}

static int64_t crossing_bytes(const struct rack_counters *counters, const char *broker_rack) {
    int64_t size_bytes = 0;
    for (int i = 0; broker_rack && *broker_rack && i < RACK_TRAFFIC_MAX_RACKS; i++)
        if (counters->names[i] && !text_equal(counters->names[i], broker_rack))
            size_bytes += counters->named_bytes[i];
    return size_bytes;
}

void rack_traffic_write_crossings(const struct rack_traffic *traffic, const char *broker_rack,
                                  struct buffer *out) {
    const char *name = "klamm_cross_rack_bytes_total";
    metrics_describe(out, name, "counter", "Bytes of records sent to readers in other racks.");
    metrics_sample(out, name, "reader", "consumer",
                   crossing_bytes(&traffic->by_kind[READER_CONSUMER], broker_rack));
    metrics_sample(out, name, "reader", "follower",
                   crossing_bytes(&traffic->by_kind[READER_FOLLOWER], broker_rack));
}

void rack_traffic_write(const struct rack_traffic *traffic, const char *broker_rack,
                        struct buffer *out) {
    write_family(&traffic->by_kind[READER_CONSUMER], "klamm_fetched_bytes_total",
                 "Bytes of records sent to consumers, by rack.", broker_rack, out);
    write_family(&traffic->by_kind[READER_FOLLOWER], "klamm_replicated_bytes_total",
                 "Bytes of records sent to followers, by rack.", broker_rack, out);
}
