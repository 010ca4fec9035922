#include "placement/draft.h"

#include "base/text.h"

static const bool *mark_leader_racks(struct draft *draft, const struct layout_topic *topic) {
    if (topic->leader_rack_count == 0)
        return NULL;
    bool *is_listed = ARENA_ARRAY(&draft->arena, bool, draft->racks.count);
    for (int32_t i = 0; i < draft->racks.count; i++)
        for (size_t j = 0; j < topic->leader_rack_count; j++)
            is_listed[i] |= text_equal(draft->racks.names[i], topic->leader_racks[j]);
    return is_listed;
}

static void init_brokers(struct draft *draft, const struct layout *layout) {
    const char **names = ARENA_ARRAY(&draft->arena, const char *, layout->broker_count);
    for (int32_t i = 0; i < layout->broker_count; i++)
        names[i] = layout->brokers[i].rack;
    draft->racks = racks_number(names, layout->broker_count, &draft->arena);
    draft->brokers = ARENA_ARRAY(&draft->arena, struct draft_broker, layout->broker_count);
    for (int32_t i = 0; i < layout->broker_count; i++)
        draft->brokers[i] = (struct draft_broker){draft->racks.of_broker[i],
                                                  layout->brokers[i].role == BROKER_OPEN};
}

void draft_init(struct draft *draft, const struct layout *layout) {
    enum { COUNTERS_PER_PARTITION = 16, SPARE_COUNTERS = 65521 };
    *draft = (struct draft){.broker_count = layout->broker_count,
                            .partition_count = layout->partition_count};
    struct arena *arena = &draft->arena;
    init_brokers(draft, layout);
    draft->topic_load_count =
        MIN((size_t)layout->topic_count * (size_t)layout->broker_count,
            COUNTERS_PER_PARTITION * (size_t)layout->partition_count + SPARE_COUNTERS);
    draft->topic_loads = ARENA_ARRAY(arena, int32_t, draft->topic_load_count);
    const bool **leader_racks = ARENA_ARRAY(arena, const bool *, layout->topic_count);
    for (int32_t i = 0; i < layout->topic_count; i++)
        leader_racks[i] = mark_leader_racks(draft, &layout->topics[i]);

    draft->partitions = ARENA_ARRAY(arena, struct draft_partition, layout->partition_count);
    for (int32_t i = 0; i < layout->partition_count; i++) {
        const struct layout_partition *given = &layout->partitions[i];
        struct draft_partition *partition = &draft->partitions[i];
        *partition = (struct draft_partition){
            .topic = given->topic,
            .before = ARENA_ARRAY(arena, int32_t, given->replicas.count),
            .now = ARENA_ARRAY(
                arena, int32_t,
                MAX(given->replicas.count, MIN(given->wanted_count, layout->broker_count))),
            .before_count = given->replicas.count,
            .wanted_count = given->wanted_count,
            .is_leader_rack = leader_racks[given->topic],
            .is_held = given->is_held,
        };
        for (int32_t j = 0; j < given->replicas.count; j++) {
            partition->before[j] = layout_find_broker(layout, given->replicas.ids[j]);
            ASSERT(partition->before[j] >= 0);
            draft_add(draft, partition, partition->before[j]);
        }
    }
}

void draft_free(struct draft *draft) {
    for (int32_t i = 0; i < draft->broker_count; i++)
        ARRAY_FREE(&draft->brokers[i].movable);
    arena_free(&draft->arena);
}

int32_t *draft_topic_load(const struct draft *draft, int32_t topic, int32_t broker) {
    size_t pair = (size_t)topic * (size_t)draft->broker_count + (size_t)broker;
    return &draft->topic_loads[pair % draft->topic_load_count];
}

static int32_t place_among(const int32_t *brokers, int32_t count, int32_t broker) {
    for (int32_t i = 0; i < count; i++)
        if (brokers[i] == broker)
            return i;
    return -1;
}

void draft_add(struct draft *draft, struct draft_partition *partition, int32_t broker) {
    partition->now[partition->count++] = broker;
    draft->brokers[broker].load++;
    ++*draft_topic_load(draft, partition->topic, broker);
}

void draft_drop(struct draft *draft, struct draft_partition *partition, int32_t broker) {
    int32_t place = place_among(partition->now, partition->count, broker);
    ASSERT(place >= 0);
    partition->now[place] = partition->now[--partition->count];
    draft->brokers[broker].load--;
    --*draft_topic_load(draft, partition->topic, broker);
}

void draft_move(struct draft *draft, int32_t from, size_t place, int32_t to) {
    struct draft_broker *giver = &draft->brokers[from];
    int32_t partition = giver->movable.items[place];
    giver->movable.items[place] = giver->movable.items[--giver->movable.count];
    ARRAY_PUSH(&draft->brokers[to].movable, partition);
    draft_drop(draft, &draft->partitions[partition], from);
    draft_add(draft, &draft->partitions[partition], to);
}

bool draft_has(const struct draft_partition *partition, int32_t broker) {
    return place_among(partition->now, partition->count, broker) >= 0;
}

bool draft_had(const struct draft_partition *partition, int32_t broker) {
    return place_among(partition->before, partition->before_count, broker) >= 0;
}

int32_t draft_count_in_rack(const struct draft *draft, const struct draft_partition *partition,
                            int32_t rack) {
    int32_t count = 0;
    for (int32_t i = 0; i < partition->count; i++)
        count += draft->brokers[partition->now[i]].rack == rack;
    return count;
}

int32_t draft_count_racks(const struct draft *draft, const struct draft_partition *partition) {
    int32_t count = 0;
    for (int32_t i = 0; i < partition->count; i++) {
        int32_t first = 0;
        while (draft->brokers[partition->now[first]].rack != draft->brokers[partition->now[i]].rack)
            first++;
        count += first == i;
    }
    return count;
}

static bool is_last_in_leader_racks(const struct draft *draft,
                                    const struct draft_partition *partition, int32_t broker) {
    for (int32_t i = 0; i < partition->count; i++)
        if (partition->is_leader_rack[draft->brokers[partition->now[i]].rack] !=
            (partition->now[i] == broker))
            return false;
    return true;
}

bool draft_racks_allow(const struct draft *draft, const struct draft_partition *partition,
                       int32_t from, int32_t to_rack) {
    int32_t from_rack = draft->brokers[from].rack;
    if (from_rack == to_rack)
        return true;
    int32_t there = draft_count_in_rack(draft, partition, to_rack);
    if (there >= partition->most_in_rack ||
        (partition->is_leader_rack && !partition->is_leader_rack[to_rack] &&
         is_last_in_leader_racks(draft, partition, from)))
        return false;
    return there == 0 || draft_count_in_rack(draft, partition, from_rack) > 1 ||
           draft_count_racks(draft, partition) > partition->least_racks;
}
