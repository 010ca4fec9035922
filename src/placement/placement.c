#include "placement/placement.h"

struct usable_brokers usable_brokers_copy(struct usable_brokers brokers, struct arena *arena) {
    struct usable_brokers copy = {ARENA_ARRAY(arena, struct usable_broker, brokers.count),
                                  brokers.count};
    for (int32_t i = 0; i < brokers.count; i++) {
        struct usable_broker *broker = &copy.items[i];
        *broker = brokers.items[i];
        broker->rack = arena_text(arena, broker->rack);
        broker->directories =
            (const struct uuid *)arena_bytes(
                arena, uuids_as_bytes(broker->directories, broker->directory_count))
                .data;
    }
    return copy;
}

static int compare_to_broker(const void *id, const void *broker) {
    return COMPARE(*(const int32_t *)id, ((const struct usable_broker *)broker)->id);
}

struct usable_broker *usable_brokers_find(struct usable_brokers brokers, int32_t id) {
    return brokers.count == 0 ? NULL
                              : bsearch(&id, brokers.items, (size_t)brokers.count,
                                        sizeof(*brokers.items), compare_to_broker);
}

void usable_brokers_add(struct usable_brokers brokers, const struct placement *placement) {
    for (int32_t i = 0; i < placement->partition_count; i++) {
        for (int32_t j = 0; j < placement->replica_count; j++) {
            struct usable_broker *broker =
                usable_brokers_find(brokers, placement_replicas(placement, i)[j]);
            if (broker) {
                broker->replica_count++;
                broker->leader_count += j == 0;
            }
        }
    }
}

bool placement_check_question(const struct placement_spec *spec, struct usable_brokers brokers,
                              struct err *err) {
    bool is_any_running = false;
    for (int32_t i = 0; i < brokers.count; i++)
        is_any_running |= !brokers.items[i].is_fenced;
    if (spec->replica_count <= 0)
        return fail(err, INVALID_REPLICATION_FACTOR,
                    "the replication factor is %d but must be at least 1", spec->replica_count);
    if (!is_any_running)
        return fail(err, INVALID_REPLICATION_FACTOR, "no broker is running to take a partition");
    return spec->replica_count <= brokers.count ||
           fail(err, INVALID_REPLICATION_FACTOR,
                "the replication factor is %d but the cluster has only %d broker%s",
                spec->replica_count, brokers.count, brokers.count == 1 ? "" : "s");
}

static bool check_directory(const struct usable_broker *broker, struct uuid id, struct err *err) {
    for (int32_t i = 0; i < broker->directory_count; i++)
        if (uuid_equal(broker->directories[i], id))
            return true;
    return uuid_equal(id, UNASSIGNED_DIRECTORY) ||
           fail(err, INVALID_REPLICA_ASSIGNMENT, "broker %d has no usable folder %s", broker->id,
                uuid_format(id).text);
}

/* `last_partitions` has, for each broker, one more than the last partition that named it. */
static bool check_partition(struct usable_brokers brokers, const struct placement *placement,
                            int32_t partition, int32_t *last_partitions, struct err *err) {
    const int32_t *ids = placement_replicas(placement, partition);
    for (const int32_t *id = ids; id < ids + placement->replica_count; id++) {
        const struct usable_broker *broker = usable_brokers_find(brokers, *id);
        if (!broker)
            return fail(err, INVALID_REPLICA_ASSIGNMENT, "broker %d is unknown or cordoned", *id);
        if (last_partitions[broker - brokers.items] == partition + 1)
            return fail(err, INVALID_REPLICA_ASSIGNMENT, "broker %d is named twice", *id);
        last_partitions[broker - brokers.items] = partition + 1;
        if (id == ids && broker->is_fenced)
            return fail(err, INVALID_REPLICA_ASSIGNMENT, "its leader, broker %d, is fenced", *id);
        if (placement->directories &&
            !check_directory(broker, placement->directories[id - placement->brokers], err))
            return false;
    }
    return true;
}

bool placement_check_answer(const struct placement_spec *spec, struct usable_brokers brokers,
                            const struct placement *placement, struct err *err) {
    int32_t *last_partitions = NEW_ARRAY(int32_t, brokers.count);
    bool ok = true;
    for (int32_t i = 0; ok && i < placement->partition_count; i++)
        ok = check_partition(brokers, placement, i, last_partitions, err) ||
             err_prefix(err, "partition %d", spec->start_partition + i);
    free(last_partitions);
    return ok;
}
