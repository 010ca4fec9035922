/* The clients that a Connect worker lends to a connector or task that needs another cluster.
 *
 * Each takes the properties of Java's clients, of which a later one overrides an earlier, and
 * connects when first used. It is for the thread of its context. The worker closes those that are
 * left after `stop`; once a stop is asked for, calls that wait for a cluster fail at once. */
#ifndef KLAMM_CLIENTS_H
#define KLAMM_CLIENTS_H

#include <klamm/connector.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For a class's `check`: whether a client would take these properties. */
KLAMM_HOST_API klamm_error *klamm_client_check(const klamm_property *properties, size_t count);

/* For <klamm/admin.h>'s calls, other than klamm_admin_close(). */
KLAMM_HOST_API klamm_error *klamm_lend_admin(klamm_context *context,
                                             const klamm_property *properties, size_t count,
                                             klamm_admin **admin);

/* A consumer of given partitions, in no group. It waits out any trouble that may pass, such as a
 * cluster or topic that is away, and says so in the log. */
typedef struct klamm_consumer klamm_consumer;

/* Each start is an offset, or negative for where auto.offset.reset says. */
KLAMM_HOST_API klamm_error *klamm_lend_consumer(klamm_context *context,
                                                const klamm_property *properties, size_t count,
                                                const klamm_offset *starts, size_t start_count,
                                                klamm_consumer **consumer);

/* A run of one partition's records, which lasts until the next poll. This struct may grow. */
typedef struct klamm_fetched {
    size_t start_index; /* The partition's place among the starts. */
    /* Keys, values and headers are optional KLAMM_BYTES. The caller may change the records. */
    klamm_record *const *records;
    size_t count; /* 0 if none came in time. */
} klamm_fetched;

KLAMM_HOST_API klamm_error *klamm_consumer_poll(klamm_consumer *consumer, int64_t timeout_ms,
                                                const klamm_fetched **fetched);
/* The offset that the next poll goes on from, past any markers and aborted records; or -1. */
KLAMM_HOST_API int64_t klamm_consumer_position(const klamm_consumer *consumer, size_t start_index);
/* Takes NULL. */
KLAMM_HOST_API void klamm_consumer_close(klamm_consumer *consumer);

/* The first record that it cannot deliver stops it, and every later call says why. */
typedef struct klamm_producer klamm_producer;

KLAMM_HOST_API klamm_error *klamm_lend_producer(klamm_context *context,
                                                const klamm_property *properties, size_t count,
                                                klamm_producer **producer);
/* Copies a record whose key, value and headers are bytes, strings or null. */
KLAMM_HOST_API klamm_error *klamm_producer_send(klamm_producer *producer,
                                                const klamm_record *record);
/* Waits that long for all to be delivered. It works in `stop` too. */
KLAMM_HOST_API klamm_error *klamm_producer_flush(klamm_producer *producer, int64_t timeout_ms);
/* Drops what has not been delivered. Takes NULL. */
KLAMM_HOST_API void klamm_producer_close(klamm_producer *producer);

#ifdef __cplusplus
}
#endif

#endif
