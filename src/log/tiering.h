/* log/tiering.h: what tiered storage needs of a log.
 *
 *     start offset      local start offset      tiered end offset         end offset
 *          |-- only in the tier --|---- in both ----|---- only on disk ----|
 *
 * The leader epochs go back to the start offset. log.h explains Locked and Worker. */
#pragma once

#include "log/epochs.h"
#include "log/producers.h"
#include "log/segment.h"

/* Locked, unless they say otherwise. */

enum log_tiering log_tiering(const struct log *log);
int64_t log_local_start_offset(const struct log *log);
/* The tier has all that lies below it, as far as this log has been told; -1 if it is not tiered. */
int64_t log_tiered_end_offset(const struct log *log);

/* How a log stood at one moment. */
struct log_outline {
    int64_t start_offset, local_start_offset, end_offset;
    const struct epoch_start *epochs;
    size_t epoch_count;
    int64_t generation;
};

struct log_outline log_outline(const struct log *log, struct arena *arena);
bool log_is_uncut_since(const struct log *log, const struct log_outline *outline);
/* Lets local retention delete what lies below the offset. */
void log_note_tiered(struct log *log, int64_t tiered_end_offset);

struct log_sizes {
    int64_t closed_bytes; /* Of the closed segments that end above the offset. */
    int64_t later_bytes;  /* Of all that start at or above it. */
};

struct log_sizes log_sizes_from(const struct log *log, int64_t offset);

struct closed_segment {
    struct descriptor *descriptor; /* A reference; NULL if there is no such segment. */
    struct segment_summary summary;
    int64_t age_timestamp;
    int64_t later_bytes; /* Of the segments after it. */
    abort_array aborts;  /* Empty until log_list_aborts(). */
};

/* The first one with a batch that ends at or above the offset, if it is closed and ends by
 * `upper_offset`. */
MUST_USE bool log_find_closed(struct log *log, int64_t offset, int64_t upper_offset,
                              struct closed_segment *closed, struct err *err);
/* Worker. The aborted transactions that overlap it, in their markers' order. Fails with
 * OFFSET_OUT_OF_RANGE if it has been deleted, or the log cut since the outline. */
MUST_USE bool log_list_aborts(struct log *log, const struct log_outline *outline,
                              struct closed_segment *closed, struct err *err);
/* A reader of such a segment has found it damaged. */
void log_note_damage(struct log *log);

/* What a log would know of records that are only in the tier. */
struct log_history {
    int64_t start_offset, end_offset;
    const struct epoch_start *epochs;
    size_t epoch_count;
    struct producers producers; /* As of the end. */
};

/* Worker. As log_start_afresh() at the history's end, but with that history. It takes the
 * producers, unless it fails. */
MUST_USE bool log_start_after(struct log *log, struct log_history *history, int64_t wall_ms,
                              struct err *err);
