/* controller/replicas.h: what brokers say of replicas: a leader's proposals for the in-sync set,
 * and each broker's reports of its own. The broker has been through controller_identify_broker().
 */
#pragma once

#include "controller/controller.h"
#include "schema/broker_calls.h"

/* KIP-497 and KIP-903. A proposal whose epochs are current raises the partition epoch even when it
 * is refused: another copy may be on its way, which must not be accepted after the leader has
 * stopped waiting for the members that it names. So this decision may emit a record and fail. */
MUST_USE bool controller_alter_isr(const struct controller *controller, int32_t broker_id,
                                   const struct alter_isr_request_partition *proposal,
                                   struct controller_step *step, struct err *err);

/* Ignores a report of what is no longer that broker's replica. Fails with INVALID_REQUEST. */
MUST_USE bool controller_report_replica(const struct controller *controller, int32_t broker_id,
                                        const struct report_replicas_request_replica *report,
                                        struct controller_step *step, struct err *err);
