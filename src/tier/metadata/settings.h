/* tier/metadata/settings.h: the settings under rlmm.config., and what they come to for each of the
 * three clients. Weakest first: defaults, the common keys, the client's own, and forced ones. */
#pragma once

#include "client/config.h"
#include "config/broker_config.h"

#define PARTITION_COUNT_KEY "remote.log.metadata.topic.num.partitions"
#define REPLICATION_FACTOR_KEY "remote.log.metadata.topic.replication.factor"

enum client_role { ADMIN_CLIENT, PRODUCER_CLIENT, CONSUMER_CLIENT, CLIENT_ROLE_COUNT };

struct client_entry {
    struct property property; /* With the key as the client knows it. */
    const char *source;       /* "default", "common", the client's name or "forced". */
    bool is_ignored;          /* It does nothing in this client. */
};

struct catalog_client {
    const char *name;
    ARRAY(struct client_entry) entries; /* By key. */
    struct client_config config;
    bool goes_to_own_address;
};

struct catalog_settings {
    const char *prefix;
    int32_t partition_count;
    int16_t replication_factor, min_isr;
    int64_t retention_ms, consume_wait_ms, init_timeout_ms, init_interval_ms;
    struct catalog_client clients[CLIENT_ROLE_COUNT];
    ARRAY(const char *) warnings; /* One for each key that does nothing. They quote no value. */
    struct properties idle_keys;  /* The same keys, each with only the reason. */
    struct arena arena;
};

/* The config is borrowed. Fails with INVALID_CONFIG, naming the key. */
MUST_USE struct catalog_settings *catalog_settings_read(const struct broker_config *config,
                                                        struct err *err);
/* The listener's HOST:PORT as bound, for the clients that were given no bootstrap.servers. */
void catalog_settings_set_own_address(struct catalog_settings *settings, const char *address);
/* If the failure is a broker's refusal, says instead which right on the topic that client's user
 * lacks, and where the client gets a user of its own. Yields false. */
bool catalog_explain_refusal(const struct catalog_settings *settings, enum client_role role,
                             const char *right, struct err *err);
/* Takes NULL. */
void catalog_settings_free(struct catalog_settings *settings);

/* Whether its value must not be shown. */
bool client_entry_is_secret(const struct client_entry *entry);
