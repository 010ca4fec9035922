/* The description of a group and its members. <klamm/admin.h> gets one from a cluster, and a
 * caller's own tests can build one. Any number of threads may read it. All that its functions
 * return lasts as long as the group. */
#ifndef KLAMM_GROUP_H
#define KLAMM_GROUP_H

#include <klamm/klamm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* This struct will never grow. */
typedef struct klamm_topic_partition {
    const char *topic;
    int32_t partition;
} klamm_topic_partition;

/* Members */

typedef struct klamm_member klamm_member;

KLAMM_API const char *klamm_member_id(const klamm_member *member);
/* NULL unless it is a static member. */
KLAMM_API const char *klamm_member_instance_id(const klamm_member *member);
/* NULL if it is absent, which differs from every string. A classic group's member has one only if
 * the group is stable, its protocol type is "consumer" and the subscription is whole and names one.
 */
KLAMM_API const char *klamm_member_rack_id(const klamm_member *member);
KLAMM_API const char *klamm_member_client_id(const klamm_member *member);
KLAMM_API const char *klamm_member_host(const klamm_member *member);
/* -1 in a classic group. */
KLAMM_API int32_t klamm_member_epoch(const klamm_member *member);
/* Whether it is known to use the classic protocol, as it may in a consumer or streams group too. */
KLAMM_API int klamm_member_is_classic(const klamm_member *member);
/* The topics that it subscribes to by name, sorted. */
KLAMM_API const char *const *klamm_member_topics(const klamm_member *member, size_t *count);
/* The regular expression that it subscribes to, or NULL. */
KLAMM_API const char *klamm_member_pattern(const klamm_member *member);

typedef enum klamm_holding {
    KLAMM_HOLDING_ASSIGNED = 0, /* In a streams group, what its active tasks read. */
    KLAMM_HOLDING_TARGET = 1,   /* What it is to have, in a consumer or streams group. */
    /* A streams member's tasks, whose `topic` is the id of a subtopology. */
    KLAMM_HOLDING_ACTIVE_TASKS = 2,
    KLAMM_HOLDING_STANDBY_TASKS = 3,
    KLAMM_HOLDING_WARMUP_TASKS = 4,
} klamm_holding;

/* Sorted by topic and partition. */
KLAMM_API const klamm_topic_partition *
klamm_member_partitions(const klamm_member *member, klamm_holding holding, size_t *count);

/* Of a streams member: the instance of the application that it is a thread of, and that instance's
 * application.server as "HOST:PORT". Otherwise NULL. */
KLAMM_API const char *klamm_member_process_id(const klamm_member *member);
KLAMM_API const char *klamm_member_endpoint(const klamm_member *member);

/* This struct will never grow. */
typedef struct klamm_tag {
    const char *key, *value;
} klamm_tag;

/* A streams member's client tags, sorted by key. */
KLAMM_API const klamm_tag *klamm_member_tags(const klamm_member *member, size_t *count);

/* Whether all of the above is the same. */
KLAMM_API int klamm_member_equal(const klamm_member *a, const klamm_member *b);
/* Writes one line for people, as snprintf() would, and returns its whole length. Text is quoted and
 * escaped, so `rack_id=null` differs from `rack_id="null"`. */
KLAMM_API size_t klamm_member_format(const klamm_member *member, char *text, size_t size);

/* Groups */

typedef struct klamm_group klamm_group;

typedef enum klamm_group_type {
    KLAMM_GROUP_UNKNOWN = 0,
    KLAMM_GROUP_CLASSIC = 1,
    KLAMM_GROUP_CONSUMER = 2,
    KLAMM_GROUP_SHARE = 3,
    KLAMM_GROUP_STREAMS = 4,
} klamm_group_type;

/* "classic", "consumer", "share", "streams" or "unknown". */
KLAMM_API const char *klamm_group_type_name(klamm_group_type type);

