#include "controller/usable.h"

#include "controller/cordons.h"
#include "controller/soft_state.h"

struct usable_brokers controller_usable_brokers(const struct controller *controller,
                                                struct arena *arena) {
    const struct image *image = &controller->image;
    struct usable_brokers usable = {ARENA_ARRAY(arena, struct usable_broker, image->brokers.count)};
    TREE_EACH(&image->brokers, struct broker_state, broker) {
        if (broker_is_cordoned(image, broker))
            continue;
        const struct broker_session *session = broker_session_find(controller->soft, broker->id);
        struct broker_load load = image_broker_load(image, broker->id);
        struct usable_broker *next = &usable.items[usable.count++];
        *next = (struct usable_broker){
            .id = broker->id,
            .rack = arena_text(arena, broker->rack),
            .is_fenced = broker->is_fenced,
            .replica_count = load.replica_count,
            .leader_count = load.leader_count,
            .size_bytes = session ? session->size_bytes : -1,
        };
        next->directories =
            broker_list_open_directories(image, broker, arena, &next->directory_count);
    }
    return usable;
}

bool controller_check_usable(const struct controller *controller, const struct placement_spec *spec,
                             struct usable_brokers brokers, struct err *err) {
    if (placement_check_question(spec, brokers, err))
        return true;
    size_t cordoned_count = controller->image.brokers.count - (size_t)brokers.count;
    return controller->image.brokers.count > (size_t)brokers.count &&
           fail(err, err->code, "%s, besides %zu whose data folders are all cordoned", err->message,
                cordoned_count);
}

struct replica_list *controller_list_existing(const struct controller *controller, const char *name,
                                              struct arena *arena) {
    const struct topic_state *topic = image_find_topic(&controller->image, name);
    if (!topic)
        return NULL;
    struct replica_list *lists = ARENA_ARRAY(arena, struct replica_list, topic->partitions.count);
    TREE_EACH(&topic->partitions, struct partition_state, partition) {
        int32_t count = partition_target_count(partition);
        lists[partition->index] = (struct replica_list){
            arena_copy(arena, partition->replicas, (size_t)count * sizeof(int32_t)), count};
    }
    return lists;
}
