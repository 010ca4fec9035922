/* metadata/levels.h: the levels of the klamm.version feature. A record, format or request between
 * nodes that a release adds is used only from a new level on, and the level is raised only once
 * every node supports it. So a cluster can be upgraded, and taken back, one node at a time. */
#pragma once

#include "config/broker_config.h"

#define LEVEL_FEATURE "klamm.version"

/* Tools read this feature to learn what a cluster can do. Klamm's own records do not depend on it;
 * it names the Kafka whose behaviour Klamm has, 4.4-IV2. */
#define KAFKA_FEATURE "metadata.version"
enum { KAFKA_FEATURE_LEVEL = 33 };

enum {
    FIRST_LEVEL = 1,
    LATEST_LEVEL = 1,
    TRIAL_LEVEL = LATEST_LEVEL + 1, /* For tests of upgrades; it is never released. */
};

static inline int16_t highest_supported_level(const struct broker_config *config) {
    return config->unstable_feature_versions_enable ? TRIAL_LEVEL : LATEST_LEVEL;
}
