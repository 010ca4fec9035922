/* Administers a Klamm or Apache Kafka cluster, over Kafka's protocol alone. <klamm/klamm.h> has the
 * conventions that every call follows. A function whose name ends in _at gives NULL past the end.
 */
#ifndef KLAMM_ADMIN_H
#define KLAMM_ADMIN_H

#include <klamm/group.h>
#include <klamm/klamm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The admin client */

/* Any number of threads may call it at once. Each call waits for its outcome. */
typedef struct klamm_admin klamm_admin;

/* This one struct will never grow. */
typedef struct klamm_property {
    const char *key;
    const char *value;
} klamm_property;

typedef struct klamm_admin_options {
    uint32_t struct_size;
    uint32_t property_count;
    /* As for Java's clients. Keys that mean nothing here are passed over. */
    const klamm_property *properties;
    /* "HOST:PORT,...". By default the property bootstrap.servers, or else localhost:9092. */
    const char *bootstrap_servers;
} klamm_admin_options;
#define KLAMM_ADMIN_OPTIONS_INIT {sizeof(klamm_admin_options), 0, NULL, NULL}

typedef struct klamm_call_options {
    uint32_t struct_size;
    int32_t timeout_ms; /* Retries included. By default the property default.api.timeout.ms. */
} klamm_call_options;
#define KLAMM_CALL_OPTIONS_INIT {sizeof(klamm_call_options), 0}

/* Checks the options. It connects at the first call that needs to. */
KLAMM_API klamm_error *klamm_admin_open(const klamm_admin_options *options, klamm_admin **admin);
/* No call on it may be under way. Takes NULL. */
KLAMM_API void klamm_admin_close(klamm_admin *admin);

/* Outcomes
 *
 * A call that acts on many partitions, topics or groups has an outcome for each, and itself fails
 * only if it could not be made. A caller that passes NULL for the list gets the first outcome's
 * error as the call's instead; the other items take effect all the same. A call takes at most
 * 100,000 items, and none twice. */

typedef struct klamm_outcome klamm_outcome;
/* NULL if this item succeeded. It belongs to the list. */
KLAMM_API const klamm_error *klamm_outcome_error(const klamm_outcome *outcome);
/* A topic's name, or a group's id. */
KLAMM_API const char *klamm_outcome_name(const klamm_outcome *outcome);
/* Each of these is -1, or NULL, where it is not known or the call has no such thing. */
KLAMM_API int32_t klamm_outcome_partition(const klamm_outcome *outcome);
KLAMM_API int64_t klamm_outcome_offset(const klamm_outcome *outcome);
KLAMM_API int32_t klamm_outcome_leader_epoch(const klamm_outcome *outcome);
KLAMM_API int64_t klamm_outcome_timestamp_ms(const klamm_outcome *outcome);
KLAMM_API int64_t klamm_outcome_lag(const klamm_outcome *outcome);
KLAMM_API const char *klamm_outcome_metadata(const klamm_outcome *outcome);

/* Owns its outcomes, which are sorted by name and partition. */
typedef struct klamm_outcome_list klamm_outcome_list;
KLAMM_API size_t klamm_outcome_list_count(const klamm_outcome_list *list);
/* NULL past the end. */
KLAMM_API const klamm_outcome *klamm_outcome_list_get(const klamm_outcome_list *list, size_t index);
/* NULL if there is none. The partition is -1 for a whole topic or a group. */
KLAMM_API const klamm_outcome *klamm_outcome_list_find(const klamm_outcome_list *list,
                                                       const char *name, int32_t partition);
/* Takes NULL. */
KLAMM_API void klamm_outcome_list_free(klamm_outcome_list *list);

/* The cluster */

typedef struct klamm_broker klamm_broker;
KLAMM_API int32_t klamm_broker_id(const klamm_broker *broker);
/* Any of KLAMM_BROKER_... */
KLAMM_API uint64_t klamm_broker_flags(const klamm_broker *broker);
KLAMM_API const char *klamm_broker_host(const klamm_broker *broker);
/* May be NULL. */
KLAMM_API const char *klamm_broker_rack(const klamm_broker *broker);
KLAMM_API int64_t klamm_broker_port(const klamm_broker *broker);
/* Registered, but stopped, out of reach or not yet ready. Kafka 3 does not list such brokers. */
#define KLAMM_BROKER_FENCED 1u

