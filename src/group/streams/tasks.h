/* group/streams/tasks.h: tasks, held in the sets that other groups use for partitions. In place of
 * a topic id a task's key has its role and the number of its subtopology, so one set says all that
 * a member has. Threads: any. */
#pragma once

#include "group/modern/partition_set.h"
#include "group/streams/topology.h"

/* No warm-up task is ever assigned, but messages have room for them. */
enum task_role { ACTIVE_TASK, STANDBY_TASK, WARMUP_TASK, TASK_ROLE_COUNT };

static inline struct partition_key task_key(enum task_role role, int32_t subtopology,
                                            int32_t partition) {
    struct partition_key key = {{{(uint8_t)role}}, partition};
    store_i32(&key.topic_id.bytes[1], subtopology);
    return key;
}

static inline enum task_role task_role(struct partition_key key) { return key.topic_id.bytes[0]; }
static inline int32_t task_subtopology(struct uuid id) { return load_i32(&id.bytes[1]); }

static inline struct partition_key task_as(struct partition_key key, enum task_role role) {
    key.topic_id.bytes[0] = (uint8_t)role;
    return key;
}

/* Stands for the task in any role in one process, for counting its holders there. */
static inline struct partition_key task_in_process(struct partition_key key, uint64_t process) {
    store_i64(&key.topic_id.bytes[8], (int64_t)process);
    return task_as(key, TASK_ROLE_COUNT);
}

/* The runs of one role. */
struct topic_runs tasks_in_role(struct topic_runs runs, enum task_role role);

/* Sets a message's array of `type`, which has `subtopology_id` and `partitions`, and its count. */
#define TASKS_TO_MESSAGE(type, array, array_count, runs, role, topology, arena)                    \
    do {                                                                                           \
        struct topic_runs own_ = tasks_in_role(runs, role);                                        \
        (array) = type##_new(arena, own_.count);                                                   \
        (array_count) = own_.count;                                                                \
        for (int32_t run_ = 0; run_ < own_.count; run_++)                                          \
            (array)[run_] = (struct type){                                                         \
                arena_text(arena,                                                                  \
                           subtopology_id(topology, task_subtopology(own_.items[run_].topic_id))), \
                own_.items[run_].indexes, own_.items[run_].count};                                 \
    } while (0)
/* The same for the three arrays of a message that has one for each role. */
#define ROLES_TO_MESSAGE(type, message, runs, topology, arena)                                     \
    do {                                                                                           \
        TASKS_TO_MESSAGE(type, (message)->active_tasks, (message)->active_task_count, runs,        \
                         ACTIVE_TASK, topology, arena);                                            \
        TASKS_TO_MESSAGE(type, (message)->standby_tasks, (message)->standby_task_count, runs,      \
                         STANDBY_TASK, topology, arena);                                           \
        TASKS_TO_MESSAGE(type, (message)->warmup_tasks, (message)->warmup_task_count, runs,        \
                         WARMUP_TASK, topology, arena);                                            \
    } while (0)

/* How far a member has read the changelogs of the tasks whose state it has. It never changes, and
 * is held with shared_ref(). */
struct task_offsets {
    struct shared shared;
    int32_t count;
    struct task_offset {
        int32_t subtopology, partition;
        int64_t offset;
    } items[];
};

/* Without those of subtopologies that the topology lacks. */
NEVER_NULL const struct task_offsets *
task_offsets_new(const struct topology *topology,
                 const struct streams_group_heartbeat_request_task_offset *in, int32_t count);
