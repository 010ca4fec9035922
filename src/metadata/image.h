/* metadata/image.h: the cluster's metadata at one point in the journal.
 *
 * Copying an image costs a few references, and a change to one copy is not seen in another and
 * costs in proportion to the change. Only metadata/replay.h changes one. A zeroed image is empty.
 * What a lookup returns lasts as long as that image; shared_ref() keeps it longer.
 * Threads: as for the trees in it. */
#pragma once

#include "base/arena.h"
#include "base/tree.h"
#include "base/uuid.h"
#include "config/broker_config.h"
#include "metadata/acls.h"

enum { NO_BROKER = -1, MAX_BROKERS = 4096, MAX_CLUSTER_ID_BYTES = 255 };

struct endpoint {
    const char *listener, *host;
    int32_t port;
    int16_t security_protocol;
};

struct broker_state {
    struct shared shared;
    int32_t id;
    int64_t epoch;              /* Rises with each registration. */
    struct uuid incarnation_id; /* Of one run of its process. */
    bool is_fenced;
    int16_t min_level, max_level; /* Of klamm.version. */
    const char *rack;             /* May be null. */
    struct endpoint *endpoints;
    struct uuid *directories;
    const char **directory_paths;  /* One for each of those. */
    const char *cordoned_log_dirs; /* As in its file. */
    int32_t endpoint_count, directory_count;
    struct arena arena;
};

struct controller_state {
    struct shared shared;
    int32_t id;
    struct endpoint endpoint;
    int16_t min_level, max_level;
    bool is_controller_only;
    struct arena arena;
};

struct log_end {
    int32_t broker_id;
    int32_t last_epoch; /* -1 for an empty log. */
    int64_t end_offset;
};

struct folder_choice {
    int32_t broker_id;
    struct uuid directory_id;
};

struct partition_state {
    struct shared shared;
    int32_t index;
    int32_t leader; /* In sync, or NO_BROKER when nobody is. */
    int32_t leader_epoch, partition_epoch;
    int32_t last_known_leader; /* While the in-sync set is empty; else NO_BROKER. */
    /* Nobody knows which replica has the most, as after a restore: each is to report where its log
     * ends, unless it is among `log_ends` already. */
    bool awaits_log_ends;
    int32_t log_end_count, folder_choice_count;
    struct log_end *log_ends;
    struct folder_choice *folder_choices; /* Where a placer wanted replicas to start. */
    int32_t replica_count, isr_count, elr_count, adding_count, removing_count, offline_count;
    /* All are subsets of the replicas, and are stored after them. */
    int32_t *isr;
    int32_t *elr;               /* Out of sync, yet holding every committed record (KIP-966). */
    int32_t *adding, *removing; /* During a reassignment. */
    int32_t *offline;           /* Reported by their brokers as unable to serve. */
    int32_t replicas[];
};

struct topic_state {
    struct shared shared;
    struct uuid id;
    struct tree partitions; /* Of struct partition_state, by index, from 0 with no gaps. */
    struct properties settings;
    char name[];
};

struct topic_name {
    struct shared shared;
    struct uuid id;
    char name[];
};

struct removed_topic {
    struct shared shared;
    struct uuid id;
    int64_t removed_at_ms;
};

/* As it will be once reassignments have ended. The leaders are the preferred ones. */
struct broker_load {
    struct shared shared;
    int32_t broker_id;
    int64_t replica_count, leader_count;
};

struct broker_settings {
    struct shared shared;
    int32_t broker_id; /* NO_BROKER for the whole cluster. */
    struct properties settings;
};

struct group_overrides {
    struct shared shared;
    struct properties settings; /* Never empty. */
    char group_id[];
};

