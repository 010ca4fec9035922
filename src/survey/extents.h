/* survey/extents.h: where partitions' logs begin and end, on disk and in the tier, and their sizes.
 */
#pragma once

#include "survey/survey.h"

/* Ask for them in this order, so that one which moves meanwhile does not pass those after it. */
enum mark {
    MARK_START,
    MARK_LOCAL_START,
    MARK_LAST_TIERED,
    MARK_PENDING,
    MARK_STABLE, /* The first offset of the oldest open transaction, or else the end. */
    MARK_END,
    MARK_COUNT,
};

/* Each number is -1 until it is known. */
struct extent {
    klamm_topic_partition id;
    int32_t leader;
    int64_t marks[MARK_COUNT];
    int64_t size_bytes; /* On the leader's disk. */
    const char *error;  /* If there is one, the marks mean nothing. */
};

/* `state` may be null. */
struct extent extent_of(const char *topic, int32_t partition, const klamm_partition *state);

/* One that has failed is not asked about again, so it costs one wait at most. */
MUST_USE bool extents_read_mark(struct survey *survey, struct extent *extents, size_t count,
                                enum mark mark);
/* They must be sorted. It needs the right to describe the cluster. */
MUST_USE bool extents_read_sizes(struct survey *survey, struct extent *extents, size_t count);

/* Empty if `last` is below `first`. */
struct range {
    int64_t first, last;
};

static inline struct range extent_tiered_range(const struct extent *extent) {
    return (struct range){MAX(extent->marks[MARK_START], 0), extent->marks[MARK_LAST_TIERED]};
}

static inline struct range extent_local_range(const struct extent *extent) {
    return (struct range){MAX(extent->marks[MARK_START], extent->marks[MARK_LOCAL_START]),
                          extent->marks[MARK_END] - 1};
}

/* From the start to the end; -1 if either is not known. */
static inline int64_t extent_offset_count(const struct extent *extent) {
    int64_t start = extent->marks[MARK_START], end = extent->marks[MARK_END];
    return extent->error || start < 0 || end < 0 ? -1 : MAX(end - start, 0);
}

/* The offsets that are only on local disk, those of the active segment included. */
int64_t extent_backlog(const struct extent *extent);
