/* controller/brokers.h: brokers joining the cluster, and the leaderships that follow them. */
#pragma once

#include "controller/controller.h"
#include "schema/metadata_record.h"

/* Records a new run of a broker, fenced, and returns its epoch; the registration's own epoch and
 * flag are not read. What the previous run led loses its leader, so that the new one leads in a new
 * leader epoch, by which clients can tell if it came back with less than it had. */
int64_t controller_register_broker(const struct controller *controller,
                                   const struct broker_record *registration,
                                   struct controller_step *step);

/* Lets a broker serve, and lead those partitions that were waiting for it. Fails with
 * BROKER_ID_NOT_REGISTERED or STALE_BROKER_EPOCH. */
MUST_USE bool controller_unfence_broker(const struct controller *controller, int32_t broker_id,
                                        int64_t broker_epoch, struct controller_step *step,
                                        struct err *err);
