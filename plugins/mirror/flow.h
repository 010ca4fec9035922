/* mirror/flow.h: what every mirror connector and task has: a source cluster, a target cluster, and
 * the settings that say how to reach them and what to call things. */
#pragma once

#include "naming.h"

#include <klamm/clients.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

#define MIRROR_CLASS(name) "org.apache.kafka.connect.mirror." name
#define MIRROR_NO_JAVA "Klamm cannot load Java classes."

/* clang-format off */
#define MIRROR_FACTOR_KEY(name, type, default_value, topics)                                       \
    {name, type, default_value, "Replicas of " topics "; -1 leaves that to the broker.",           \
     .min = -1, .max = INT16_MAX}

/* NAME.enabled and NAME.interval.seconds, for mirror_timer_new(). */
#define MIRROR_TIMER_KEYS(name, is_enabled, seconds, what)                                         \
    {name ".enabled", KLAMM_KEY_BOOLEAN, is_enabled, "Whether to " what "."},                      \
    {name ".interval.seconds", KLAMM_KEY_LONG, seconds, "How often to " what "; -1 is never."}

/* A name from before Kafka 4. To pass over it would copy what it excludes. */
#define MIRROR_OLD_KEY(stem)                                                                       \
    {stem ".blacklist", KLAMM_KEY_LIST, NULL, "It is now called " stem ".exclude.",                \
     KLAMM_KEY_REFUSED}

#define MIRROR_FLOW_KEYS                                                                           \
    {"source.cluster.alias", KLAMM_KEY_STRING, NULL, "The name of the cluster that is copied."},   \
    {"target.cluster.alias", KLAMM_KEY_STRING, "target", "The name of the worker's cluster."},     \
    {"source.cluster.bootstrap.servers", KLAMM_KEY_LIST, NULL, "Brokers of the source."},          \
    {"target.cluster.bootstrap.servers", KLAMM_KEY_LIST, NULL, "Brokers of the target."},          \
    {"replication.policy.class", KLAMM_KEY_CLASS, MIRROR_CLASS("DefaultReplicationPolicy"),        \
     "Whether a copy's name begins with the source's alias, or is the same as the original's.",    \
     .choices = MIRROR_CLASS("DefaultReplicationPolicy") ","                                       \
                MIRROR_CLASS("IdentityReplicationPolicy")},                                        \
    {"replication.policy.separator", KLAMM_KEY_STRING, ".", "What follows an alias in a name."},   \
    {"replication.policy.internal.topic.separator.enabled", KLAMM_KEY_BOOLEAN, "true",             \
     "Whether the mirror's own topics are named with that separator too, or with dots."},          \
    {"admin.timeout.ms", KLAMM_KEY_LONG, "60000", "How long an admin request may take.",           \
     .min = 1, .max = INT32_MAX},                                                                  \
    {"security.protocol", KLAMM_KEY_STRING, "PLAINTEXT",                                           \
     "Klamm's client speaks only PLAINTEXT: it has neither TLS nor SASL.", KLAMM_KEY_REFUSED},     \
    {"forwarding.admin.class", KLAMM_KEY_CLASS, "org.apache.kafka.clients.admin.ForwardingAdmin",  \
     MIRROR_NO_JAVA, KLAMM_KEY_REFUSED},                                                           \
    {"metric.reporters", KLAMM_KEY_LIST, "", MIRROR_NO_JAVA, KLAMM_KEY_REFUSED}

/* For the connectors that choose topics, and write or read offset syncs. */
#define MIRROR_TOPIC_KEYS                                                                          \
    {"enabled", KLAMM_KEY_BOOLEAN, "true", "Whether the connector does anything."},                \
    {"topics", KLAMM_KEY_LIST, ".*", "Patterns of the topics to mirror.", KLAMM_KEY_PATTERN},      \
    {"topics.exclude", KLAMM_KEY_LIST, "mm2.*\\.internal,.*\\.replica,__.*",                       \
     "Patterns of topics to leave out all the same.", KLAMM_KEY_PATTERN},                          \
    MIRROR_OLD_KEY("topics"),                                                                      \
    {"topic.filter.class", KLAMM_KEY_CLASS, MIRROR_CLASS("DefaultTopicFilter"), MIRROR_NO_JAVA,    \
     KLAMM_KEY_REFUSED},                                                                           \
    {"emit.offset-syncs.enabled", KLAMM_KEY_BOOLEAN, "true",                                       \
     "Whether to record where records went, which checkpoints need."},                             \
    {"offset-syncs.topic.location", KLAMM_KEY_STRING, "source",                                    \
     "The cluster that holds the offset syncs.", .choices = "source,target"},                      \
    {"consumer.poll.timeout.ms", KLAMM_KEY_LONG, "1000",                                           \
     "The longest wait for records; at most a second is used.", .min = 0, .max = INT64_MAX}
