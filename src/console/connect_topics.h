/* console/connect_topics.h: Connect's state, from its config and status topics.
 *
 * Unlike a worker's REST API, they are under the cluster's ACLs, and reading them calls no address
 * that a record or a visitor has named. They are replayed by the workers' own code. */
#pragma once

#include "connect/store/config_state.h"
#include "connect/store/status_store.h"
#include "survey/survey.h"

enum { CONNECT_MAX_CLUSTERS = 50, CONNECT_MAX_TOPIC_BYTES = 128 * 1024 * 1024 };

/* A group of workers. */
struct connect_cluster {
    const char *config_topic;
    const char *status_topic; /* NULL if its name could not be guessed. */
    const char *group_id;     /* NULL unless Klamm's workers are running in it. */
    int64_t worker_count;
};

struct connect_clusters {
    struct connect_cluster *items; /* Those with workers first. */
    size_t count;
};

/* From the workers' groups, and from pairs of topics that are named as Connect's usually are. */
MUST_USE bool connect_clusters_find(struct survey *survey, struct connect_clusters *clusters);

struct connect_state {
    struct config_state configs;
    struct status_view statuses;
};

MUST_USE const struct connect_state *connect_state_read(struct survey *survey,
                                                        const struct connect_cluster *cluster);

/* By the look of its key or value. */
bool connect_setting_may_be_secret(const struct property *setting);
