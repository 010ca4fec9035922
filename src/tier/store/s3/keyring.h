/* tier/store/s3/keyring.h: the keys in use, renewed before they expire. One caller renews them
 * while the others go on with the old ones. Threads: any. */
#pragma once

#include "tier/store/s3/key_source.h"

struct keyring;

/* Borrows both. */
NEVER_NULL struct keyring *keyring_new(const struct key_source *source,
                                       struct connections *connections);
/* Takes NULL. */
void keyring_free(struct keyring *keyring);

/* Copies them into the arena. */
MUST_USE bool keyring_get(struct keyring *keyring, const struct store_call *call,
                          struct arena *arena, struct aws_keys *keys, struct err *err);
/* S3 has refused these keys, so the next caller is to ask for new ones. */
void keyring_doubt(struct keyring *keyring, const struct aws_keys *keys);

/* How long new keys are used before others are asked for. */
int64_t keyring_pause_ms(int64_t expires_wall_ms, int64_t wall_ms);
