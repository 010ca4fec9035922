/* server/share/harvest.h: the part of a visit that finds records in the logs and acquires them.
 * Threads: the group's home, but for harvest_read_cold(). */
#pragma once

#include "server/share/visit.h"

enum harvest_result {
    HARVEST_DONE,
    HARVEST_NOTHING_YET, /* A change to a log or a queue will wake the visit. */
    HARVEST_NEEDS_DISK,  /* Call harvest_read_cold() on a worker, and then harvest() again. */
};

enum harvest_result harvest(struct visit *visit);
void harvest_read_cold(struct visit *visit);
void harvest_drop_range(struct visit_part *part);