typedef struct klamm_voter klamm_voter;
KLAMM_API int32_t klamm_voter_id(const klamm_voter *voter);
/* Any of KLAMM_VOTER_... */
KLAMM_API uint64_t klamm_voter_flags(const klamm_voter *voter);
/* It has had all of the active controller's metadata within the last two seconds. */
#define KLAMM_VOTER_IN_SYNC 1u

typedef struct klamm_cluster klamm_cluster;
/* The active one, or -1. */
KLAMM_API int32_t klamm_cluster_controller_id(const klamm_cluster *cluster);
KLAMM_API uint32_t klamm_cluster_broker_count(const klamm_cluster *cluster);
/* 0 without an active controller. */
KLAMM_API uint32_t klamm_cluster_voter_count(const klamm_cluster *cluster);
KLAMM_API const char *klamm_cluster_id(const klamm_cluster *cluster);
/* Both are sorted by id. */
KLAMM_API const klamm_broker *klamm_cluster_broker_at(const klamm_cluster *cluster, size_t index);
KLAMM_API const klamm_voter *klamm_cluster_voter_at(const klamm_cluster *cluster, size_t index);
/* Why no controller is known, for people; or NULL. */
KLAMM_API const char *klamm_cluster_quorum_problem(const klamm_cluster *cluster);

/* It succeeds with the quorum down too, after waiting up to five seconds for a controller. The
 * brokers are then as one of them last heard. */
KLAMM_API klamm_error *klamm_admin_describe_cluster(klamm_admin *admin,
                                                    const klamm_call_options *options,
                                                    klamm_cluster **cluster);
/* Takes NULL. */
KLAMM_API void klamm_cluster_free(klamm_cluster *cluster);

/* Topics */

typedef struct klamm_partition klamm_partition;
KLAMM_API int32_t klamm_partition_index(const klamm_partition *partition);
/* A broker's id, or -1. */
KLAMM_API int32_t klamm_partition_leader(const klamm_partition *partition);
KLAMM_API int32_t klamm_partition_leader_epoch(const klamm_partition *partition);
KLAMM_API uint32_t klamm_partition_replica_count(const klamm_partition *partition);
KLAMM_API uint32_t klamm_partition_in_sync_replica_count(const klamm_partition *partition);
KLAMM_API const int32_t *klamm_partition_replicas(const klamm_partition *partition);
KLAMM_API const int32_t *klamm_partition_in_sync_replicas(const klamm_partition *partition);
/* Their brokers are down, or cannot use them. */
KLAMM_API const int32_t *klamm_partition_offline_replicas(const klamm_partition *partition);
KLAMM_API size_t klamm_partition_offline_replica_count(const klamm_partition *partition);

typedef struct klamm_topic klamm_topic;
KLAMM_API uint32_t klamm_topic_partition_count(const klamm_topic *topic);
/* Any of KLAMM_TOPIC_... */
KLAMM_API uint64_t klamm_topic_flags(const klamm_topic *topic);
KLAMM_API const char *klamm_topic_name(const klamm_topic *topic);
/* As Kafka's tools print it; NULL if the broker is too old to have ids. */
KLAMM_API const char *klamm_topic_id(const klamm_topic *topic);
/* By index. */
KLAMM_API const klamm_partition *klamm_topic_partition_at(const klamm_topic *topic, size_t index);
/* Why it could not be described, and so has no partitions; or NULL. */
KLAMM_API const klamm_error *klamm_topic_error(const klamm_topic *topic);
#define KLAMM_TOPIC_INTERNAL 1u

/* Owns its topics, which are sorted by name. */
typedef struct klamm_topic_list klamm_topic_list;
KLAMM_API size_t klamm_topic_list_count(const klamm_topic_list *list);
/* NULL past the end. */
KLAMM_API const klamm_topic *klamm_topic_list_get(const klamm_topic_list *list, size_t index);
/* Takes NULL. */
KLAMM_API void klamm_topic_list_free(klamm_topic_list *list);

/* Every topic, internal ones included. */
KLAMM_API klamm_error *klamm_admin_list_topics(klamm_admin *admin,
                                               const klamm_call_options *options,
                                               klamm_topic_list **list);
/* A topic that does not exist is in the list, with its klamm_topic_error(). */
KLAMM_API klamm_error *klamm_admin_describe_topics(klamm_admin *admin, const char *const *names,
                                                   size_t name_count,
                                                   const klamm_call_options *options,
                                                   klamm_topic_list **list);

