/* postgresql/address.h: which server to reach and how, as libpq's keywords and values. No error
 * quotes a value, or anything else that might be part of a password. */
#pragma once

#include "text.h"

/* More than the keywords that libpq has. */
#define PG_MAX_KEYWORDS 96

/* Start from {arena}. Both arrays end with NULL. */
struct pg_address {
    klamm_arena *arena;
    const char *keywords[PG_MAX_KEYWORDS + 1], *values[PG_MAX_KEYWORDS + 1];
    const char *search_path; /* Or NULL. */
};

/* NULL if it is not set. */
const char *pg_address_get(const struct pg_address *address, const char *keyword);
/* Takes a postgresql://, postgres:// or jdbc:postgresql: URL. */
klamm_error *pg_address_add_url(struct pg_address *address, const char *url);
/* Takes a property of the JDBC driver, in place of what the URL said. */
klamm_error *pg_address_add_property(struct pg_address *address, const char *name,
                                     const char *value);
/* From connection.url and the other connection.* settings. On failure `key` is the one at fault. */
klamm_error *pg_address_add_config(struct pg_address *address, const klamm_config *config,
                                   const char **key);
