/* controller/topics.h: creating, growing and deleting topics.
 *
 * Creating takes two steps, since a placer may be slow: plan, which checks the request and says
 * what to ask the placer; then create, which checks the answer against the state as it is then. */
#pragma once

#include "controller/controller.h"
#include "placement/placement.h"

enum {
    MAX_PARTITIONS_PER_REQUEST = 10000,
    MAX_PARTITIONS_PER_TOPIC = 100000, /* So that every TOPIC-N fits in a file name. */
    MAX_PARTITIONS_PER_CLUSTER = 2000000,
};

struct topic_spec {
    const char *name;
    int32_t partition_count, replication_factor; /* -1 for the broker's default. */
    const struct properties *settings;
};

/* Given the partitions that one request would add. Fails with POLICY_VIOLATION. */
MUST_USE bool controller_check_request_size(int64_t partition_count, struct err *err);

/* Fails with UNKNOWN_TOPIC_OR_PARTITION. */
MUST_USE bool controller_find_partition(const struct controller *controller, const char *name,
                                        int32_t index, const struct topic_state **topic,
                                        const struct partition_state **partition, struct err *err);

/* That there are some, all registered and distinct. Fails with INVALID_REPLICA_ASSIGNMENT. */
MUST_USE bool controller_check_replicas(const struct image *image, const int32_t *replicas,
                                        int32_t count, struct err *err);

MUST_USE bool controller_plan_topic(const struct controller *controller,
                                    const struct topic_spec *spec, struct placement_spec *wanted,
                                    struct err *err);
MUST_USE bool controller_create_topic(const struct controller *controller,
                                      const struct topic_spec *spec,
                                      const struct placement *placement,
                                      struct controller_step *step, struct uuid *topic_id,
                                      struct err *err);

/* `total_count` includes the partitions that the topic has. */
MUST_USE bool controller_plan_partitions(const struct controller *controller, const char *name,
                                         int32_t total_count, struct placement_spec *wanted,
                                         struct err *err);
MUST_USE bool controller_create_partitions(const struct controller *controller, const char *name,
                                           int32_t total_count, const struct placement *placement,
                                           struct controller_step *step, struct err *err);

/* Fails with UNKNOWN_TOPIC_ID. */
MUST_USE bool controller_delete_topic(const struct controller *controller, struct uuid topic_id,
                                      struct controller_step *step, struct err *err);
