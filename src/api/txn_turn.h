/* api/txn_turn.h: what the handlers of a transactional producer's requests have in common. */
#pragma once

#include "server/request.h"
#include "txn/txns.h"

/* Whether the client may act as that producer, whose id may not be empty. */
enum kafka_code request_check_transactional_id(const struct request *req,
                                               const char *transactional_id);
/* The same for one who writes to a partition, which may not get to ask the coordinator. */
enum kafka_code request_check_writer(const struct request *req, const char *transactional_id,
                                     struct txn_producer producer);

/* Clients before a certain version of each API know fencing under another name. */
static inline int16_t txn_code_for_version(enum kafka_code code, int version,
                                           int first_version_with_fenced) {
    return (int16_t)(code == PRODUCER_FENCED && version < first_version_with_fenced
                         ? INVALID_PRODUCER_EPOCH
                         : code);
}

/* Has the coordinator `decide` the turn, with a fresh producer id if it wants one. Then `reply`
 * gets the answer, or the failure in its place, and ends the request. */
void request_take_turn(struct request *req, struct txn_turn turn,
                       void (*decide)(struct txns *txns, struct txn_turn *turn,
                                      struct decision *decision),
                       void (*reply)(struct request *req, enum kafka_code code,
                                     struct txn_producer next));
