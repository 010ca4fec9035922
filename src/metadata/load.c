#include "metadata/load.h"

static int compare_id(const void *key, const void *value) {
    return COMPARE(*(const int32_t *)key, ((const struct broker_load *)value)->broker_id);
}

static void *clone_load(const void *value) {
    const struct broker_load *original = value;
    struct broker_load *load = NEW(struct broker_load);
    shared_init(&load->shared, free);
    load->broker_id = original->broker_id;
    load->replica_count = original->replica_count;
    load->leader_count = original->leader_count;
    return load;
}

struct broker_load image_broker_load(const struct image *image, int32_t broker_id) {
    const struct broker_load *load = tree_find(&image->loads, compare_id, &broker_id);
    return (struct broker_load){.broker_id = broker_id,
                                .replica_count = load ? load->replica_count : 0,
                                .leader_count = load ? load->leader_count : 0};
}

static void count(struct image *image, const struct partition_state *partition, int change) {
    for (int32_t i = 0; partition && i < partition_target_count(partition); i++) {
        int32_t id = partition->replicas[i];
        struct broker_load *load = tree_edit(&image->loads, compare_id, &id, clone_load);
        if (!load) {
            load = clone_load(&(struct broker_load){.broker_id = id});
            tree_put_take(&image->loads, compare_id, &id, load);
        }
        load->leader_count += i == 0 ? change : 0;
        if ((load->replica_count += change) == 0)
            tree_remove(&image->loads, compare_id, &id);
    }
}

void image_count_load(struct image *image, const struct partition_state *before,
                      const struct partition_state *after) {
    if (before && after && partition_target_count(before) == partition_target_count(after) &&
        memcmp(before->replicas, after->replicas,
               (size_t)partition_target_count(after) * sizeof(int32_t)) == 0)
        return;
    count(image, after, 1);
    count(image, before, -1);
}
