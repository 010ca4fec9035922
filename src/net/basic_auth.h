/* net/basic_auth.h: the users of an HTTP server, and their logins by RFC 7617.
 * Threads: any number of readers. */
#pragma once

#include "config/security.h"
#include "net/address.h"

#define BASIC_AUTH_CHALLENGE "Basic realm=\"Klamm\", charset=\"UTF-8\""
#define BASIC_AUTH_REFUSAL "User cannot access the resource." /* Kafka's words. */

struct basic_auth {
    struct properties passwords; /* By user. There is at least one. */
    int64_t failure_delay_ms;
};

/* From a properties file of USER=PASSWORD. Both fail with INVALID_CONFIG. */
MUST_USE struct basic_auth *basic_auth_parse(const char *path, struct bytes contents,
                                             int64_t failure_delay_ms, struct err *err);
MUST_USE struct basic_auth *basic_auth_open(const char *path, int64_t failure_delay_ms,
                                            struct err *err);
/* Takes NULL. */
void basic_auth_close(struct basic_auth *auth);

enum login_verdict {
    LOGIN_ACCEPTED,
    LOGIN_MISSING,
    LOGIN_FAILED, /* The answer is to wait for the delay. */
};

/* Judges an Authorization header, which may be null, in a time that does not tell how near it came.
 * A failure is logged if there is a peer. A null `auth` accepts all. */
enum login_verdict basic_auth_judge(const struct basic_auth *auth, const char *header,
                                    const struct sockaddr *peer);
/* The header of the first user, on the heap. */
char *basic_auth_own_header(const struct basic_auth *auth);
