#include "tier/restore.h"

#include <inttypes.h>

/* Only an unclean election leaves the point inside a segment, and no producer's sequence survives
 * one. Producers that the store has lost are no reason to stay out of sync for ever either. */
static bool read_history(struct tier *tier, struct remote_partition partition,
                         const struct remote_segment *segment, struct arena *arena,
                         struct log_history *history, struct err *err) {
    struct manifest *manifest = tier_read_manifest(tier, partition, segment->start_offset,
                                                   segment->id, tier_deadline_ms(), err);
    if (!manifest)
        return tier_blame(tier, TIER_FETCH, partition, err);
    arena_hold(arena, manifest);
    history->epochs = manifest->epochs.items;
    while (history->epoch_count < manifest->epochs.count &&
           history->epochs[history->epoch_count].start_offset < history->end_offset)
        history->epoch_count++;
    return history->end_offset != segment->end_offset + 1 ||
           tier_read_producers(tier, partition, manifest, &history->producers, err) ||
           tier_blame(tier, TIER_FETCH, partition, err) || err->code == OBJECT_NOT_FOUND;
}

/* The first look fails at once, and says why, if the catalog is not ready. */
static bool read_catalog(struct tier *tier, struct remote_partition partition,
                         struct remote_log *remote, struct err *err) {
    struct remote_log stale = {0};
    bool is_ready = catalog_get(tier->catalog, partition, &stale, err);
    remote_log_free(&stale);
    return is_ready && catalog_catch_up(tier->catalog, partition, err) &&
           catalog_get(tier->catalog, partition, remote, err);
}

bool tier_restore_at(struct tier *tier, struct remote_partition partition,
                     struct resume_point point, struct arena *arena, struct log_history *history,
                     struct err *err) {
    *history = (struct log_history){point.start_offset, point.offset};
    struct remote_log remote = {0};
    const struct remote_segment *segment;
    bool ok = read_catalog(tier, partition, &remote, err) &&
              ((segment = lineage_find_by_epoch(&remote, point.last_epoch, point.offset)) ||
               fail(err, OFFSET_OUT_OF_RANGE,
                    "the remote log metadata has no segment with offset %" PRId64 " of epoch %d",
                    point.offset - 1, point.last_epoch)) &&
              read_history(tier, partition, segment, arena, history, err);
    remote_log_free(&remote);
    return ok;
}

bool tier_restore_latest(struct tier *tier, struct remote_partition partition, int32_t leader_epoch,
                         struct arena *arena, struct log_history *history, struct err *err) {
    *history = (struct log_history){0};
    struct remote_log remote = {0};
    bool ok = read_catalog(tier, partition, &remote, err);
    const struct remote_segment *latest = ok ? lineage_find_latest(&remote) : NULL;
    if (latest && latest->epochs[latest->epoch_count - 1].leader_epoch < leader_epoch) {
        history->end_offset = latest->end_offset + 1;
        ok = read_history(tier, partition, latest, arena, history, err);
        struct log_outline outline = {0, history->end_offset, history->end_offset, history->epochs,
                                      history->epoch_count};
        history->start_offset = lineage_first_offset(&remote, &outline);
    }
    remote_log_free(&remote);
    return ok;
}
