/* config/principal_rules.h: ssl.principal.mapping.rules, which turn a certificate's subject into a
 * user's name. Threads: any. */
#pragma once

#include "base/buffer.h"
#include "base/err.h"

struct principal_rules;

/* Null text is DEFAULT. Fails with INVALID_CONFIG. */
MUST_USE struct principal_rules *principal_rules_parse(const char *text, struct err *err);
/* Takes NULL. */
void principal_rules_free(struct principal_rules *rules);

/* Appends what the first rule that matches the whole subject gives. False if none does. */
MUST_USE bool principal_rules_apply(const struct principal_rules *rules, const char *subject,
                                    struct buffer *name);
