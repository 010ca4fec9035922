/* metadata/levels.h: the levels of the klamm.version feature. A record, format or request between
 * nodes that a release adds is used only from a new level on, and the level is raised only once
 * every node supports it. So a cluster can be upgraded, and taken back, one node at a time. */
#pragma once

#include "config/broker_config.h"
#include "metadata/image.h"

#define LEVEL_FEATURE "klamm.version"
/* Tells clients which protocol of KIP-890 to speak. Both are served at any level. */
#define TRANSACTION_FEATURE "transaction.version"

enum {
    FIRST_LEVEL = 1,
    TIERING_LEVEL = 2, /* Topics may be tiered. An older node could not follow their partitions. */
    /* Transactions and streams groups. An older node could not load the records of the first, and
       would lose sight of the second. */
    TRANSACTIONS_LEVEL = 3,
    ACCESS_LEVEL = 4,               /* The metadata may hold ACLs, credentials and quotas. */
    LOAD_LEVEL = 5,                 /* Brokers may be asked to measure their load. */
    LATEST_LEVEL = LOAD_LEVEL,      /* A new cluster starts here. */
    TRIAL_LEVEL = LATEST_LEVEL + 1, /* For tests of upgrades; it is never released. */
};

/* Tools read Kafka's features to learn what a cluster can do. These cannot be set, and nothing
 * depends on them. */
struct kafka_feature {
    const char *name;
    int16_t level; /* 0 for one that Klamm lacks. */
    int16_t since; /* The level of klamm.version below which it is 0. */
};

static const struct kafka_feature kafka_features[] = {
    {"metadata.version", 33}, /* 4.4-IV2, the Kafka whose behaviour Klamm has. */
    {"eligible.leader.replicas.version", 0},
    {"group.version", 1},
    {"kraft.version", 0},
    {"share.version", 1},
    {"streams.version", 1, TRANSACTIONS_LEVEL},
};

static inline int16_t kafka_feature_level(struct kafka_feature feature, const struct image *image) {
    return (int16_t)(image->level >= feature.since ? feature.level : 0);
}

static inline int16_t highest_supported_level(const struct broker_config *config) {
    return config->unstable_feature_versions_enable ? TRIAL_LEVEL : LATEST_LEVEL;
}

enum { LATEST_TRANSACTION_VERSION = 2 };

int16_t image_transaction_version(const struct image *image);
/* Whether the cluster's level has `what`, a plural. The error is one that clients do not just
 * retry.
 */
MUST_USE bool image_check_level(const struct image *image, int level, const char *what,
                                struct err *err);

MUST_USE static inline bool image_check_transactions(const struct image *image, struct err *err) {
    return image_check_level(image, TRANSACTIONS_LEVEL, "transactions", err);
}