typedef struct klamm_topic_options {
    uint32_t struct_size;
    int32_t timeout_ms;
    int32_t partition_count;    /* By default the broker's num.partitions. */
    int32_t replication_factor; /* By default the broker's default.replication.factor. */
    const klamm_property *settings;
    size_t setting_count;
} klamm_topic_options;
#define KLAMM_TOPIC_OPTIONS_INIT {sizeof(klamm_topic_options), 0, 0, 0, NULL, 0}

/* A change is committed when its call returns, but a broker may take a moment more to show it. */
KLAMM_API klamm_error *klamm_admin_create_topic(klamm_admin *admin, const char *name,
                                                const klamm_topic_options *options);
KLAMM_API klamm_error *klamm_admin_delete_topic(klamm_admin *admin, const char *name,
                                                const klamm_call_options *options);
/* Adds as many as give the topic `total_count` partitions. */
KLAMM_API klamm_error *klamm_admin_add_partitions(klamm_admin *admin, const char *name,
                                                  int32_t total_count,
                                                  const klamm_call_options *options);

/* Replicas */

typedef struct klamm_stored_replica klamm_stored_replica;
KLAMM_API int32_t klamm_stored_replica_partition(const klamm_stored_replica *replica);
/* Any of KLAMM_REPLICA_... */
KLAMM_API uint64_t klamm_stored_replica_flags(const klamm_stored_replica *replica);
KLAMM_API const char *klamm_stored_replica_topic(const klamm_stored_replica *replica);
KLAMM_API int64_t klamm_stored_replica_size_bytes(const klamm_stored_replica *replica);
/* It is the copy that a move between the broker's folders is making. */
#define KLAMM_REPLICA_FUTURE 1u

/* One of a broker's log.dirs. */
typedef struct klamm_folder klamm_folder;
KLAMM_API uint32_t klamm_folder_replica_count(const klamm_folder *folder);
/* Any of KLAMM_FOLDER_... */
KLAMM_API uint64_t klamm_folder_flags(const klamm_folder *folder);
KLAMM_API const char *klamm_folder_path(const klamm_folder *folder);
/* Both are of its disk, or -1. */
KLAMM_API int64_t klamm_folder_total_bytes(const klamm_folder *folder);
KLAMM_API int64_t klamm_folder_usable_bytes(const klamm_folder *folder);
KLAMM_API const klamm_stored_replica *klamm_folder_replica_at(const klamm_folder *folder,
                                                              size_t index);
#define KLAMM_FOLDER_FAILED 1u
#define KLAMM_FOLDER_CORDONED 2u

/* Owns its folders. */
typedef struct klamm_folder_list klamm_folder_list;
KLAMM_API size_t klamm_folder_list_count(const klamm_folder_list *list);
/* NULL past the end. */
KLAMM_API const klamm_folder *klamm_folder_list_get(const klamm_folder_list *list, size_t index);
/* Takes NULL. */
KLAMM_API void klamm_folder_list_free(klamm_folder_list *list);

KLAMM_API klamm_error *klamm_admin_describe_folders(klamm_admin *admin, int32_t broker_id,
                                                    const klamm_call_options *options,
                                                    klamm_folder_list **list);

/* This struct will never grow. */
typedef struct klamm_assignment {
    const char *topic;
    int32_t partition;
    uint32_t replica_count;
    const int32_t *replicas; /* The preferred leader first. */
} klamm_assignment;

/* Starts moving each partition to those brokers; or, where `replicas` is NULL, cancels any move. */
KLAMM_API klamm_error *klamm_admin_reassign(klamm_admin *admin, const klamm_assignment *assignments,
                                            size_t count, const klamm_call_options *options,
                                            klamm_outcome_list **outcomes);

typedef enum klamm_election {
    KLAMM_ELECTION_PREFERRED = 0, /* The first replica leads, if it is in sync. */
    KLAMM_ELECTION_UNCLEAN = 1,   /* Any live replica leads if none does, which may lose records. */
} klamm_election;

/* A partition that needs no election counts as a success. */
KLAMM_API klamm_error *klamm_admin_elect_leaders(klamm_admin *admin, klamm_election election,
                                                 const klamm_topic_partition *partitions,
                                                 size_t count, const klamm_call_options *options,
                                                 klamm_outcome_list **outcomes);

