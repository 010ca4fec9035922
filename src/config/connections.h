/* config/connections.h: the limits on connections that differ by address or by listener. */
#pragma once

#include "config/broker_config.h"

#define MAX_CONNECTIONS_KEY "max.connections"
#define CONNECTION_RATE_KEY "max.connection.creation.rate"
#define PER_ADDRESS_KEY "max.connections.per.ip"
#define OVERRIDES_KEY PER_ADDRESS_KEY ".overrides"

/* A numeric address as address_host() writes it, or NULL for any other text. */
const char *numeric_host_normalize(const char *text, struct arena *arena);

/* For broker_config_build(): the value of the overrides, which is valid, as counts by address. */
struct properties connection_overrides_read(const char *value);
bool connection_overrides_are_valid(const char *value);
/* Fails with INVALID_CONFIG if no address could connect. */
MUST_USE bool connections_check(const struct broker_config *config, struct err *err);

int32_t connections_allowed_from(const struct broker_config *config, const char *host);
/* The listener's own value of MAX_CONNECTIONS_KEY or CONNECTION_RATE_KEY, or INT32_MAX. */
int32_t connections_limit_of(const struct broker_config *config, const char *listener,
                             const char *key);
/* The row of either key after listener.name.NAME., or NULL. */
const struct setting *connections_find_prefixed(const char *key);
