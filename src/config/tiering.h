/* config/tiering.h: the rules that tie the settings of tiered storage together. All fail with
 * INVALID_CONFIG. */
#pragma once

#include "config/broker_config.h"

/* A topic's own settings, each of which has passed setting_check(). */
MUST_USE bool tiering_check_topic(const struct properties *settings,
                                  const struct broker_config *broker, struct err *err);
/* What a node gives its topics by default. */
MUST_USE bool tiering_check_defaults(const struct broker_config *config, struct err *err);
/* That, and the rest of a node's static settings. */
MUST_USE bool tiering_check_node(const struct broker_config *config, struct err *err);

/* With -2 resolved; -1 for no limit. */
int64_t topic_local_retention_ms(const struct topic_config *config);
int64_t topic_local_retention_bytes(const struct topic_config *config);

/* Whether a key is under the prefix of the store or of the metadata manager. */
bool tiering_has_key(const struct properties *settings, const char *key);
/* Gives the fields that count threads values that can be used as they are. */
void tiering_settle_pools(struct broker_config *config);
/* If tiering is on, lets one broker hold its metadata, unless the settings say otherwise. */
void tiering_fit_to_one_broker(struct properties *settings);
