#include "tier/tier.h"

#include "base/logger.h"
#include "base/metrics.h"
#include "client/deadline.h"
#include "log/aborts.h"
#include "protocol/crc.h"

#include <inttypes.h>

enum {
    STORE_TIMEOUT_MS = 10000,
    FAULT_LOG_INTERVAL_MS = 10000,
    MAX_SNAPSHOT_BYTES = 1024 * 1024 * 1024
};

static const char *const operation_names[] = {"copy", "fetch", "delete"};

struct tier *tier_open(const struct broker_config *config, struct err *err) {
    struct tier *tier = NEW(struct tier);
    quota_init(&tier->copy_quota);
    quota_init(&tier->fetch_quota);
    tier_configure(tier, config);
    if ((tier->store = object_store_open(config, err)) &&
        (tier->catalog = catalog_open(config, err)))
        return tier;
    tier_close(tier);
    return NULL;
}

void tier_configure(struct tier *tier, const struct broker_config *config) {
    quota_set(&tier->copy_quota, config->tier_copy_rate, config->tier_copy_window_count,
              config->tier_copy_window_seconds);
    quota_set(&tier->fetch_quota, config->tier_fetch_rate, config->tier_fetch_window_count,
              config->tier_fetch_window_seconds);
}

void tier_interrupt(struct tier *tier) {
    tier->is_stopping = true;
    object_store_interrupt(tier->store);
    catalog_interrupt(tier->catalog);
}

void tier_close(struct tier *tier) {
    if (!tier)
        return;
    catalog_close(tier->catalog);
    object_store_close(tier->store);
    quota_free(&tier->copy_quota);
    quota_free(&tier->fetch_quota);
    free(tier);
}

void tier_write_metrics(struct tier *tier, struct buffer *out) {
    struct catalog_condition condition = catalog_get_condition(tier->catalog);
    metrics_write_one(out, "klamm_tier_metadata_ready", "gauge",
                      "Whether all of the remote log metadata has been read.", condition.is_ready);
    metrics_write_one(out, "klamm_tier_segments", "gauge", "Tiered segments in the cluster.",
                      condition.segment_count);
    metrics_write_one(out, "klamm_tier_copied_bytes_total", "counter",
                      "Bytes of segments copied to the tier.", tier->copied_bytes);
    metrics_write_one(out, "klamm_tier_fetched_bytes_total", "counter",
                      "Bytes read from the tier for consumers.", tier->fetched_bytes);
    metrics_describe(out, "klamm_tier_errors_total", "counter",
                     "Failures of the store, after retries.");
    for (size_t i = 0; i < TIER_OPERATIONS; i++) {
        struct metrics_label labels[] = {{"store", object_store_name(tier->store)},
                                         {"operation", operation_names[i]}};
        metrics_sample_with(out, "klamm_tier_errors_total", labels, COUNT_OF(labels),
                            tier->error_counts[i]);
    }
}

int64_t tier_deadline_ms(void) { return deadline_in(STORE_TIMEOUT_MS); }

bool tier_blame(struct tier *tier, enum tier_operation operation, struct remote_partition partition,
                const struct err *err) {
    if (tier->is_stopping)
        return false;
    int64_t now_ms = clock_now_ms(), logged_ms = tier->logged_ms[operation];
    if ((logged_ms == 0 || now_ms - logged_ms >= FAULT_LOG_INTERVAL_MS) &&
        atomic_compare_exchange_strong(&tier->logged_ms[operation], &logged_ms, now_ms))
        LOG_ERROR("%s-%d: cannot %s tiered data in %s: %s", partition.topic, partition.index,
                  operation_names[operation], object_store_name(tier->store), err->message);
    tier->error_counts[operation]++;
    return false;
}

struct manifest *tier_read_manifest(struct tier *tier, struct remote_partition partition,
                                    int64_t start_offset, struct uuid id, int64_t deadline_ms,
                                    struct err *err) {
    struct object_key key = segment_key(partition, start_offset, id, MANIFEST_OBJECT);
    struct buffer text = {0};
    struct manifest *manifest = NULL;
    if (object_store_get_all(tier->store, key.text, MAX_MANIFEST_BYTES, &text, deadline_ms, err) &&
        !(manifest = manifest_parse(buffer_bytes(&text), partition, id, err)))
        err_add_context(err, "%s is %s", key.text,
                        err->code == CORRUPT_MESSAGE ? "damaged" : "unreadable");
    buffer_free(&text);
    return manifest;
}

/* Replaces the buffer's contents. */
static bool read_checked(struct tier *tier, struct object_key key, int64_t position, size_t size,
                         uint32_t crc, struct buffer *out, int64_t deadline_ms, struct err *err) {
    out->size = 0;
    uint8_t *data = buffer_extend(out, size);
    return object_store_get(tier->store, key.text, position, size, data, deadline_ms, err) &&
           (crc32c(data, size) == crc ||
            fail(err, CORRUPT_MESSAGE,
                 "%s is damaged: the %zu bytes at %" PRId64 " do not match their checksum",
                 key.text, size, position));
}

bool tier_read_chunk(struct tier *tier, struct remote_partition partition,
                     const struct manifest *manifest, size_t number, struct buffer *out,
                     int64_t deadline_ms, struct err *err) {
    const struct chunk *chunk = &manifest->chunks.items[number];
    return read_checked(
        tier, segment_key(partition, manifest->start_offset, manifest->segment_id, LOG_OBJECT),
        chunk->position, (size_t)chunk->size_bytes, chunk->crc, out, deadline_ms, err);
}

bool tier_read_aborts(struct tier *tier, struct remote_partition partition,
                      const struct manifest *manifest, size_t number, struct buffer *out,
                      struct err *err) {
    const struct chunk *chunk = &manifest->chunks.items[number];
    return chunk->abort_count == 0 || read_checked(tier,
                                                   segment_key(partition, manifest->start_offset,
                                                               manifest->segment_id, ABORTS_OBJECT),
                                                   (int64_t)chunk->first_abort * ABORT_ENTRY_BYTES,
                                                   (size_t)chunk->abort_count * ABORT_ENTRY_BYTES,
                                                   chunk->aborts_crc, out, tier_deadline_ms(), err);
}

bool tier_read_producers(struct tier *tier, struct remote_partition partition,
                         const struct manifest *manifest, struct producers *producers,
                         struct err *err) {
    if (manifest->snapshot_bytes == 0)
        return true;
    struct object_key key =
        segment_key(partition, manifest->start_offset, manifest->segment_id, SNAPSHOT_OBJECT);
    struct buffer bytes = {0};
    bool ok = object_store_get_all(tier->store, key.text, MAX_SNAPSHOT_BYTES, &bytes,
                                   tier_deadline_ms(), err) &&
              (producers_decode(producers, buffer_bytes(&bytes), clock_wall_ms(), err) ||
               fail(err, CORRUPT_MESSAGE, "%s is damaged: %s", key.text, err->message));
    buffer_free(&bytes);
    return ok;
}
