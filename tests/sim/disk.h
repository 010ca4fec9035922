/* disk.h: a partition's log, in which each batch is one record. Appends are durable once synced;
 * cuts are durable at once. A zeroed log is empty, at offset 0. */
#pragma once

#include "base/array.h"
#include "base/rng.h"
#include "replica/replica.h"

struct entry {
    int32_t epoch, value;
};

struct disk_log {
    ARRAY(struct entry) entries; /* From `base_offset`, those below the start included. */
    int64_t base_offset, start_offset, synced_offset;
    int64_t high_watermark; /* As of the last sync. */
    bool waits_for_sync;    /* As with flush.messages=1. */
    bool leads;
    int32_t led_epoch;
    int64_t agreed_offset; /* The checker's: below it, the log is known to be the committed one. */
};

static inline int64_t disk_log_end(const struct disk_log *log) {
    return log->base_offset + (int64_t)log->entries.count;
}

static inline struct entry disk_log_at(const struct disk_log *log, int64_t offset) {
    ASSERT(offset >= log->base_offset && offset < disk_log_end(log));
    return log->entries.items[offset - log->base_offset];
}

/* It borrows the log, and is stale once that changes. */
struct replica_log disk_log_view(const struct disk_log *log);
void disk_log_sync(struct disk_log *log, int64_t high_watermark);
void disk_log_truncate(struct disk_log *log, int64_t offset);
/* Empties it, which also frees it. */
void disk_log_start_afresh(struct disk_log *log, int64_t offset);
/* Keeps a random part of what was not synced. Returns how many records are lost. */
int64_t disk_log_lose_power(struct disk_log *log, struct rng *rng);