KLAMM_API const char *klamm_group_id(const klamm_group *group);
/* Why only its id is known, as with 69, GROUP_ID_NOT_FOUND; or NULL. */
KLAMM_API const klamm_error *klamm_group_error(const klamm_group *group);
KLAMM_API klamm_group_type klamm_group_type_of(const klamm_group *group);
/* These three are as the broker spells them, and empty if it did not say. */
KLAMM_API const char *klamm_group_state(const klamm_group *group);
KLAMM_API const char *klamm_group_protocol_type(const klamm_group *group);
KLAMM_API const char *klamm_group_assignor(const klamm_group *group);
/* These three are -1 if they are not known. */
KLAMM_API int32_t klamm_group_coordinator(const klamm_group *group);
KLAMM_API int32_t klamm_group_epoch(const klamm_group *group);
KLAMM_API int32_t klamm_group_assignment_epoch(const klamm_group *group);
KLAMM_API size_t klamm_group_member_count(const klamm_group *group);
/* They are sorted by id. NULL past the end. */
KLAMM_API const klamm_member *klamm_group_member(const klamm_group *group, size_t index);

/* A part of a streams group's topology. */
typedef struct klamm_subtopology klamm_subtopology;

typedef enum klamm_topic_use {
    KLAMM_TOPIC_USE_SOURCE = 0,
    KLAMM_TOPIC_USE_REPARTITION_SOURCE = 1,
    KLAMM_TOPIC_USE_REPARTITION_SINK = 2,
    KLAMM_TOPIC_USE_CHANGELOG = 3,
} klamm_topic_use;

/* They are sorted by id. NULL past the end. */
KLAMM_API const klamm_subtopology *klamm_group_subtopology(const klamm_group *group, size_t index);
KLAMM_API const char *klamm_subtopology_id(const klamm_subtopology *subtopology);
/* Sorted. */
KLAMM_API const char *const *klamm_subtopology_topics(const klamm_subtopology *subtopology,
                                                      klamm_topic_use use, size_t *count);

/* As for a member, and with all the members and subtopologies. */
KLAMM_API int klamm_group_equal(const klamm_group *a, const klamm_group *b);
KLAMM_API size_t klamm_group_format(const klamm_group *group, char *text, size_t size);

/* Building a description. Everything is copied. */

typedef struct klamm_group_options {
    uint32_t struct_size;
    int32_t type; /* A klamm_group_type. */
    const char *id;
    const char *state, *protocol_type, *assignor; /* Empty by default. */
    int32_t epoch, assignment_epoch;
    int64_t coordinator;
} klamm_group_options;
#define KLAMM_GROUP_OPTIONS_INIT {sizeof(klamm_group_options), 0, NULL, NULL, NULL, NULL, 0, 0, 0}

typedef struct klamm_member_options {
    uint32_t struct_size;
    int32_t epoch;
    const char *id;
    const char *client_id, *host;                /* Empty by default. */
    const char *instance_id, *rack_id, *pattern; /* Absent by default. */
    const char *const *topics;
    size_t topic_count;
    const klamm_topic_partition *assigned, *target;
    size_t assigned_count, target_count;
    uint64_t flags; /* KLAMM_MEMBER_... */
} klamm_member_options;
#define KLAMM_MEMBER_OPTIONS_INIT                                                                  \
    {sizeof(klamm_member_options),                                                                 \
     0,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     0,                                                                                            \
     0}
#define KLAMM_MEMBER_CLASSIC 1u

KLAMM_API klamm_error *klamm_group_new(const klamm_group_options *options, klamm_group **group);
/* No other thread may be reading the group. */
KLAMM_API klamm_error *klamm_group_add_member(klamm_group *group,
                                              const klamm_member_options *options);
/* For one from klamm_group_new(). Takes NULL. */
KLAMM_API void klamm_group_free(klamm_group *group);

#ifdef __cplusplus
}
#endif

#endif
