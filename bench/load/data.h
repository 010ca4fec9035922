/* The requests that write and read a payload, and the checks of their replies. */
#pragma once

#include "connection.h"
#include "payload.h"
#include "schema/fetch.h"
#include "schema/produce.h"

/* Opens the options' connections, each with a ring of requests for partitions of its own. Close
 * them with connections_close(). */
struct pipeline produce_pipeline(const struct payload *payload);

/* For one partition; it waits for data. */
const struct fetch_request *fetch_request_for(const struct options *options, int32_t partition,
                                              int64_t offset, int32_t max_bytes,
                                              struct arena *arena);
/* The one partition of a reply, which must have no error. */
const struct fetch_response_partition *fetched_partition(const struct fetch_response *reply);
/* Checks that a reply has a partition's batches from `number` on, and returns how many it has. */
int64_t check_fetched(const struct payload *payload, int32_t partition, int64_t number,
                      const struct fetch_response *reply);
/* Checks that each partition holds exactly its first `batch_count` batches. */
void read_back(const struct payload *payload, int64_t batch_count);
