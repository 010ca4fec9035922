#include "survey/loads.h"

static int32_t rack_of(const struct loads *loads, int32_t broker_id) {
    int32_t place = layout_find_broker(&loads->view->layout, broker_id);
    return place < 0 ? -1 : loads->racks.of_broker[place];
}

/* By who is in sync now, as only those could take over. */
static void find_risks(struct loads *loads, int32_t place) {
    const struct placement_view *view = loads->view;
    const klamm_partition *state = view->viewed[place].state;
    uint32_t minimum =
        partition_minimum(&view->health.topics.items[view->partitions[place].topic], state);
    for (uint32_t i = 0; i < klamm_partition_in_sync_replica_count(state); i++) {
        int32_t rack = rack_of(loads, klamm_partition_in_sync_replicas(state)[i]);
        uint32_t left = 0;
        bool is_new = rack >= 0 && loads->racks.names[rack];
        for (uint32_t j = 0; is_new && j < klamm_partition_in_sync_replica_count(state); j++) {
            bool is_lost = rack_of(loads, klamm_partition_in_sync_replicas(state)[j]) == rack;
            left += !is_lost;
            is_new = !is_lost || j >= i;
        }
        if (!is_new || left >= minimum)
            continue;
        ARRAY_PUSH(&loads->risks, (struct risk){place, rack, left == 0});
        loads->rack_loads[rack].offline_count += left == 0;
        loads->rack_loads[rack].read_only_count += left > 0;
    }
}

static int compare_risks(const void *first, const void *second) {
    const struct risk *a = first, *b = second;
    if (a->goes_offline != b->goes_offline)
        return b->goes_offline - a->goes_offline;
    return a->partition != b->partition ? COMPARE(a->partition, b->partition)
                                        : COMPARE(a->rack, b->rack);
}

static void count_partitions(struct loads *loads) {
    const struct layout *layout = &loads->view->layout;
    for (int32_t i = 0; i < layout->partition_count; i++) {
        struct replica_list replicas = layout->partitions[i].replicas;
        int32_t leader =
            layout_find_broker(layout, klamm_partition_leader(loads->view->viewed[i].state));
        if (leader >= 0)
            loads->brokers[leader].of[MEASURE_LEADERS]++;
        for (int32_t j = 0; j < replicas.count; j++) {
            struct load *load = &loads->brokers[layout_find_broker(layout, replicas.ids[j])];
            load->of[MEASURE_REPLICAS]++;
            load->of[MEASURE_PREFERRED_LEADERS] += j == 0;
        }
        find_risks(loads, i);
    }
    ARRAY_SORT(&loads->risks, compare_risks);
}

struct loads loads_of(const struct placement_view *view, struct arena *arena) {
    int32_t count = view->layout.broker_count;
    const char **names = ARENA_ARRAY(arena, const char *, count);
    for (int32_t i = 0; i < count; i++)
        names[i] = view->brokers[i].rack;
    struct loads loads = {view, racks_number(names, count, arena),
                          ARENA_ARRAY(arena, struct load, count),
                          ARENA_ARRAY(arena, struct rack_load, count)};
    count_partitions(&loads);
    for (int32_t i = 0; i < count; i++) {
        struct rack_load *rack = &loads.rack_loads[loads.racks.of_broker[i]];
        rack->broker_count++;
        loads.brokers[i].of[MEASURE_BYTES] = view->broker_bytes[i];
        for (int measure = 0; measure < MEASURE_COUNT; measure++) {
            int64_t share = loads.brokers[i].of[measure];
            rack->load.of[measure] = add_saturating(rack->load.of[measure], MAX(share, 0));
            if (view->brokers[i].role == BROKER_OPEN)
                skew_add(&loads.skews[measure], share);
        }
    }
    return loads;
}

const char *layout_broker_state(const struct layout_broker *broker) {
    static const char *const states[] = {
        [BROKER_OPEN] = "serving", [BROKER_HELD] = "fenced", [BROKER_DRAINED] = "cordoned"};
    return broker->is_unknown ? "unknown" : states[broker->role];
}
