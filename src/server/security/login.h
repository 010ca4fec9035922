/* server/security/login.h: who is at the other end of a connection to a secured listener. With SASL
 * that is whoever has logged in, and else whom the certificate names. Threads: the connection's
 * loop. */
#pragma once

#include "net/channel.h"
#include "server/request.h"
#include "server/security/gates.h"

struct login;

NEVER_NULL struct login *login_new(const struct gate *gate, const struct channel *channel);
/* Takes NULL. */
void login_free(struct login *login);

/* The largest frame that it may send now, if that is below the usual limit. */
int32_t login_limit_frame(const struct login *login, int32_t limit_bytes);
/* After a SaslHandshake of version 0, messages come and go with nothing around them. */
bool login_is_bare(const struct login *login);
/* Whether the request, whose API is known, may be started. It sets the request's principal. After a
 * failure the connection is to be closed. */
MUST_USE bool login_admit(struct login *login, struct request *req, struct err *err);

/* For the two APIs of SASL, where `login` is NULL on a plaintext listener. */

struct login_answer {
    struct err err;  /* Its message is fit for the client. */
    bool must_close; /* The request is then to be ended by login_turn_away(). */
    struct text_list mechanisms;
    struct bytes message;
    int64_t lifetime_ms;
};

MUST_USE bool login_begin(struct login *login, struct request *req, const char *mechanism,
                          struct login_answer *answer);
MUST_USE bool login_go_on(struct login *login, struct request *req, struct bytes message,
                          struct login_answer *answer);
/* After the listener's delay, it replies and closes the connection. */
void login_turn_away(struct login *login, struct request *req, const void *response);
