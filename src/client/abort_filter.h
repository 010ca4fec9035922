/* client/abort_filter.h: tells which batches of one partition's read_committed reply were aborted.
 */
#pragma once

#include "base/array.h"
#include "protocol/record.h"
#include "schema/fetch.h"

/* A zeroed one is at the start of a reply. */
struct abort_filter {
    bool is_sorted;
    int32_t next;
    ARRAY(int64_t) producers;
};

/* For each batch in turn. It sorts the reply's aborted transactions. */
bool abort_filter_covers(struct abort_filter *filter, struct fetch_response_partition *result,
                         const struct batch *batch);
/* Leaves a zeroed one. */
void abort_filter_free(struct abort_filter *filter);