/* clang-format on */

/* The codes of Kafka's that the mirror tells apart. */
enum {
    MIRROR_UNKNOWN_TOPIC = 3,
    MIRROR_UNKNOWN_MEMBER_ID = 25,
    MIRROR_TOPIC_ALREADY_EXISTS = 36,
    MIRROR_INVALID_PARTITIONS = 37,
    MIRROR_INVALID_REPLICATION_FACTOR = 38,
    MIRROR_INVALID_CONFIG = 40,
};

/* Of one connector's partitions, or groups. */
enum { MIRROR_MAX_ITEMS = 100000 };

enum mirror_side { MIRROR_SOURCE, MIRROR_TARGET };

/* Names that match one list of patterns and not another. */
struct mirror_filter {
    klamm_pattern *included, *excluded;
};

struct mirror_flow {
    klamm_context *context;
    const klamm_config *config;
    klamm_arena *arena;   /* It lasts as long as the flow. */
    klamm_arena *scratch; /* For one callback. */
    struct mirror_naming naming;
    struct mirror_filter topics;
    enum mirror_side syncs_side;
    const char *syncs_topic;
    int64_t poll_timeout_ms;
    klamm_admin *admins[2]; /* By side. */
};

/* For a class's `check`. */
void mirror_check_names(klamm_config *config);
void mirror_check_factor(klamm_config *config, const char *key);
void mirror_check_clients(klamm_config *config, enum mirror_side side);
/* Whether the consumer of the source's topics reads only what is committed. */
bool mirror_reads_committed(const klamm_config *config);

/* Makes a zeroed `*state` of that size, whose first member must be a flow, and opens the flow. */
klamm_error *mirror_flow_open(klamm_context *context, const klamm_config *config, size_t state_size,
                              void **state);
/* Frees the state that holds it too. */
void mirror_flow_close(struct mirror_flow *flow);

/* Gives `flow->admins[side]` a client. */
klamm_error *mirror_flow_lend_admin(struct mirror_flow *flow, enum mirror_side side);
klamm_error *mirror_flow_lend_producer(struct mirror_flow *flow, enum mirror_side side,
                                       klamm_producer **producer);
/* One for the mirror's own topics reads all that there is, whatever the user has set. */
klamm_error *mirror_flow_lend_consumer(struct mirror_flow *flow, enum mirror_side side,
                                       bool is_for_own_topic, const klamm_offset *starts,
                                       size_t start_count, klamm_consumer **consumer);

/* Whether the topic may be copied at all: it is not internal, and did not come from the target. */
bool mirror_flow_allows(const struct mirror_flow *flow, const char *topic);
/* Makes one of the mirror's own topics, unless it is there. */
klamm_error *mirror_flow_create_own_topic(struct mirror_flow *flow, enum mirror_side side,
                                          const char *name, const char *factor_key);
/* For klamm_topic_options. */
int32_t mirror_flow_factor(const struct mirror_flow *flow, const char *key);
/* Says which cluster an error came from, and returns it. Takes NULL. */
klamm_error *mirror_flow_blame(const struct mirror_flow *flow, enum mirror_side side,
                               klamm_error *error);
/* Logs an error that the mirror goes on after, and frees it. Takes NULL. */
void mirror_flow_warn_take(const struct mirror_flow *flow, klamm_error *error);

/* NULL if the list has none of that name. */
const klamm_topic *mirror_find_topic(const klamm_topic_list *list, const char *name);

/* Either key may be NULL: then everything is included, or nothing excluded. */
klamm_error *mirror_filter_open(struct mirror_flow *flow, const char *include_key,
                                const char *exclude_key, struct mirror_filter *filter);
bool mirror_filter_passes(const struct mirror_filter *filter, const char *name);
void mirror_filter_close(struct mirror_filter *filter);

/* For a class's `check_offset`. The partition must have those strings, and a partition's number if
 * asked. Only the source connector's offsets may be other than 0. */
struct mirror_offset_form {
    const char *strings[2];
    bool has_partition, is_always_zero;
};
klamm_error *mirror_check_offset(struct mirror_offset_form form, const klamm_value *partition,
                                 const klamm_value *offset);
/* Marks the offset 0, which is all that checkpoints and heartbeats keep. */
klamm_error *mirror_mark_zero(klamm_context *context, const klamm_value *pairs, size_t pair_count);
