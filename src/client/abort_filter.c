#include "client/abort_filter.h"

static int compare_aborted(const void *a, const void *b) {
    const struct fetch_response_aborted_transaction *left = a, *right = b;
    return COMPARE(left->first_offset, right->first_offset);
}

static size_t place_of(const struct abort_filter *filter, int64_t producer_id) {
    size_t place = 0;
    while (place < filter->producers.count && filter->producers.items[place] != producer_id)
        place++;
    return place;
}

/* A transaction is aborted from the first offset that the reply gives to its producer's marker.
 * The reply may also list earlier ones of that producer, whose markers it does not hold. */
bool abort_filter_covers(struct abort_filter *filter, struct fetch_response_partition *result,
                         const struct batch *batch) {
    if (!filter->is_sorted && result->aborted_transaction_count > 0)
        array_sort(result->aborted_transactions, (size_t)result->aborted_transaction_count,
                   sizeof(*result->aborted_transactions), compare_aborted);
    filter->is_sorted = true;
    for (; filter->next < result->aborted_transaction_count; filter->next++) {
        const struct fetch_response_aborted_transaction *next =
            &result->aborted_transactions[filter->next];
        if (next->first_offset > batch_last_offset(batch))
            break;
        if (place_of(filter, next->producer_id) == filter->producers.count)
            ARRAY_PUSH(&filter->producers, next->producer_id);
    }
    size_t place = place_of(filter, batch->producer_id);
    if (!batch_has(batch, BATCH_TRANSACTIONAL) || place == filter->producers.count)
        return false;
    struct transaction_marker marker;
    if (batch_has(batch, BATCH_CONTROL) && record_read_marker(batch, &marker) && !marker.is_commit)
        ARRAY_REMOVE(&filter->producers, place, 1);
    return true;
}

void abort_filter_free(struct abort_filter *filter) {
    ARRAY_FREE(&filter->producers);
    *filter = (struct abort_filter){0};
}
