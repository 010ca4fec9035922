/* console/entry.h: who may use the console, and as whom it then asks the cluster.
 *
 * It never has an identity of its own. It is anonymous where anyone may be; else it is the user who
 * has logged in, by a listener's own SASL; and where that cannot be done it shows nothing. */
#pragma once

#include "config/security.h"
#include "console/console.h"

#include <klamm/admin.h>

enum entry_kind { ENTRY_SHUT, ENTRY_OPEN, ENTRY_BY_LOGIN };

/* It does not change once it is decided. */
struct entry {
    enum entry_kind kind;
    const char *refusal;         /* Why it is shut, and what to do. */
    struct text_list mechanisms; /* Those that take a password. */
    struct properties client;    /* How to reach the listener. It has no key and no login. */
    ARRAY(const char *) hosts;   /* The names that a browser may know this node by. */
    struct arena arena;
};

void entry_decide(struct entry *entry, const struct broker_config *config,
                  const struct address *http, const struct console_endpoint *endpoints,
                  size_t endpoint_count);
void entry_free(struct entry *entry);

/* Whether to answer a request with that Host header. Someone else's page can point a name of its
 * own at this node, and then read it from a browser inside the network; an address cannot be used
 * so.
 */
bool entry_knows_host(const struct entry *entry, const char *header, struct arena *arena);

/* The properties of a client that logs in so, for the caller to free. */
struct properties entry_client_of(const struct entry *entry, const char *mechanism,
                                  const char *user, const char *password);
/* It connects at the first call. */
MUST_USE klamm_admin *entry_open_admin(const struct properties *client, struct err *err);
