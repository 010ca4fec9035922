/* server/view.h: what a broker serves at one moment: committed metadata, the settings in force, and
 * the partitions that it hosts. A published view never changes. Hold one with shared_ref().
 * Threads: any. */
#pragma once

#include "config/broker_config.h"
#include "metadata/image.h"
#include "schema/broker_calls.h"
#include "server/partition.h"

/* A topic of the image, as this broker has it. */
struct hosted_topic {
    struct shared shared;
    const struct topic_state *state;
    struct topic_config config;
    bool is_internal;
    /* By index, whether the topic's lists name this broker's replica; NULL without a list. */
    bool *is_throttled_as_leader, *is_throttled_as_follower;
    int32_t partition_count;
    struct partition *partitions[]; /* By index; NULL where this broker has no replica. */
};

/* A replica of this broker's that is not simply well, or of which the metadata wants to know more.
 */
struct concern {
    struct uuid topic_id;
    int32_t index;
    bool is_unreadable; /* Damage kept its log from being opened. */
    bool awaits_room;   /* A lack of room did. */
    bool is_new;        /* With that: it had no folder then. */
};

struct view {
    struct shared shared;
    struct image image;
    const struct broker_config *config;
    struct tree topics; /* Of struct hosted_topic, by id: one for each topic of the image. */
    ARRAY(struct concern) concerns;
    ARRAY(struct report_replicas_request_replica)
    reports; /* What the controller has yet to hear. */
};

/* With no metadata. */
struct view *view_new(const struct broker_config *config);

/* NULL for a topic that the cluster does not have. */
const struct hosted_topic *view_find_topic(const struct view *view, const char *name);
const struct hosted_topic *view_find_topic_by_id(const struct view *view, struct uuid id);
/* Fails with UNKNOWN_TOPIC_OR_PARTITION, also for a null topic, or NOT_LEADER_OR_FOLLOWER. */
MUST_USE struct partition *hosted_topic_partition(const struct hosted_topic *topic, int32_t index,
                                                  struct err *err);

/* Its partitions are all NULL. */
struct hosted_topic *hosted_topic_new(const struct topic_state *state,
                                      const struct broker_config *config);
tree_compare hosted_topic_compare_id;

/* Calls `visit` for each partition that this broker hosts. */
void view_each_partition(const struct view *view,
                         void (*visit)(void *context, struct partition *partition), void *context);
