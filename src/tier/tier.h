/* tier/tier.h: a broker's tiered storage: the store that has the bytes, and the catalog that says
 * which there are. upload.h, removal.h, reader.h, search.h and restore.h work on it.
 * Threads: any. */
#pragma once

#include "log/producers.h"
#include "tier/manifest.h"
#include "tier/metadata/catalog.h"
#include "tier/quota.h"
#include "tier/store/object_store.h"

enum tier_operation { TIER_COPY, TIER_FETCH, TIER_DELETE, TIER_OPERATIONS };

struct tier {
    struct object_store *store;
    struct catalog *catalog;
    struct quota copy_quota, fetch_quota;
    atomic_bool is_stopping;
    _Atomic int64_t copied_bytes, fetched_bytes;
    _Atomic int64_t error_counts[TIER_OPERATIONS], logged_ms[TIER_OPERATIONS];
};

/* Fails with INVALID_CONFIG. */
MUST_USE struct tier *tier_open(const struct broker_config *config, struct err *err);
/* Takes up the dynamic settings. */
void tier_configure(struct tier *tier, const struct broker_config *config);
/* Ends all that waits for the store or the catalog. */
void tier_interrupt(struct tier *tier);
/* Takes NULL. */
void tier_close(struct tier *tier);
void tier_write_metrics(struct tier *tier, struct buffer *out);

/* For one call to the store, with its retries. */
int64_t tier_deadline_ms(void);
/* Counts a failure of the store, and logs it unless one like it has just been. Yields false. */
bool tier_blame(struct tier *tier, enum tier_operation operation, struct remote_partition partition,
                const struct err *err);

/* These four block, and check what they read: damage is CORRUPT_MESSAGE. */
MUST_USE struct manifest *tier_read_manifest(struct tier *tier, struct remote_partition partition,
                                             int64_t start_offset, struct uuid id,
                                             int64_t deadline_ms, struct err *err);
/* It replaces the buffer's contents. */
MUST_USE bool tier_read_chunk(struct tier *tier, struct remote_partition partition,
                              const struct manifest *manifest, size_t number, struct buffer *out,
                              int64_t deadline_ms, struct err *err);
/* Fills an empty buffer with the chunk's entries. */
MUST_USE bool tier_read_aborts(struct tier *tier, struct remote_partition partition,
                               const struct manifest *manifest, size_t number, struct buffer *out,
                               struct err *err);
/* Fills an empty `producers` with those as of the manifest's end. */
MUST_USE bool tier_read_producers(struct tier *tier, struct remote_partition partition,
                                  const struct manifest *manifest, struct producers *producers,
                                  struct err *err);
