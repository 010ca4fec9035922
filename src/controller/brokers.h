/* controller/brokers.h: brokers joining and leaving the cluster, and what that does to partitions.
 * A broker registers fenced, and while it is fenced it neither leads nor is in sync. */
#pragma once

#include "controller/controller.h"
#include "schema/broker_calls.h"

enum { MAX_BROKER_ENDPOINTS = 256 };

/* Records a new run of a broker, or finds the record of this one. `is_local` says that it is in the
 * controller's own process, so that no other run can have a right to the id. Fails with
 * INCONSISTENT_CLUSTER_ID, UNSUPPORTED_VERSION, INVALID_REGISTRATION or, for as long as another
 * node is using the id, DUPLICATE_BROKER_REGISTRATION. */
MUST_USE bool controller_register_broker(const struct controller *controller,
                                         const struct register_broker_request *request,
                                         bool is_local, struct controller_step *step,
                                         int64_t *broker_epoch, struct err *err);

/* The registration that a broker's request names. Fails with BROKER_ID_NOT_REGISTERED or
 * STALE_BROKER_EPOCH; or with NOT_CONTROLLER if only a later controller can have made it. */
const struct broker_state *controller_identify_broker(const struct controller *controller,
                                                      int32_t broker_id, int64_t broker_epoch,
                                                      struct err *err);

/* Renews the session, and unfences or shuts down the broker as it asks. Fails as above. */
MUST_USE bool controller_heartbeat(const struct controller *controller,
                                   const struct broker_heartbeat_request *request,
                                   struct controller_step *step, bool *is_fenced, struct err *err);

/* For one that is not fenced. */
void controller_fence_broker(const struct controller *controller, const struct broker_state *broker,
                             struct controller_step *step);

/* Its replicas stay assigned to it. Fails with BROKER_ID_NOT_REGISTERED. */
MUST_USE bool controller_unregister_broker(const struct controller *controller, int32_t broker_id,
                                           struct controller_step *step, struct err *err);
