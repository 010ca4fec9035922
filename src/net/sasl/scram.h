/* net/sasl/scram.h: what both ends of SCRAM compute and parse (RFC 5802). As in Kafka, a password
 * is taken as it is, without SASLprep. OpenSSL must have been loaded. Threads: any. */
#pragma once

#include "base/arena.h"
#include "config/security.h"

enum {
    SCRAM_MAX_KEY_BYTES = 64,
    SCRAM_MIN_ITERATIONS = 4096,
    SCRAM_MAX_ITERATIONS = 16384,
    SCRAM_SALT_BYTES = 24, /* Of those that we choose. */
};

struct scram_key {
    uint8_t data[SCRAM_MAX_KEY_BYTES];
    size_t size;
};

static inline struct bytes scram_key_bytes(const struct scram_key *key) {
    return (struct bytes){key->data, key->size};
}

struct scram_keys {
    struct scram_key client, stored, server;
};

struct scram_key scram_hash(enum sasl_mechanism mechanism, struct bytes data);
struct scram_key scram_sign(enum sasl_mechanism mechanism, struct bytes key, struct bytes data);
/* It takes some milliseconds. */
struct scram_key scram_salt_password(enum sasl_mechanism mechanism, const char *password,
                                     struct bytes salt, int32_t iterations);
struct scram_keys scram_derive(enum sasl_mechanism mechanism, struct bytes salted_password);
/* XOR, of two keys of one size. */
struct scram_key scram_mix(struct scram_key key, struct bytes other);

/* Its time does not depend on where they differ. */
bool secrets_are_equal(struct bytes a, struct bytes b);
struct bytes random_secret(struct arena *arena, size_t size);

/* A message as text. NULL if it has a zero byte. */
char *sasl_text_of(struct bytes message, struct arena *arena);
/* Takes "N=VALUE" and any comma after it from the front, and returns the value. NULL, leaving the
 * text be, if it or the attribute is not there. */
const char *scram_take(const char **text, char name, struct arena *arena);
/* Null for null or malformed text. */
struct bytes sasl_from_base64(const char *text, struct arena *arena);
NEVER_NULL const char *sasl_to_base64(struct bytes bytes, struct arena *arena);
/* A user's name has "=2C" for a comma and "=3D" for an equals sign. */
NEVER_NULL const char *sasl_escape_name(const char *name, struct arena *arena);
/* NULL for null or malformed text. */
const char *sasl_unescape_name(const char *text, struct arena *arena);
/* Takes "n,," or "n,a=NAME," from the front. `*acts_as` is that name, or NULL. */
MUST_USE bool sasl_take_header(const char **text, const char **acts_as, struct arena *arena);
