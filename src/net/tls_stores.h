/* net/tls_stores.h: reads the keys and certificates that settings name, in PEM or PKCS12. Both
 * functions read files, and fail with INVALID_CONFIG. */
#pragma once

#include "base/array.h"
#include "config/security.h"
#include "net/openssl_library.h"

/* A zeroed one is empty. */
struct tls_store {
    EVP_PKEY *key;
    ARRAY(X509 *) certificates; /* With a key, its own comes first. */
};

/* Each leaves the store empty if none is set. It is to be freed after a failure too. */
MUST_USE bool tls_store_read_keys(struct tls_store *store, const struct properties *settings,
                                  struct err *err);
MUST_USE bool tls_store_read_trust(struct tls_store *store, const struct properties *settings,
                                   struct err *err);
void tls_store_free(struct tls_store *store);
