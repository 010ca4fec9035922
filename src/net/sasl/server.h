/* net/sasl/server.h: the server's side of one SASL login. Threads: one at a time. */
#pragma once

#include "net/sasl/scram.h"
#include "net/sasl/token_judge.h"

enum { SASL_MAX_USER_BYTES = 4096 };

/* What a listener judges logins of one mechanism by. Threads: any. */
struct sasl_authority {
    enum sasl_mechanism mechanism;
    struct properties options; /* PLAIN's users are among them. */
    struct token_judge *tokens;
    uint8_t secret[32]; /* From which a user who does not exist gets a salt. */
};

/* It may block. It is to be closed after a failure too. Fails with INVALID_CONFIG. */
MUST_USE bool sasl_authority_open(struct sasl_authority *authority,
                                  const struct properties *settings, const char *listener,
                                  enum sasl_mechanism mechanism, struct err *err);
void sasl_authority_close(struct sasl_authority *authority);

struct scram_credential {
    struct bytes salt, stored_key, server_key;
    int32_t iterations;
};

/* What a step needs of the world. */
struct sasl_world {
    int64_t wall_ms;
    /* What it gives is borrowed for that step. */
    bool (*find_credential)(const void *context, const char *user, enum sasl_mechanism mechanism,
                            struct scram_credential *credential);
    const void *context;
};

/* Set the first member, and zero the rest. */
struct sasl_server {
    const struct sasl_authority *authority;
    struct arena arena; /* The caller's to free. */

    const char *user;        /* Who it claims to be, once it has said. */
    int64_t expires_wall_ms; /* When its proof runs out, or 0. */

    /* Between its steps. */
    int step_count;
    const char *header, *nonce, *transcript;
    const char *refusal;
};

enum sasl_outcome { SASL_GOES_ON, SASL_SUCCEEDED, SASL_FAILED };

/* Takes the client's next message, and appends the answer. After a failure `err` is for the
 * operator: it may tell whether the user exists. */
enum sasl_outcome sasl_server_step(struct sasl_server *server, struct bytes message,
                                   const struct sasl_world *world, struct buffer *answer,
                                   struct err *err);
