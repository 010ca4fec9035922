/* net/sasl/jwt.h: signed JSON web tokens (RFC 7515, 7519), and the keys that check them (RFC 7517).
 * OpenSSL must have been loaded. Threads: any. */
#pragma once

#include "base/arena.h"
#include "net/sasl/jansson_library.h"

struct jwt {
    json_t *header, *claims; /* Objects, which last as long as the arena. */
    struct bytes signed_part, signature;
};

/* It checks nothing but the form, and borrows the text. Fails with SASL_AUTHENTICATION_FAILED. */
MUST_USE bool jwt_parse(const char *text, struct arena *arena, struct jwt *jwt, struct err *err);
/* A claim such as "exp", in milliseconds. False if it is not a number. */
MUST_USE bool jwt_read_time(const struct jwt *jwt, const char *claim, int64_t *wall_ms);

/* Hold one with shared_ref(). */
struct jwks;

/* It keeps the RSA and EC keys that are for signing, of which there must be one. */
MUST_USE struct jwks *jwks_parse(struct bytes json, struct err *err);
/* Fails with SASL_AUTHENTICATION_FAILED. `*lacks_key` is set if that is for want of its key. */
MUST_USE bool jwks_verify(const struct jwks *keys, const struct jwt *jwt, bool *lacks_key,
                          struct err *err);
