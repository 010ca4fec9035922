/* net/sasl/token_judge.h: decides whom a bearer token stands for, by its issuer's published keys.
 * Threads: any, but one at a time for token_judge_tend(). */
#pragma once

#include "config/security.h"

#include <stdatomic.h>

struct token_judge;

/* It reads the keys, which blocks. Keys that a web server cannot give now are no failure: until
 * they come, no token is good. Fails with INVALID_CONFIG. */
MUST_USE struct token_judge *token_judge_open(const struct properties *settings,
                                              const struct properties *options, struct err *err);
/* Takes NULL. */
void token_judge_close(struct token_judge *judge);
/* Reads the keys again if that is due. It blocks, and logs what goes wrong. */
void token_judge_tend(struct token_judge *judge, const atomic_bool *is_cancelled);

/* Returns the user. Fails with SASL_AUTHENTICATION_FAILED. */
MUST_USE const char *token_judge_admit(struct token_judge *judge, const char *token,
                                       int64_t wall_ms, struct arena *arena,
                                       int64_t *expires_wall_ms, struct err *err);
