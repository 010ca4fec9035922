/* metadata/load.h: keeps the image's count of each broker's replicas, for metadata/replay.c. */
#pragma once

#include "metadata/image.h"

/* Either may be null. A change that moves no replica costs only the comparison. */
void image_count_load(struct image *image, const struct partition_state *before,
                      const struct partition_state *after);
