/* config/broker_config.h: the settings in force on a node. A config never changes: a dynamic change
 * makes a new one. Hold one with shared_ref() and release it with shared_unref().
 * Threads: any. */
#pragma once

#include "base/shared.h"
#include "config/group_config.h"
#include "config/key_verdict.h"
#include "config/listeners.h"
#include "config/sources.h"
#include "config/topic_config.h"

enum { MAX_LOG_DIRS = 256 };

enum { MAX_VOTERS = 9 };

#define STANDARD_AUTHORIZER "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

/* Flags. Only the second has an effect. */
enum group_protocols {
    CLASSIC_PROTOCOL = 1,
    CONSUMER_PROTOCOL = 2,
    SHARE_PROTOCOL = 4,
    STREAMS_PROTOCOL = 8
};

struct voter {
    int32_t node_id; /* -1 from controller.quorum.bootstrap.servers, unless it is this node. */
    struct host_port address;
};

struct broker_config {
    struct shared shared;

#define SETTING(type, field, ...) SETTING_FIELD_##type field;
#define CHOICE(type, tag, field, ...) enum tag field;
#define NO_FIELD(...)
#include "config/broker.def"
#undef SETTING
#undef CHOICE
#undef NO_FIELD

    struct topic_config topic_defaults;
    struct group_config group_defaults;
    bool is_broker, is_controller;
    struct listener_configs listeners; /* There may be none for the controller. */
    const struct voter *voters;        /* None for a node that is alone. */
    size_t voter_count;
    /* At least one, as written but for a final slash. metadata_log_dir is never null. */
    struct text_list log_dirs;
    struct host_port http_listener; /* Its host is null when there is none. */
    bool is_http_listener_https;
    bool
        is_http_listener_auto; /* Its port is only the first to try, and the node may go without. */
    bool has_authorizer;
    struct text_list super_users;
    struct properties connection_overrides; /* Counts, by address. */

    /* What it was made from, weakest first. */
    struct properties static_settings, cluster_settings, broker_settings;
    struct arena arena;
};

/* The static settings. With no file they describe node 1 on localhost:9092, with its data in
 * ./klamm-data. Logs the keys that are ignored or unknown. Fails with INVALID_CONFIG, naming where
 * the value was written. */
MUST_USE struct broker_config *broker_config_load(const struct config_sources *sources,
                                                  struct err *err);
/* One of the `settings` that those sources gave. `config` is null if they were refused. */
struct key_verdict broker_judge_key(const struct broker_config *config,
                                    const struct properties *settings, const struct property *entry,
                                    struct arena *arena);

/* A new config from the static settings of `base`, the cluster-wide dynamic settings and this
 * broker's own; either may be null. It never fails: a stored value that this release cannot use
 * counts as unset. */
NEVER_NULL struct broker_config *broker_config_with_dynamic(const struct broker_config *base,
                                                            const struct properties *cluster,
                                                            const struct properties *broker);

/* The strongest value given for a key, or NULL if it is left at its default. */
const struct property *broker_config_find(const struct broker_config *config, const char *key);

static inline bool broker_config_is_set(const struct broker_config *config, const char *key) {
    return broker_config_find(config, key) != NULL;
}

/* Whether the value of a setting that takes a class is the path of a plug-in. */
bool names_a_library(const char *value);

static inline bool broker_config_has_placer_plugin(const struct broker_config *config) {
    return config->replica_placer_class_name && names_a_library(config->replica_placer_class_name);
}

#define CORDONS_KEY "cordoned.log.dirs"
/* `path` is one of the config's log_dirs. */
bool cordons_include(struct text_list cordoned, const char *path);
/* Fails with INVALID_CONFIG. */
MUST_USE bool cordons_check(const struct property *property, struct text_list log_dirs,
                            struct err *err);
/* For a value of auto.replica.rebalance.enable. Fails with INVALID_CONFIG. */
MUST_USE bool balancing_check(const struct broker_config *config, const struct property *property,
                              struct err *err);
