/* Expands the .def files into tables. The macros here are further options for their rows. */
#include "base/text.h"
#include "config/connections.h"
#include "config/logging.h"
#include "config/setting_rows.h"

#include <ctype.h>
#include <strings.h>

#define NEVER "9223372036854775807"
#define MAX_THREADS 1024

#define DYNAMIC .is_dynamic = true
#define FROM(broker_key) .synonyms = {{broker_key}}
#define DEFAULT_FOR(topic_key) DYNAMIC, .doc = "The default " topic_key "."
#define BOUNDED(kind, key)                                                                         \
    FROM("group." kind "." key), .floor_key = "group." kind ".min." key,                           \
        .ceiling_key = "group." kind ".max." key
#define GROUP_DEFAULT(group_key) .doc = "The default " group_key "."
#define GROUP_FLOOR(group_key) .doc = "The least " group_key "."
#define GROUP_CEILING(group_key) .doc = "The greatest " group_key "."

#define GZIP_LEVELS                                                                                \
    BETWEEN(-1, 9), .is_valid = is_not_zero, .expected = "-1, or a level from 1 to 9"
#define RETENTION_TIME                                                                             \
    .is_valid = is_not_zero, .expected = "a whole number above 0, or -1 for no limit"
#define POOL_SIZE                                                                                  \
    AT_LEAST(-1), .is_valid = is_not_zero, .expected = "a whole number above 0, or -1 for 10"
#define TAG_LIST .is_valid = is_tag_list, .expected = "a list of at most 15 different tags"
#define REPLICA_LIST .is_valid = is_replica_list, .expected = "*, or a list of PARTITION:BROKER"

#define EARLY_START "Only a controller's listeners open before the ACLs are loaded."
#define JVM_TUNING "It tunes a part of Kafka that Klamm does not have."
#define NO_DEAD_LETTERS "Klamm's share groups have no dead letter queues."
#define NO_DELETE_DELAY "Klamm frees a deleted segment when its last reader is done."
#define NO_JAVA "Klamm cannot load Java classes."
#define NO_PREALLOCATION "Klamm never preallocates segments."
#define NO_TWO_PHASE_COMMIT                                                                        \
    "Kafka 4.4 serves no request that asks for two-phase commit, nor does Klamm."
#define NO_WARMUPS "Klamm's streams groups have no warm-up tasks."
#define NO_WINDOWS "Klamm paces replication evenly, with no windows."
#define OWN_JOURNAL "Klamm keeps metadata in a journal of its own."
#define OWN_METRICS "Klamm serves its metrics on http.listener."
#define ANY_NEW_STORE "Klamm takes any new key store that it can use."
#define JAVA_SECURITY "It chooses among Java's providers of cryptography, and Klamm uses OpenSSL."
#define NO_DELEGATION "Klamm has no delegation tokens."
#define NO_KERBEROS "Klamm has no Kerberos."
#define OWN_TOKENS                                                                                 \
    "Klamm gets tokens only from a file or by client credentials, at a pace of its own, and uses " \
    "no scopes."

static const struct setting_choice cleanup_policies[] = {
    {"delete", CLEANUP_DELETE}, {"compact", CLEANUP_COMPACT}, {0}};

static const struct setting_choice compression_types[] = {
    {"producer", TOPIC_COMPRESSION_PRODUCER},
    {"uncompressed", TOPIC_COMPRESSION_NONE},
    {"gzip", TOPIC_COMPRESSION_GZIP},
    {"snappy", TOPIC_COMPRESSION_SNAPPY},
    {"lz4", TOPIC_COMPRESSION_LZ4},
    {"zstd", TOPIC_COMPRESSION_ZSTD},
    {0},
};

static const struct setting_choice timestamp_types[] = {
    {"CreateTime", TOPIC_CREATE_TIME}, {"LogAppendTime", TOPIC_LOG_APPEND_TIME}, {0}};

static const struct setting_choice process_roles[] = {{"broker", 1}, {"controller", 2}, {0}};

static const struct setting_choice placer_priorities[] = {{"rack", 1}, {"broker", 2}, {0}};

