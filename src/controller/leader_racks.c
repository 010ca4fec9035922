#include "controller/leader_racks.h"

int32_t leader_racks_choose(const struct image *image, const struct properties *settings,
                            const int32_t *brokers, int32_t count, const int32_t *isr,
                            int32_t isr_count) {
    const char *value = properties_get(settings, LEADER_RACKS_KEY);
    if (!value)
        return NO_BROKER;
    uint64_t scratch[32];
    struct arena arena;
    arena_init(&arena, scratch, sizeof(scratch));
    struct text_list racks = text_list_split(value, &arena);
    int32_t choice = NO_BROKER;
    for (int32_t i = 0; i < count && choice == NO_BROKER; i++) {
        const struct broker_state *broker = image_find_broker(image, brokers[i]);
        if (broker && broker->rack && text_list_holds(racks, broker->rack) &&
            brokers_include(isr, isr_count, broker->id))
            choice = broker->id;
    }
    arena_free(&arena);
    return choice;
}

int32_t partition_preferred_leader(const struct image *image, const struct topic_state *topic,
                                   const struct partition_state *partition) {
    int32_t choice =
        leader_racks_choose(image, &topic->settings, partition->replicas, partition->replica_count,
                            partition->isr, partition->isr_count);
    return choice != NO_BROKER ? choice : partition->replicas[0];
}
