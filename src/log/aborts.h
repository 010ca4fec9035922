/* log/aborts.h: lists of aborted transactions, which tell a read_committed consumer what to skip.
 *
 * N.txnindex has an entry for each one whose marker is in that segment, in the markers' order and
 * in Kafka's format: an int16 version, 0, and then the struct's four fields. A segment with none
 * has no file. */
#pragma once

#include "base/array.h"
#include "protocol/batch.h"

enum { ABORT_ENTRY_BYTES = 34 };

struct aborted_transaction {
    int64_t producer_id;
    int64_t first_offset;
    int64_t last_offset;   /* Its marker's. */
    int64_t stable_offset; /* No transaction that ends later starts below it. */
};

typedef ARRAY(struct aborted_transaction) abort_array;

void abort_entry_write(struct buffer *entries, const struct aborted_transaction *aborted);
struct aborted_transaction abort_entry_read(const uint8_t *entry);

/* Adds those entries that overlap the offsets from `from` to below `to`. Returns whether it saw
 * that no later marker can end another. */
bool aborts_select(struct bytes entries, int64_t from, int64_t to, abort_array *out);
/* The order in which clients need them. */
void aborts_sort_by_start(abort_array *aborts);
/* For aborts_cover(). */
void aborts_sort_by_producer(abort_array *aborts);
/* Whether the batch is part of one of them. */
bool aborts_cover(const abort_array *aborts, const struct batch *batch);
