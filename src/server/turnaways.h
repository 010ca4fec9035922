/* server/turnaways.h: the partitions at which one connection's batches have just been turned away
 * for a reason that passes, such as a leader that is not ready yet.
 *
 * The batches in flight behind such a one find a gap in the sequence. Told so, librdkafka raises
 * its epoch and sends all that is unacknowledged anew, also what some broker has stored already.
 * Told the same as the first, it just retries. A zeroed list is empty. */
#pragma once

#include "base/array.h"
#include "base/err.h"
#include "base/uuid.h"

struct turnaway {
    struct uuid topic_id;
    int32_t index;
    enum kafka_code code;
    int excuses_left;
};

struct turnaways {
    ARRAY(struct turnaway) list;
};

/* Notes what became of a batch; `failure` is NULL if it was appended. It rewrites a failure that is
 * only the consequence of an earlier one. */
void turnaways_review(struct turnaways *turnaways, struct uuid topic_id, int32_t index,
                      struct err *failure);
