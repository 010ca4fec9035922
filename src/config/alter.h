/* config/alter.h: the rules for changing a topic's, a group's or a broker's dynamic settings. Copy
 * the stored settings, apply a request's operations to the copy, check the result, then record it.
 */
#pragma once

#include "config/broker_config.h"

/* A value travels in a record, as one string. */
enum { SETTING_MAX_VALUE_BYTES = INT16_MAX };

enum settings_scope { SCOPE_TOPIC, SCOPE_GROUP, SCOPE_BROKER, SCOPE_CLUSTER };

/* Numbered as in IncrementalAlterConfigs. */
enum config_operation { CONFIG_SET, CONFIG_DELETE, CONFIG_APPEND, CONFIG_SUBTRACT };

/* Applies one operation, which may be any number that a client sent. A list that is not set starts
 * from its default. Fails with INVALID_REQUEST for an unknown operation or a null value, and with
 * INVALID_CONFIG for an unknown key or for APPEND or SUBTRACT on what is not a list; so `settings`
 * never outgrows the table. */
MUST_USE bool settings_apply(struct properties *settings, enum settings_scope scope, int operation,
                             const char *key, const char *value, struct err *err);

/* Checks the whole of what a topic, a group, a broker or the cluster would have, with the code that
 * Kafka gives. `config` supplies the values that are not among them. */
MUST_USE bool settings_check(const struct properties *settings, enum settings_scope scope,
                             const struct broker_config *config, struct err *err);
