/* connect/setup/worker_config.h: a worker's settings, checked. Threads: any number of readers. */
#pragma once

#include "client/config.h"
#include "config/key_verdict.h"
#include "config/sources.h"
#include "os/confinement.h"

#define HTTPS_PREFIX "listeners.https."
#define ADMIN_HTTPS_PREFIX "admin.listeners.https."
#define ALLOWED_URLS_KEY "org.apache.kafka.sasl.oauthbearer.allowed.urls"

enum { MAX_REST_LISTENERS = 16 };

enum override_policy { OVERRIDE_ALL, OVERRIDE_NONE, OVERRIDE_PRINCIPAL, OVERRIDE_ALLOWLIST };

/* From the second on, sources' tasks are stored in transactions; in the third they write them. */
enum exactly_once { EXACTLY_ONCE_DISABLED, EXACTLY_ONCE_PREPARING, EXACTLY_ONCE_ENABLED };

struct rest_listener {
    struct host_port address; /* An empty host is every interface; port 0 is any free one. */
    bool serves_connectors, serves_admin, is_https;
};

struct worker_config {
#define SETTING(type, field, ...) SETTING_FIELD_##type field;
#define NO_FIELD(...)
#include "connect/setup/worker.def"
#undef SETTING
#undef NO_FIELD
    struct properties properties; /* All that were given. */
    struct config_host host;      /* For connectors' secrets. */
    struct client_config client;  /* For the worker's own topics and group. */
    enum override_policy override_policy;
    enum exactly_once exactly_once;
    struct rest_listener listeners[MAX_REST_LISTENERS]; /* The first serves connectors. */
    size_t listener_count;
    size_t advertised_listener; /* The index of the one that other workers are sent to. */
    bool advertises_https;
    const struct confinement *confinement; /* Of connectors' files. NULL if there is none. */
    struct arena arena;
};

/* Logs the keys that do nothing. Fails with INVALID_CONFIG. */
MUST_USE struct worker_config *worker_config_load(const struct config_sources *sources,
                                                  struct err *err);
struct key_verdict worker_judge_key(const struct property *entry, struct arena *arena);
/* Takes NULL. */
void worker_config_free(struct worker_config *config);

static inline bool worker_is_distributed(const struct worker_config *config) {
    return config->group_id != NULL;
}

const char *override_policy_name(enum override_policy policy);
/* Whether a connector may set this property of its clients. */
bool worker_allows_override(const struct worker_config *config, const char *key);
