/* group/streams/streams.h: what a streams group (KIP-1071) has beyond modern/modern.h. Its members
 * subscribe to nothing: the group has one topology, for life, and they are given its tasks. */
#pragma once

#include "group/modern/modern.h"
#include "group/streams/layout.h"
#include "group/streams/tasks.h"

enum { NOT_VALIDATED = -1 };

struct streams_group {
    /* Durable. */
    const struct topology *topology;  /* Null only after a crash between two records. */
    int32_t validated_topology_epoch; /* The topology's, if its topics were in order. */

    /* As last refreshed. */
    const struct name_list *topics;
    const struct task_layout *layout;
    uint64_t layout_fingerprint;
    int64_t image_version;
    int32_t standby_count;
    struct text_list rack_aware_tags;
    struct arena arena; /* For the tags. */

    /* Lost with the coordinator, as in Kafka. */
    int64_t first_assignment_at_ms;
    int32_t endpoint_epoch; /* It changes with what members that have an endpoint hold. */
    char *shutdown_requester;
};

/* For replay. */

NEVER_NULL struct streams_group *streams_new(void);
/* Once the members have gone. */
void streams_free(struct modern_group *modern);
/* Takes NULL. Any members go, as their tasks are numbered by the old one. */
void streams_set_topology_take(struct modern_group *modern, const struct topology *topology);
/* For each change to a member's tasks, and before and after each to its profile. */
void streams_note_change(const struct modern_member *member);

/* For decisions. */

/* Brings the layout, the settings and their fingerprint up to date, after the subscriptions. */
void streams_refresh(struct modern_group *modern);
/* Whether a task is with another member of the same process, in any role. */
bool streams_sibling_holds(const struct modern_member *member, struct partition_key key);

static inline bool streams_is_validated(const struct streams_group *streams) {
    return streams->topology && streams->validated_topology_epoch == streams->topology->value.epoch;
}

static inline bool streams_can_run(const struct streams_group *streams) {
    return streams->layout && streams->layout->status == STREAMS_READY;
}

/* The subtopologies that read the topic; NULL for none. */
const struct topic_reader *streams_readers(const struct streams_group *streams, const char *topic);
