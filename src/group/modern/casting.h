/* group/modern/casting.h: puts a group's members and topics to an assignor as numbers, and turns
 * its answer back into partitions. Threads: any. */
#pragma once

#include "group/assignors/assignor.h"
#include "group/modern/name_list.h"
#include "group/modern/partition_set.h"
#include "metadata/image.h"

struct candidate {
    const char *id, *instance_id, *rack; /* The last two may be null. */
    /* What it names and what its pattern matches; either may be null. Members are quickest to
     * deal with when equal lists are the same list. */
    const struct name_list *lists[2];
    /* In a streams group; the second may be null. */
    const struct streams_traits *traits;
    const struct task_offsets *task_offsets;
    const struct partition_set *target;
    const struct partition_set *next; /* The result, which lasts as long as the arena. */
};

/* It sorts the candidates, so that the order in which they joined plays no part. */
void cast(const struct assignor *assignor, struct candidate *candidates, int32_t count,
          const struct image *image, struct arena *arena);