/* A move that is under way. Until it ends, the partition has the replicas of both lists. */
typedef struct klamm_reassignment klamm_reassignment;
KLAMM_API int32_t klamm_reassignment_partition(const klamm_reassignment *reassignment);
KLAMM_API uint32_t klamm_reassignment_from_count(const klamm_reassignment *reassignment);
KLAMM_API uint32_t klamm_reassignment_to_count(const klamm_reassignment *reassignment);
KLAMM_API const char *klamm_reassignment_topic(const klamm_reassignment *reassignment);
KLAMM_API const int32_t *klamm_reassignment_from(const klamm_reassignment *reassignment);
KLAMM_API const int32_t *klamm_reassignment_to(const klamm_reassignment *reassignment);

/* Owns its reassignments. */
typedef struct klamm_reassignment_list klamm_reassignment_list;
KLAMM_API size_t klamm_reassignment_list_count(const klamm_reassignment_list *list);
/* NULL past the end. */
KLAMM_API const klamm_reassignment *klamm_reassignment_list_get(const klamm_reassignment_list *list,
                                                                size_t index);
/* Takes NULL. */
KLAMM_API void klamm_reassignment_list_free(klamm_reassignment_list *list);

KLAMM_API klamm_error *klamm_admin_list_reassignments(klamm_admin *admin,
                                                      const klamm_call_options *options,
                                                      klamm_reassignment_list **list);

/* Settings */

typedef enum klamm_resource {
    KLAMM_RESOURCE_TOPIC = 1,   /* Named by its name. */
    KLAMM_RESOURCE_BROKER = 2,  /* Named by its id, in decimal. */
    KLAMM_RESOURCE_CLUSTER = 3, /* The dynamic defaults of all brokers. Its name is NULL. */
    KLAMM_RESOURCE_GROUP = 4,   /* Named by its id. The group need not exist. */
    /* The levels of a broker's loggers, which last until it stops. Named by its id. */
    KLAMM_RESOURCE_LOGGERS = 5,
} klamm_resource;

typedef enum klamm_source {
    KLAMM_SOURCE_OTHER = 0,
    KLAMM_SOURCE_TOPIC = 1,
    KLAMM_SOURCE_BROKER = 2,
    KLAMM_SOURCE_CLUSTER = 3,
    KLAMM_SOURCE_STATIC = 4, /* The broker's file, environment or command line. */
    KLAMM_SOURCE_DEFAULT = 5,
    KLAMM_SOURCE_GROUP = 8,
} klamm_source;

typedef struct klamm_setting klamm_setting;
/* A klamm_source. */
KLAMM_API int32_t klamm_setting_source(const klamm_setting *setting);
/* Any of KLAMM_SETTING_... */
KLAMM_API uint64_t klamm_setting_flags(const klamm_setting *setting);
KLAMM_API const char *klamm_setting_key(const klamm_setting *setting);
/* NULL if there is none, or it is sensitive. */
KLAMM_API const char *klamm_setting_value(const klamm_setting *setting);
#define KLAMM_SETTING_READ_ONLY 1u
#define KLAMM_SETTING_SENSITIVE 2u

/* Owns its settings, which are sorted by key. */
typedef struct klamm_setting_list klamm_setting_list;
KLAMM_API size_t klamm_setting_list_count(const klamm_setting_list *list);
/* NULL past the end. */
KLAMM_API const klamm_setting *klamm_setting_list_get(const klamm_setting_list *list, size_t index);
/* Takes NULL. */
KLAMM_API void klamm_setting_list_free(klamm_setting_list *list);

/* Every setting of a topic, broker or group; of the cluster, only those that are set. */
KLAMM_API klamm_error *klamm_admin_describe_settings(klamm_admin *admin, klamm_resource resource,
                                                     const char *name,
                                                     const klamm_call_options *options,
                                                     klamm_setting_list **list);
/* One setting of many topics. The list has an entry for each name, in their order; the value is
 * NULL for a topic that does not exist. */
KLAMM_API klamm_error *klamm_admin_describe_topics_setting(klamm_admin *admin,
                                                           const char *const *names,
                                                           size_t name_count, const char *key,
                                                           const klamm_call_options *options,
                                                           klamm_setting_list **list);
/* Sets each key, or unsets it if its value is NULL: all of them or none. The rest stay as they are.
 */
KLAMM_API klamm_error *klamm_admin_alter_settings(klamm_admin *admin, klamm_resource resource,
                                                  const char *name, const klamm_property *changes,
                                                  size_t change_count,
                                                  const klamm_call_options *options);

/* Offsets */

/* This struct will never grow. */
typedef struct klamm_offset {
    const char *topic;
    int32_t partition;
    int64_t offset;
} klamm_offset;

