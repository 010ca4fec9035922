/* tier/metadata/segment_index.h: finds a segment by its id alone, which is all that an update
 * gives. It borrows the segments. A zeroed one is empty.
 *
 * It takes 11 to 21 bytes for each, where a table's entry and key would take about 100. */
#pragma once

#include "tier/metadata/remote_log.h"

struct segment_index {
    const struct remote_segment **slots;
    size_t count, capacity; /* The second is 0 or a power of two. */
};

const struct remote_segment *segment_index_find(const struct segment_index *index, struct uuid id);
/* Replaces any with its id. */
void segment_index_put(struct segment_index *index, const struct remote_segment *segment);
/* It must be there. */
void segment_index_remove(struct segment_index *index, struct uuid id);
void segment_index_free(struct segment_index *index);
