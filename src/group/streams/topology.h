/* group/streams/topology.h: what a Kafka Streams application reads and writes, as its members
 * describe it. Each subtopology has a task for each partition of its largest source. A topology has
 * been checked, never changes, and is held with shared_ref(). Threads: any. */
#pragma once

#include "base/shared.h"
#include "group/modern/name_list.h"
#include "schema/streams_group.h"
#include "schema/streams_group_heartbeat.h"

enum {
    MAX_SUBTOPOLOGIES = 2000,
    MAX_TOPOLOGY_ITEMS = 100000, /* Topics, their settings and their places in joins, together. */
    MAX_TASKS = 100000,
    NOT_FOUND = -1,
};

typedef struct streams_group_topology_value_subtopology stored_subtopology;
typedef struct streams_group_topology_value_topic_info stored_topic;

/* Topics are numbered in the order of `names`. */
struct topology_topic {
    bool is_source;                  /* Of some subtopology, and the user's to create. */
    const stored_topic *repartition; /* Both may be null. */
    const stored_topic *changelog;
    struct topic_reader {
        int32_t subtopology;
        const struct topic_reader *next;
    } const *readers;
};

struct subtopology {
    const stored_subtopology *stored;
    int32_t *inputs; /* Its source topics, and then its repartition sources. */
    int32_t input_count;
};

struct topology {
    struct shared shared;
    struct arena arena;
    struct bytes encoded;                      /* Equal for equal topologies. */
    struct streams_group_topology_value value; /* With its subtopologies in order of id. */
    struct subtopology *subtopologies;         /* In the same order. */
    int32_t subtopology_count;
    const struct name_list *names;
    struct topology_topic *topics;
};

/* Both fail with STREAMS_INVALID_TOPOLOGY, or for patterns with INVALID_REQUEST. */
const struct topology *topology_new(const struct streams_group_topology_value *value,
                                    struct err *err);
const struct topology *
topology_of_request(const struct streams_group_heartbeat_request_topology *in, struct err *err);

/* Both return a number or NOT_FOUND. */
int32_t topology_find_subtopology(const struct topology *topology, const char *id);
int32_t topology_find_topic(const struct topology *topology, const char *name);

/* `counts` has the partitions of the source topics, and 0 for the others. This adds those of the
 * repartition topics: what the application fixed, or else the most that a writer reads. */
void topology_size_repartitions(const struct topology *topology, int32_t *counts);

static inline const char *subtopology_id(const struct topology *topology, int32_t subtopology) {
    return topology->subtopologies[subtopology].stored->subtopology_id;
}

/* Between the many generated structs that have `key` and `value`. The text is borrowed. */
#define COPY_PAIRS(to, from, count)                                                                \
    for (int32_t pair_ = 0; pair_ < (count); pair_++) {                                            \
        (to)[pair_].key = (from)[pair_].key;                                                       \
        (to)[pair_].value = (from)[pair_].value;                                                   \
    }
