#include "controller/balance_plan.h"

#include "controller/cordons.h"
#include "controller/leader_racks.h"
#include "controller/partition_change.h"
#include "placement/planner.h"

bool reassignment_is_moving(const struct image *image, const struct partition_state *partition) {
    bool is_copying = false, lacks_any = false;
    for (int32_t i = 0; i < partition_target_count(partition); i++) {
        int32_t id = partition->replicas[i];
        if (!replica_can_serve(image, partition, id))
            lacks_any = true;
        else if (!brokers_include(partition->isr, partition->isr_count, id))
            is_copying = true;
    }
    return partition_is_reassigning(partition) && partition->leader != NO_BROKER &&
           (is_copying || !lacks_any);
}

static int compare_brokers(const void *a, const void *b) {
    return COMPARE(((const struct layout_broker *)a)->id, ((const struct layout_broker *)b)->id);
}

static void list_brokers(const struct image *image, struct arena *arena, struct layout *layout,
                         struct balance_plan *plan) {
    struct layout_broker *brokers =
        ARENA_ARRAY(arena, struct layout_broker, image->brokers.count + image->loads.count);
    int32_t count = 0;
    TREE_EACH(&image->brokers, struct broker_state, broker) {
        enum broker_role role = broker->is_fenced ? BROKER_HELD : BROKER_OPEN;
        brokers[count++] = (struct layout_broker){
            broker->id, broker->rack, broker_is_cordoned(image, broker) ? BROKER_DRAINED : role};
        plan->is_partial |= broker->is_fenced;
    }
    TREE_EACH(&image->loads, struct broker_load, load) {
        if (!image_find_broker(image, load->broker_id))
            brokers[count++] = (struct layout_broker){load->broker_id, NULL, BROKER_DRAINED, true};
    }
    array_sort(brokers, (size_t)count, sizeof(*brokers), compare_brokers);
    layout->brokers = brokers;
    layout->broker_count = count;
}

static bool is_on_drained_broker(const struct layout *layout,
                                 const struct partition_state *partition) {
    for (int32_t i = 0; i < partition->replica_count; i++) {
        int32_t place = layout_find_broker(layout, partition->replicas[i]);
        if (place < 0 || layout->brokers[place].role == BROKER_DRAINED)
            return true;
    }
    return false;
}

/* Returns the topics' ids. */
static struct uuid *list_partitions(const struct image *image, struct arena *arena,
                                    struct layout *layout, struct balance_plan *plan) {
    struct uuid *ids = ARENA_ARRAY(arena, struct uuid, image->topics.count);
    struct layout_topic *topics = ARENA_ARRAY(arena, struct layout_topic, image->topics.count);
    struct layout_partition *partitions =
        ARENA_ARRAY(arena, struct layout_partition, image->partition_count);
    TREE_EACH(&image->topics, struct topic_state, topic) {
        struct text_list racks =
            text_list_split(properties_get(&topic->settings, LEADER_RACKS_KEY), arena);
        TREE_EACH(&topic->partitions, struct partition_state, partition) {
            int32_t count = partition_target_count(partition);
            plan->is_blocked |= reassignment_is_moving(image, partition);
            bool is_held = partition_is_reassigning(partition) || partition->leader == NO_BROKER;
            plan->skipped_count += is_held && is_on_drained_broker(layout, partition);
            partitions[layout->partition_count++] = (struct layout_partition){
                .topic = layout->topic_count,
                .index = partition->index,
                .replicas = {partition->replicas, count},
                .wanted_count = count,
                .is_held = is_held,
            };
        }
        ids[layout->topic_count] = topic->id;
        topics[layout->topic_count++] =
            (struct layout_topic){topic->name, racks.items, racks.count};
    }
    layout->topics = topics;
    layout->partitions = partitions;
    return ids;
}

void balance_plan_make(const struct image *image, enum placement_priority priority,
                       struct balance_plan *plan) {
    *plan = (struct balance_plan){0};
    struct arena scratch = {0};
    struct layout layout = {0};
    list_brokers(image, &scratch, &layout, plan);
    const struct uuid *topic_ids = list_partitions(image, &scratch, &layout, plan);
    struct plan made = {0};
    struct plan_options options = {priority, .skips_impossible = true};
    bool ok =
        plan->is_blocked || plan_make(&layout, options, &plan->arena, &made, &(struct err){0});
    ASSERT(ok);
    plan->steps = ARENA_ARRAY(&plan->arena, struct balance_step, made.step_count);
    plan->step_count = made.step_count;
    plan->skipped_count += made.skipped_count;
    plan->move_count = made.move_count;
    for (int32_t i = 0; i < made.step_count; i++) {
        const struct layout_partition *partition = &layout.partitions[made.steps[i].partition];
        struct replica_list from = partition->replicas;
        from.ids = arena_copy(&plan->arena, from.ids, (size_t)from.count * sizeof(*from.ids));
        plan->steps[i] = (struct balance_step){topic_ids[partition->topic], partition->index, from,
                                               made.steps[i].replicas};
    }
    arena_free(&scratch);
}

void balance_plan_free(struct balance_plan *plan) {
    arena_free(&plan->arena);
    *plan = (struct balance_plan){0};
}
