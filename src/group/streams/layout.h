/* group/streams/layout.h: a topology set against the topics that exist: how many partitions each
 * internal topic must have, how many tasks there are, and what keeps them from running. A layout
 * never changes, and is held with shared_ref(). Threads: any. */
#pragma once

#include "group/streams/topology.h"
#include "metadata/image.h"
#include "schema/create_topics.h"

/* Numbered as in a heartbeat's answer. */
enum streams_status {
    STREAMS_READY = -1,
    STALE_TOPOLOGY,
    MISSING_SOURCE_TOPICS,
    INCORRECTLY_PARTITIONED_TOPICS,
    MISSING_INTERNAL_TOPICS,
    SHUTDOWN_APPLICATION,
    ASSIGNMENT_DELAYED,
    MISSING_CLIENT_TAGS,
};

struct task_layout {
    struct shared shared;
    struct arena arena;
    const struct topology *topology;
    enum streams_status status;
    const char *detail; /* Unless it is ready. */

    /* These hold if it is ready, or only lacks internal topics. */
    int32_t *partition_counts; /* By topic. */
    int32_t *task_counts;      /* By subtopology. */
    int32_t task_count;
    struct create_topics_request_topic *missing_topics;
    int32_t missing_topic_count;
};

NEVER_NULL const struct task_layout *task_layout_new(const struct topology *topology,
                                                     const struct image *image);
