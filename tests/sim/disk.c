#include "disk.h"

static int32_t last_epoch(const struct disk_log *log) {
    return log->entries.count > 0 ? disk_log_at(log, disk_log_end(log) - 1).epoch : NO_EPOCH;
}

static struct epoch_bound find_epoch(const void *context, int32_t epoch) {
    const struct disk_log *log = context;
    int64_t end = disk_log_end(log);
    if (epoch > (log->leads ? log->led_epoch : last_epoch(log)))
        return NO_EPOCH_BOUND;
    if (log->leads && epoch == log->led_epoch)
        return (struct epoch_bound){epoch, end};
    while (end > log->start_offset && disk_log_at(log, end - 1).epoch > epoch)
        end--;
    /* The epochs of deleted records are forgotten, except for the very last one. */
    bool is_known = end > log->start_offset || (end == disk_log_end(log) && end > log->base_offset);
    return (struct epoch_bound){is_known ? MIN(disk_log_at(log, end - 1).epoch, epoch) : epoch,
                                end};
}

struct replica_log disk_log_view(const struct disk_log *log) {
    return (struct replica_log){
        .start_offset = log->start_offset,
        .end_offset = disk_log_end(log),
        .stored_offset = log->waits_for_sync ? log->synced_offset : disk_log_end(log),
        .last_epoch = last_epoch(log),
        .find_epoch = find_epoch,
        .context = log,
    };
}

void disk_log_sync(struct disk_log *log, int64_t high_watermark) {
    log->synced_offset = disk_log_end(log);
    log->high_watermark = high_watermark;
}

void disk_log_start_afresh(struct disk_log *log, int64_t offset) {
    ARRAY_FREE(&log->entries);
    log->base_offset = log->start_offset = log->synced_offset = offset;
    log->high_watermark = log->agreed_offset = offset;
}

void disk_log_truncate(struct disk_log *log, int64_t offset) {
    if (offset < log->start_offset) {
        disk_log_start_afresh(log, offset);
    } else if (offset < disk_log_end(log)) {
        log->entries.count = (size_t)(offset - log->base_offset);
        log->synced_offset = MIN(log->synced_offset, offset);
        log->high_watermark = MIN(log->high_watermark, offset);
        log->agreed_offset = MIN(log->agreed_offset, offset);
    }
}

int64_t disk_log_lose_power(struct disk_log *log, struct rng *rng) {
    int64_t end = disk_log_end(log), safe = MAX(log->synced_offset, log->start_offset);
    int64_t kept = rng_below(rng, 2) ? 0 : (int64_t)rng_below(rng, (uint64_t)(end - safe + 1));
    disk_log_truncate(log, safe + kept);
    return end - safe - kept;
}
