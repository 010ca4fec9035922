/* net/sasl/token_supply.h: a client's bearer token, from a file or by OAuth's client credentials.
 * Threads: any. */
#pragma once

#include "config/security.h"

struct token_supply;

/* It asks for nothing yet. Fails with INVALID_CONFIG. */
MUST_USE struct token_supply *token_supply_open(const struct properties *settings,
                                                const struct properties *options, struct err *err);
/* Takes NULL. */
void token_supply_close(struct token_supply *supply);

/* One with some of its life left, which the caller frees. It may block. Fails as login_fetch(). */
MUST_USE char *token_supply_get(struct token_supply *supply, struct err *err);
