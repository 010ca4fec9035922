#include "server/turnaways.h"

enum {
    /* librdkafka sends one partition in a request, and an idempotent producer has five in flight.
     */
    MAX_TURNAWAYS = 5,
    MAX_FOLLOWING_BATCHES = 4,
};

static void forget(struct turnaways *turnaways, size_t position) {
    struct turnaway *item = &turnaways->list.items[position];
    memmove(item, item + 1, (--turnaways->list.count - position) * sizeof(*item));
}

void turnaways_review(struct turnaways *turnaways, struct uuid topic_id, int32_t index,
                      struct err *failure) {
    for (size_t i = 0; i < turnaways->list.count; i++) {
        struct turnaway *earlier = &turnaways->list.items[i];
        if (earlier->index != index || !uuid_equal(earlier->topic_id, topic_id))
            continue;
        if (failure && failure->code == OUT_OF_ORDER_SEQUENCE_NUMBER &&
            earlier->excuses_left-- > 0) {
            err_set(failure, earlier->code, "the batch before this one was not taken");
            return;
        }
        forget(turnaways, i);
        break;
    }
    if (!failure || (failure->code != NOT_LEADER_OR_FOLLOWER &&
                     failure->code != NOT_ENOUGH_REPLICAS && failure->code != KAFKA_STORAGE_ERROR))
        return;
    if (turnaways->list.count == MAX_TURNAWAYS)
        forget(turnaways, 0);
    ARRAY_PUSH(&turnaways->list,
               (struct turnaway){topic_id, index, failure->code, MAX_FOLLOWING_BATCHES});
}
