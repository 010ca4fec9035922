/* Serves what a partition has only in the tier. No fault of the tier's counts against the disk. */
#include "log/replicate.h"
#include "server/partition_private.h"
#include "tier/reader.h"
#include "tier/search.h"

static bool check_has_tier(const struct partition *partition, struct err *err) {
    return partition->services->tier ||
           fail(err, KAFKA_STORAGE_ERROR, "%s is tiered, but tiered storage is off on this broker",
                partition->name);
}

static struct log_outline take_outline(struct partition *partition, struct arena *arena) {
    partition_mutex_lock(&partition->mutex);
    struct log_outline outline = log_outline(partition->log, arena);
    mutex_unlock(&partition->mutex);
    return outline;
}

static void wake_readers(void *subject) {
    struct partition *partition = subject;
    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    wake_list_gather(&effects.wake_list, &partition->subscriptions);
    partition_unlock(partition, &effects);
}

bool partition_read_remote(struct partition *partition, const struct log_outline *outline,
                           struct log_query query, struct partition_reading *reading,
                           struct err *err) {
    if (!check_has_tier(partition, err))
        return false;
    struct tier_query wanted = {partition->identity, outline, query, partition, wake_readers};
    enum tier_read_result result =
        tier_read(partition->services->tier_reader, &wanted, &reading->range, err);
    reading->is_remote = true;
    reading->is_loading = result == TIER_READ_WAITS;
    return result != TIER_READ_FAILED;
}

/* A follower can take over producers only at a tiered segment's end. */
bool partition_refer_to_tier(struct partition *partition, const struct log_outline *outline,
                             int64_t least_offset, struct partition_reading *reading,
                             struct err *err) {
    struct remote_log remote = {0};
    if (!check_has_tier(partition, err) ||
        !catalog_get(partition->services->tier->catalog, partition->identity, &remote, err))
        return false;
    struct stretch stretch = lineage_find(&remote, outline, least_offset - 1);
    remote_log_free(&remote);
    if (!stretch.segment)
        return fail(err, REPLICA_NOT_AVAILABLE, "the remote log metadata lacks a part of %s",
                    partition->name);
    reading->diverging = (struct epoch_bound){
        epoch_at(outline->epochs, outline->epoch_count, stretch.end_offset - 1),
        stretch.end_offset};
    return fail(err, OFFSET_MOVED_TO_TIERED_STORAGE, "that part of %s is in the tier",
                partition->name);
}

/* Searching */

static bool search_disk(struct partition *partition, const struct partition_search *search,
                        struct log_match *match, struct err *err) {
    bool ok = search->timestamp == PARTITION_MAX_TIMESTAMP
                  ? log_find_max_timestamp(partition->log, search->upper_offset, match, err)
                  : log_find_timestamp(partition->log, search->timestamp, search->upper_offset,
                                       match, err);
    return ok || partition_report_fault(partition, err);
}

static bool search_store(struct partition *partition, const struct tier_search *where,
                         int64_t timestamp, struct log_match *match, struct err *err) {
    struct tier *tier = partition->services->tier;
    if (where->deadline_ms == 0)
        return fail(err, OFFSET_MOVED_TO_TIERED_STORAGE, "the answer may be in the tier");
    if (timestamp == PARTITION_MAX_TIMESTAMP
            ? tier_find_max_timestamp(tier, where, match, err)
            : tier_find_timestamp(tier, where, timestamp, match, err))
        return true;
    return fail(err, err->code == REQUEST_TIMED_OUT ? REQUEST_TIMED_OUT : KAFKA_STORAGE_ERROR,
                "the tier cannot be read; the broker's log says more");
}

/* Replaces the disk's match if the tier has a better one. */
static bool search_tier(struct partition *partition, const struct partition_search *search,
                        const struct log_outline *outline, struct log_match *match,
                        struct err *err) {
    struct remote_log remote = {0};
    struct tier_search where = {partition->identity, &remote, outline, search->store_deadline_ms};
    int64_t least =
        search->timestamp == PARTITION_MAX_TIMESTAMP ? MAX(match->timestamp, 0) : search->timestamp;
    int64_t largest;
    bool ok = check_has_tier(partition, err) &&
              catalog_get(partition->services->tier->catalog, partition->identity, &remote, err) &&
              tier_largest_timestamp(&where, least, &largest, err) &&
              (largest < least || search_store(partition, &where, search->timestamp, match, err));
    remote_log_free(&remote);
    return ok;
}

/* The outline is taken second, so that a segment which leaves the disk meanwhile is in one of the
 * two. */
bool partition_find_timestamp(struct partition *partition, const struct partition_search *search,
                              struct log_match *match, struct err *err) {
    if (!search_disk(partition, search, match, err))
        return false;
    struct arena arena = {0};
    struct log_outline outline = take_outline(partition, &arena);
    bool ok = outline.start_offset == outline.local_start_offset ||
              search_tier(partition, search, &outline, match, err);
    arena_free(&arena);
    /* A replica that went on from the tier may not have seen a tiered transaction end. */
    if (ok && match->offset >= search->upper_offset)
        *match = (struct log_match){-1, NO_TIMESTAMP, NO_EPOCH};
    return ok;
}