struct image {
    int64_t sequence; /* Of the last journal entry in it. */
    char cluster_id[MAX_CLUSTER_ID_BYTES + 1];
    int16_t level;                   /* Of klamm.version; see metadata/levels.h. */
    int16_t transaction_version_lag; /* How far that feature has been set below its latest. */
    /* Both are 0 unless it descends from a restored backup. */
    int64_t restored_at_ms, backup_sequence;
    int64_t trial_began_at_ms; /* 0 below TRIAL_LEVEL. */
    int64_t next_producer_id;
    int64_t partition_count;
    struct tree brokers;         /* Of struct broker_state, by id. */
    struct tree controllers;     /* Of struct controller_state, by id. */
    struct tree topics;          /* Of struct topic_state, by id. */
    struct tree topic_names;     /* Of struct topic_name, by name. */
    struct tree folded_names;    /* The same, where '.' and '_' count as one character. */
    struct tree removed_topics;  /* Of struct removed_topic, by id. */
    struct tree broker_settings; /* Of struct broker_settings, by id. */
    struct tree group_overrides; /* Of struct group_overrides, by group id. */
    struct tree credentials;     /* Of struct credential, by user and mechanism. */
    struct tree quotas;          /* Of struct client_quota, by entity. */
    struct tree loads;           /* Of struct broker_load, by id: all that have a replica. */
    struct acls acls;
};

struct image image_copy(const struct image *image);
void image_free(struct image *image);

/* All return NULL for what is not there. */
const struct broker_state *image_find_broker(const struct image *image, int32_t id);
const struct controller_state *image_find_controller(const struct image *image, int32_t id);
const struct topic_state *image_find_topic(const struct image *image, const char *name);
const struct topic_state *image_find_topic_by_id(const struct image *image, struct uuid id);
/* The name of a topic that differs from `name` at most in '.' against '_'. */
const char *image_find_similar_name(const struct image *image, const char *name);
/* The dynamic settings of one broker, or of the cluster for NO_BROKER. */
const struct properties *image_find_broker_settings(const struct image *image, int32_t broker_id);
const struct properties *image_find_group_settings(const struct image *image, const char *group_id);
const struct partition_state *topic_find_partition(const struct topic_state *topic, int32_t index);
const struct log_end *partition_find_log_end(const struct partition_state *partition,
                                             int32_t broker_id);
const struct endpoint *broker_find_endpoint(const struct broker_state *broker,
                                            const char *listener);

/* The static settings of `base` under the image's dynamic ones, for the cluster and that node. */
struct broker_config *image_broker_config(const struct image *image,
                                          const struct broker_config *base);
struct broker_load image_broker_load(const struct image *image, int32_t broker_id);
bool image_has_removed_topic(const struct image *image, struct uuid id);
bool image_broker_is_active(const struct image *image, int32_t id);
bool brokers_include(const int32_t *brokers, int32_t count, int32_t id);

static inline int32_t topic_partition_count(const struct topic_state *topic) {
    return (int32_t)topic->partitions.count;
}

static inline bool partition_is_reassigning(const struct partition_state *partition) {
    return partition->adding_count > 0 || partition->removing_count > 0;
}

/* How many of its replicas, from the first on, it will have once any reassignment has ended. */
static inline int32_t partition_target_count(const struct partition_state *partition) {
    return partition->replica_count - partition->removing_count;
}

/* The orders of the trees above. The keys are an int32_t, a struct uuid or a string. */
tree_compare broker_compare_id, controller_compare_id, partition_compare_index, topic_compare_id,
    topic_name_compare, topic_name_compare_folded, removed_topic_compare_id,
    broker_settings_compare_id, group_overrides_compare_id;

/* Visits each topic that was added (`before` is NULL), removed (`after` is NULL) or changed. */
void image_diff_topics(const struct image *before, const struct image *after,
                       void (*visit)(void *context, const struct topic_state *before,
                                     const struct topic_state *after),
                       void *context);
/* The same for one topic's partitions, which are never removed. `before` may be NULL. */
void topic_diff_partitions(const struct topic_state *before, const struct topic_state *after,
                           void (*visit)(void *context, const struct partition_state *after),
                           void *context);