#define KLAMM_OFFSET_LATEST (-1)
#define KLAMM_OFFSET_EARLIEST (-2)
#define KLAMM_OFFSET_OF_MAX_TIMESTAMP (-3)
/* For tiered storage. The last two find -1 where there is no such offset, or the broker does not
 * yet know it. The very last fails with UNSUPPORTED_VERSION on a Kafka from before KIP-1023. */
#define KLAMM_OFFSET_EARLIEST_LOCAL (-4)
#define KLAMM_OFFSET_LATEST_TIERED (-5)
#define KLAMM_OFFSET_EARLIEST_PENDING_UPLOAD (-6)

/* Asks each partition's leader. A query's `offset` is one of those six, or a time in milliseconds
 * since 1970, which finds the first record at or after it, or -1. The property isolation.level says
 * whether a partition ends before its open transactions. */
KLAMM_API klamm_error *klamm_admin_list_offsets(klamm_admin *admin, const klamm_offset *queries,
                                                size_t count, const klamm_call_options *options,
                                                klamm_outcome_list **outcomes);

/* All that a classic, consumer or streams group has committed, with leader epochs and metadata. */
KLAMM_API klamm_error *klamm_admin_list_group_offsets(klamm_admin *admin, const char *group_id,
                                                      const klamm_call_options *options,
                                                      klamm_outcome_list **outcomes);
/* The group must have no members. If it does not exist, it is created. */
KLAMM_API klamm_error *klamm_admin_alter_group_offsets(klamm_admin *admin, const char *group_id,
                                                       const klamm_offset *offsets, size_t count,
                                                       const klamm_call_options *options,
                                                       klamm_outcome_list **outcomes);
/* The same, with the text that is kept beside each offset. Any of them, or the array, may be NULL
 * for none. */
KLAMM_API klamm_error *klamm_admin_commit_group_offsets(klamm_admin *admin, const char *group_id,
                                                        const klamm_offset *offsets,
                                                        const char *const *metadata, size_t count,
                                                        const klamm_call_options *options,
                                                        klamm_outcome_list **outcomes);
/* No member may be subscribed to their topics. */
KLAMM_API klamm_error *klamm_admin_delete_group_offsets(klamm_admin *admin, const char *group_id,
                                                        const klamm_topic_partition *partitions,
                                                        size_t count,
                                                        const klamm_call_options *options,
                                                        klamm_outcome_list **outcomes);

/* Where a share group starts in each partition, with its lag if the broker reports that. */
KLAMM_API klamm_error *klamm_admin_list_share_offsets(klamm_admin *admin, const char *group_id,
                                                      const klamm_call_options *options,
                                                      klamm_outcome_list **outcomes);
/* For both of these the share group must have no members. */
KLAMM_API klamm_error *klamm_admin_alter_share_offsets(klamm_admin *admin, const char *group_id,
                                                       const klamm_offset *offsets, size_t count,
                                                       const klamm_call_options *options,
                                                       klamm_outcome_list **outcomes);
KLAMM_API klamm_error *klamm_admin_delete_share_offsets(klamm_admin *admin, const char *group_id,
                                                        const char *const *topics, size_t count,
                                                        const klamm_call_options *options,
                                                        klamm_outcome_list **outcomes);

/* Groups */

/* Owns its groups. */
typedef struct klamm_group_list klamm_group_list;
KLAMM_API size_t klamm_group_list_count(const klamm_group_list *list);
/* NULL past the end. */
KLAMM_API const klamm_group *klamm_group_list_get(const klamm_group_list *list, size_t index);
/* Takes NULL. */
KLAMM_API void klamm_group_list_free(klamm_group_list *list);

/* Every group, sorted by id, with only its type, state and protocol type. It fails rather than
 * leave out the groups of a broker that does not answer. */
KLAMM_API klamm_error *klamm_admin_list_groups(klamm_admin *admin,
                                               const klamm_call_options *options,
                                               klamm_group_list **list);
/* Groups of any type, in the order asked. See klamm_group_error() for each. */
KLAMM_API klamm_error *klamm_admin_describe_groups(klamm_admin *admin, const char *const *ids,
                                                   size_t count, const klamm_call_options *options,
                                                   klamm_group_list **list);
/* Groups of any type that have no members, and their offsets. */
KLAMM_API klamm_error *klamm_admin_delete_groups(klamm_admin *admin, const char *const *ids,
                                                 size_t count, const klamm_call_options *options,
                                                 klamm_outcome_list **outcomes);

#ifdef __cplusplus
}
#endif

#endif