static const struct setting_choice replica_selectors[] = {
    {"org.apache.kafka.common.replica.RackAwareReplicaSelector", 1},
    {"RackAwareReplicaSelector", 1},
    {0},
};

static const struct setting_choice group_protocols[] = {
    {"classic", CLASSIC_PROTOCOL},
    {"consumer", CONSUMER_PROTOCOL},
    {"share", SHARE_PROTOCOL},
    {"streams", STREAMS_PROTOCOL},
    {0},
};

static const struct setting_choice share_assignors[] = {
    {"simple", 1}, {"org.apache.kafka.coordinator.group.assignor.SimpleAssignor", 1}, {0}};

static const struct setting_choice streams_assignors[] = {
    {"sticky", 1},
    {"org.apache.kafka.coordinator.group.streams.assignor.StickyTaskAssignor", 1},
    {0},
};

static const struct setting_choice streams_assignor_names[] = {{"sticky", 1}, {0}};

static const struct setting_choice isolation_levels[] = {
    {"read_uncommitted", SHARE_READ_UNCOMMITTED}, {"read_committed", SHARE_READ_COMMITTED}, {0}};

static bool is_authorizer(const char *value) {
    return !*value || text_equal(value, STANDARD_AUTHORIZER);
}

/* It becomes a folder's name in the tier. */
static bool is_cluster_id(const char *value) {
    size_t length = 0;
    while (isalnum((unsigned char)value[length]) || (value[length] && strchr("-_=", value[length])))
        length++;
    return !value[length] && length <= 100;
}

static bool is_not_empty(const char *value) { return *value; }

/* Not a list of choices, since its order counts. */
static bool is_assignor_list(const char *value) {
    static const char *names[] = {
        "uniform", "org.apache.kafka.coordinator.group.assignor.UniformAssignor", "range",
        "org.apache.kafka.coordinator.group.assignor.RangeAssignor"};
    struct arena arena = {0};
    struct text_list list = text_list_split(value, &arena);
    size_t good = 0;
    while (good < list.count &&
           text_list_holds((struct text_list){names, COUNT_OF(names)}, list.items[good]))
        good++;
    arena_free(&arena);
    return good == list.count && good > 0 && good <= COUNT_OF(names);
}

static bool is_tag_list(const char *value) {
    struct arena arena = {0};
    struct text_list list = text_list_split(value, &arena);
    size_t good = 0;
    while (good < MIN(list.count, MAX_RACK_AWARE_TAGS) && *list.items[good] &&
           !text_list_holds((struct text_list){list.items, good}, list.items[good]))
        good++;
    arena_free(&arena);
    return good == list.count;
}

static bool is_migration_policy(const char *value) {
    return strcasecmp(value, "bidirectional") == 0 || strcasecmp(value, "upgrade") == 0 ||
           strcasecmp(value, "downgrade") == 0 || strcasecmp(value, "disabled") == 0;
}

static bool is_offset_reset(const char *value) {
    struct share_reset reset;
    return share_reset_parse(value, &reset);
}

static bool is_not_zero(const char *value) {
    int64_t number;
    return text_to_i64(value, &number) && number != 0;
}

static bool is_replica(const char *text) {
    const char *colon = text + strspn(text, "0123456789");
    return *colon == ':' && colon[1 + strspn(colon + 1, "0123456789")] == '\0';
}

static bool is_replica_list(const char *value) {
    struct arena arena = {0};
    struct text_list list = text_list_split(value, &arena);
    size_t good = 0;
    while (good < list.count && is_replica(list.items[good]))
        good++;
    arena_free(&arena);
    return good == list.count || text_equal(value, "*");
}

#define CONFIG broker_config
static const struct setting broker_rows[] = {
#include "config/broker.def"
#include "config/broker_unused.def"
};
#undef CONFIG

#define CONFIG topic_config
static const struct setting topic_rows[] = {
#include "config/topic.def"
};
#undef CONFIG

#define CONFIG group_config
static const struct setting group_rows[] = {
#include "config/group.def"
};

const struct setting_table broker_settings = {broker_rows, COUNT_OF(broker_rows)};
const struct setting_table topic_settings = {topic_rows, COUNT_OF(topic_rows)};
const struct setting_table group_settings = {group_rows, COUNT_OF(group_rows)};
