/* server/limits/inflation.h: bounds what a Produce makes its loop decompress, since a few kilobytes
 * can stand for a gigabyte. Threads: the request's loop, with nothing else between begin and end.
 */
#pragma once

#include "server/request.h"

struct inflation {
    struct request *req;
    int64_t start_bytes; /* On the workspace's count. */
};

struct inflation inflation_begin(struct request *req);
/* The most that the request's next batch may decompress to. */
size_t inflation_room_bytes(const struct inflation *inflation);
/* Throttles a connection whose batches keep growing far more than real data does. */
void inflation_end(const struct inflation *inflation);
