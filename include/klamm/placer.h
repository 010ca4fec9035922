/* A plug-in that chooses the brokers of new partitions. docs/placement.md tells how to use one.
 *
 * THIS INTERFACE IS UNSTABLE. Any release may change it, and then raises KLAMM_PLACER_ABI_VERSION;
 * a plug-in that was built for another version is refused at start-up. Rebuild yours for each
 * release. It links to nothing of Klamm's.
 *
 * It runs in a process of its own, and is called from one thread. It must be quick: new topics wait
 * for it, one request at a time. If it crashes, takes too long or answers wrongly, that request
 * fails and the process is replaced. What it prints goes to the node's log. All that it is given
 * lasts until the call returns. */
#ifndef KLAMM_PLACER_H
#define KLAMM_PLACER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KLAMM_PLACER_ABI_VERSION 1

typedef struct klamm_placer_setting {
    const char *key, *value;
} klamm_placer_setting;

/* The id of one of a broker's data folders. */
typedef struct klamm_directory_id {
    uint8_t bytes[16];
} klamm_directory_id;
/* Leaves the choice to the broker. */
#define KLAMM_DIRECTORY_UNASSIGNED {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}}

/* The answer */

typedef struct klamm_partition_assignment {
    int32_t replica_count;
    /* Distinct usable brokers. The first is the preferred leader, and must not be fenced. */
    const int32_t *replicas;
    /* One for each replica, or NULL for each broker's default. */
    const klamm_directory_id *directories;
} klamm_partition_assignment;

typedef struct klamm_topic_assignment {
    int32_t partition_count;
    const klamm_partition_assignment *partitions; /* From the spec's start_partition on. */
} klamm_topic_assignment;

/* The question */

typedef struct klamm_placement_spec {
    int32_t start_partition, partition_count, replica_count;
    const char *topic;
    const klamm_placer_setting *settings; /* Those that are set on the topic, by key. */
    size_t setting_count;
    /* The partitions that it has: start_partition of them, with no directories. */
    const klamm_partition_assignment *existing;
} klamm_placement_spec;

typedef struct klamm_usable_broker {
    int32_t id;
    const char *rack; /* May be NULL. */
    bool is_fenced;   /* It is down, or not yet ready. */
    /* Its replicas, and those of them that are preferred leaders. Both count reassignments as done,
     * and include this plug-in's earlier answers. */
    int64_t replica_count, leader_count;
    int64_t size_bytes; /* Of its replicas, some seconds ago; -1 if that is not known. */
    const klamm_directory_id *directories; /* Those that are not cordoned. */
    size_t directory_count;
} klamm_usable_broker;

typedef struct klamm_default_dir_provider {
    /* The broker's only usable folder, or else KLAMM_DIRECTORY_UNASSIGNED. */
    klamm_directory_id (*default_directory)(const struct klamm_default_dir_provider *provider,
                                            int32_t broker_id);
} klamm_default_dir_provider;

typedef struct klamm_cluster_describer {
    /* By id; all but those that are cordoned. There are enough, and one at least is not fenced. */
    const klamm_usable_broker *brokers;
    size_t broker_count;
    const klamm_default_dir_provider *directories;
} klamm_cluster_describer;

/* The plug-in */

typedef enum klamm_placer_status {
    KLAMM_PLACER_OK = 0,
    /* Too few brokers suit this topic. The client gets Kafka's error of that name and number. */
    KLAMM_PLACER_INVALID_REPLICATION_FACTOR = 38,
    KLAMM_PLACER_FAILED = -1,
} klamm_placer_status;

/* Says why, for people, along with any status but KLAMM_PLACER_OK. */
typedef struct klamm_placer_error {
    char message[256];
} klamm_placer_error;

typedef struct klamm_replica_placer {
    uint32_t abi_version; /* KLAMM_PLACER_ABI_VERSION. In every version it comes first. */
    /* Once in each process, with the node's settings whose keys start with "replica.placer.". It
     * may set `*state`. A failure stops the node's start-up. May be NULL. */
    klamm_placer_status (*configure)(const klamm_placer_setting *settings, size_t setting_count,
                                     void **state, klamm_placer_error *error);
    /* The answer may yet be dropped, as when the client only validates. Its memory may be the
     * plug-in's own, or the host's. */
    klamm_placer_status (*place)(void *state, const klamm_placement_spec *spec,
                                 const klamm_cluster_describer *cluster,
                                 klamm_topic_assignment *assignment, klamm_placer_error *error);
    /* When the node shuts down, but not after a fault. May be NULL. */
    void (*close)(void *state);
} klamm_replica_placer;

/* It lasts as long as the process. */
typedef struct klamm_placer_host {
    uint32_t abi_version;
    /* Zeroed memory for an answer, which is freed once that has been read. Never NULL. */
    void *(*allocate)(size_t count, size_t size);
} klamm_placer_host;

/* The one function that a plug-in defines. It must not call the host. */
__attribute__((visibility("default"))) const klamm_replica_placer *
klamm_placer_entry(const klamm_placer_host *host);

#ifdef __cplusplus
}
#endif

#endif
