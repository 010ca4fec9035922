/* controller/features.h: the level of klamm.version (metadata/levels.h), and the voters'
 * registrations, which say what levels they support. */
#pragma once

#include "controller/controller.h"
#include "schema/broker_calls.h"

/* `kind` is "broker" or "controller". Fails with UNSUPPORTED_VERSION. */
MUST_USE bool check_level_is_supported(int16_t level, const char *kind, int32_t node_id,
                                       int16_t min_level, int16_t max_level, struct err *err);

/* A voter that has been replaced stays registered. controller.quorum.bootstrap.servers gives no
 * ids, so with that any node may be one. */
bool may_be_voter(const struct broker_config *config, int32_t node_id);

/* Fails with INVALID_REGISTRATION or UNSUPPORTED_VERSION. */
MUST_USE bool controller_register_voter(const struct controller *controller,
                                        const struct register_controller_request *request,
                                        struct controller_step *step, struct err *err);

/* Every broker that is registered, even if it is not running, and every voter must support the
 * level. Fails with INVALID_UPDATE_VERSION. */
MUST_USE bool controller_set_level(const struct controller *controller, int16_t level,
                                   bool allows_downgrade, struct controller_step *step,
                                   struct err *err);
/* `own_level` is that of klamm.version once the step's records so far have been replayed. */
MUST_USE bool controller_set_transaction_version(const struct controller *controller,
                                                 int16_t own_level, int16_t level,
                                                 bool allows_downgrade,
                                                 struct controller_step *step, struct err *err);
