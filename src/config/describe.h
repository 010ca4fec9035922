/* config/describe.h: settings as DescribeConfigs and CreateTopics report them. Everything returned
 * is in the arena or is constant, so it outlives the config. Secrets have null values. */
#pragma once

#include "config/broker_config.h"

/* Both are numbered as on the wire. */
enum config_resource_type {
    CONFIG_RESOURCE_TOPIC = 2,
    CONFIG_RESOURCE_BROKER = 4,
    CONFIG_RESOURCE_BROKER_LOGGER = 8,
    CONFIG_RESOURCE_CLIENT_METRICS = 16,
    CONFIG_RESOURCE_GROUP = 32,
};

enum config_source {
    CONFIG_SOURCE_TOPIC = 1,
    CONFIG_SOURCE_BROKER = 2,
    CONFIG_SOURCE_CLUSTER = 3,
    CONFIG_SOURCE_STATIC = 4,
    CONFIG_SOURCE_DEFAULT = 5,
    CONFIG_SOURCE_LOGGER = 6,
    CONFIG_SOURCE_GROUP = 8,
};

struct described_synonym {
    const char *name, *value;
    enum config_source source;
};

struct described_setting {
    const char *name, *value, *doc;
    enum config_source source;
    enum setting_type type;
    bool is_read_only, is_sensitive;
    struct described_synonym *synonyms; /* Every value that could apply, strongest first. */
    int32_t synonym_count;
};

struct described_settings {
    struct described_setting *items; /* By name. */
    int32_t count;
};

/* Every topic setting. `overrides` may be null. */
struct described_settings settings_describe_topic(const struct broker_config *config,
                                                  const struct properties *overrides,
                                                  struct arena *arena);
/* Only that one, if there is such a key; or all, for NULL. Tools ask for one of every topic. */
struct described_settings settings_describe_topic_key(const struct broker_config *config,
                                                      const struct properties *overrides,
                                                      const char *key, struct arena *arena);
/* Every group setting. */
struct described_settings settings_describe_group(const struct broker_config *config,
                                                  const struct properties *overrides,
                                                  struct arena *arena);
/* Every broker setting. */
struct described_settings settings_describe_broker(const struct broker_config *config,
                                                   struct arena *arena);
/* Only the cluster-wide dynamic settings that are set. */
struct described_settings settings_describe_cluster(const struct broker_config *config,
                                                    struct arena *arena);
