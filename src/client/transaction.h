/* client/transaction.h: the transactions of a producer that has a transactional.id.
 *
 *     transaction_init(), and then any number of:
 *         transaction_begin(), producer_send()..., transaction_commit() or transaction_abort()
 *
 * A record that cannot be delivered dooms its transaction: calls fail until that is aborted, and
 * then the producer goes on. One that has been fenced stops for good.
 *
 * At a deadline or an interruption a call fails, but what it asked for goes on. The same call waits
 * for it again. Threads: any. */
#pragma once

#include "client/producer.h"

/* Fences every earlier producer of that id, and waits until its last transaction has ended. */
MUST_USE bool transaction_init(struct producer *producer, int64_t deadline_ms, struct err *err);
/* It asks no broker. */
MUST_USE bool transaction_begin(struct producer *producer, struct err *err);
/* Delivers the records first. */
MUST_USE bool transaction_commit(struct producer *producer, int64_t deadline_ms, struct err *err);
/* Drops the records that are not yet sent, and the deliveries that have not been taken. It fails
 * while the transaction is in doubt. */
MUST_USE bool transaction_abort(struct producer *producer, int64_t deadline_ms, struct err *err);

/* Whether a commit has been asked for, and no call has seen it end. */
bool transaction_is_committing(struct producer *producer);
/* Whether that may have taken effect. */
bool transaction_is_in_doubt(struct producer *producer);
/* Whether the error says no more than that the coordinator has ended the transaction or forgotten
 * the producer, or that another has taken its id. A new producer could then go on. */
bool transaction_was_taken_away(const struct err *err);
