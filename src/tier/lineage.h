/* tier/lineage.h: which tiered segments belong to a log. Pure.
 *
 * After an unclean election the tier may hold two records for one offset. Two logs that have the
 * same epoch at an offset are the same up to there, so a segment counts as far as its epochs agree
 * with the log's. */
#pragma once

#include "log/tiering.h"
#include "tier/metadata/remote_log.h"

/* A finished segment, and the offset at which it stops being part of the log. */
struct stretch {
    const struct remote_segment *segment; /* NULL if there is none. */
    int64_t end_offset;
};

/* The one that holds the offset. */
struct stretch lineage_find(const struct remote_log *remote, const struct log_outline *outline,
                            int64_t offset);
/* The first offset from this one on that the tier lacks. */
int64_t lineage_reach(const struct remote_log *remote, const struct log_outline *outline,
                      int64_t offset);
/* The first offset, from the log's start on, that is in the tier or on disk. */
int64_t lineage_first_offset(const struct remote_log *remote, const struct log_outline *outline);

/* A finished segment that has a record of that epoch just before the offset, or NULL. */
const struct remote_segment *lineage_find_by_epoch(const struct remote_log *remote,
                                                   int32_t leader_epoch, int64_t end_offset);
/* The finished segment that the latest leader to copy any has copied last, or NULL. */
const struct remote_segment *lineage_find_latest(const struct remote_log *remote);

/* A new segment for those offsets, with its share of the log's epochs; NULL if they have none. */
struct remote_segment *lineage_new_segment(const struct epoch_start *epochs, size_t epoch_count,
                                           int64_t start_offset, int64_t last_offset);

struct retention {
    int64_t max_age_ms, max_bytes; /* -1 for no limit. */
    int64_t untiered_bytes, wall_ms;
};

/* The offset to which retention lets the log's start rise. */
int64_t lineage_expire(const struct remote_log *remote, const struct log_outline *outline,
                       struct retention retention);
