/* api/production.h: one Produce request as it is carried out. produce.c checks and appends its
 * batches, production.c words the reply, and production_txn.c has those of transactions. */
#pragma once

#include "protocol/batch_validate.h"
#include "schema/produce.h"
#include "server/limits/inflation.h"
#include "server/partition_txn.h"
#include "server/request.h"
#include "server/txn/enlisting.h"

/* A transaction's first batch for a partition, which waits for the word of its coordinator. */
struct held_write {
    struct txn_partition name;
    struct uuid topic_id;
    struct partition *partition;
    struct txn_guard guard;
    struct batch batch;
    struct produce_response_partition *result;
};

struct production {
    struct request *req;
    const struct produce_request *in;
    struct produce_response *out;
    int64_t wall_ms;
    struct inflation inflation;
    int32_t failure_count;
    struct err first_failure;
    ARRAY(struct held_write) held;
    bool is_in_run; /* Its one batch, which the run will report on. */
};

/* Each of these three fills in one partition's result. `errors` may be NULL. */
void production_fail(struct production *production, const struct err *err,
                     const struct record_errors *errors, struct produce_response_partition *result);
/* For a partition of a topic that exists. */
void production_refuse(struct production *production, struct uuid topic_id, struct err *err,
                       const struct record_errors *errors,
                       struct produce_response_partition *result);
/* The reply then waits for as many replicas as the request asks. */
void production_accept(struct production *production, struct uuid topic_id,
                       struct partition *partition, const struct partition_appended *appended,
                       struct produce_response_partition *result);
/* Ends the request, now or once its writes are acknowledged. */
void production_finish(const struct production *production);

/* For a transactional batch. One that has to wait is copied, and added to `held`. */
MUST_USE bool production_append_or_hold(struct production *production, struct held_write write,
                                        struct err *err);
/* Asks the coordinator about those, appends them, and then finishes. */
void production_enlist(const struct production *production);
