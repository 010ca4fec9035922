/* connect/setup/client_settings.h: the properties of the clients that run a connector's tasks. Over
 * the defaults lie the worker's producer.*, consumer.* or admin.*, and over those the connector's
 * producer.override.* and so on. */
#pragma once

#include "connect/setup/worker_config.h"
#include "connect/unit.h"

enum client_role { ROLE_PRODUCER, ROLE_DEAD_LETTER_PRODUCER, ROLE_CONSUMER, ROLE_ADMIN };

/* Such as "producer.override.". */
const char *client_override_prefix(enum client_role role);
/* `connector` holds its settings, or is NULL. The caller frees the result. */
struct properties client_settings_for(const struct worker_config *worker,
                                      const struct properties *connector, struct unit unit,
                                      enum client_role role);
/* For the worker's own dealings with the cluster that a source writes to. */
struct properties client_settings_for_store(const struct worker_config *worker,
                                            const struct properties *connector, const char *name);
/* The defaults alone, for a client that a plug-in is lent. */
struct properties client_settings_defaults(struct unit unit, enum client_role role);
/* Whether a client would take them. Fails with INVALID_CONFIG. */
MUST_USE bool client_settings_check(const struct properties *properties, struct err *err);
/* The same, once a producer's have been given a transactional id. */
MUST_USE bool client_settings_check_transactional(const struct properties *properties,
                                                  struct err *err);
void client_settings_make_transactional(struct properties *properties, const char *id);
