#include "group/streams/tasks.h"

struct topic_runs tasks_in_role(struct topic_runs runs, enum task_role role) {
    for (; runs.count > 0 && runs.items->topic_id.bytes[0] < role; runs.count--)
        runs.items++;
    while (runs.count > 0 && runs.items[runs.count - 1].topic_id.bytes[0] > role)
        runs.count--;
    return runs;
}

const struct task_offsets *
task_offsets_new(const struct topology *topology,
                 const struct streams_group_heartbeat_request_task_offset *in, int32_t count) {
    struct task_offsets *offsets =
        memory_alloc(sizeof(*offsets) + (size_t)count * sizeof(*offsets->items));
    shared_init(&offsets->shared, free);
    offsets->count = 0;
    for (int32_t i = 0; i < count; i++) {
        int32_t subtopology = topology_find_subtopology(topology, in[i].subtopology_id);
        if (subtopology != NOT_FOUND)
            offsets->items[offsets->count++] =
                (struct task_offset){subtopology, in[i].partition, in[i].offset};
    }
    return offsets;
}
