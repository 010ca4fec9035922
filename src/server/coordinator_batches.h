/* server/coordinator_batches.h: the records that a coordinator has decided on and has yet to
 * append, in as few batches as the size limit allows. A zeroed one is empty. */
#pragma once

#include "base/decision.h"
#include "protocol/batch_builder.h"
#include "server/partition.h"

struct coordinator_batches {
    struct buffer bytes;
    struct batch_builder builder; /* Of the last batch. */
    int64_t record_count;
};

void coordinator_batches_free(struct coordinator_batches *batches);
/* A decision that fits one batch is not split. */
void coordinator_batches_add(struct coordinator_batches *batches, const struct decision *decision);
/* As a batch of its own, which it must fit. */
void coordinator_batches_add_in_transaction(struct coordinator_batches *batches,
                                            const struct decision *decision, int64_t producer_id,
                                            int16_t producer_epoch);
/* Appends them all, of which there must be one, and is left empty. `last` is the last batch's
 * result. After a failure, some may be in the log. */
MUST_USE bool coordinator_batches_append(struct coordinator_batches *batches,
                                         struct partition *partition, int32_t leader_epoch,
                                         int64_t wall_ms, struct partition_appended *last,
                                         struct err *err);
