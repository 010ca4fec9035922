#include "group/modern/fingerprint.h"

/* SplitMix64's finalizer. */
static uint64_t mix(uint64_t value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

/* FNV-1a. */
uint64_t fingerprint_add(uint64_t fingerprint, struct bytes bytes) {
    fingerprint += bytes.data ? 0xcbf29ce484222325 : 1;
    for (size_t i = 0; i < bytes.size; i++)
        fingerprint = (fingerprint ^ bytes.data[i]) * 0x100000001b3;
    return mix(fingerprint);
}

uint64_t fingerprint_brokers(const struct image *image) {
    uint64_t sum = 0;
    TREE_EACH(&image->brokers, struct broker_state, broker) {
        if (broker->rack)
            sum += fingerprint_add((uint64_t)broker->id, bytes_of_text(broker->rack));
    }
    return sum;
}

static uint64_t rack_cache_find(struct rack_cache *cache, int32_t broker_id) {
    struct cached_rack *slot = &cache->slots[(uint32_t)broker_id % COUNT_OF(cache->slots)];
    if (!slot->is_known || slot->broker_id != broker_id) {
        const struct broker_state *broker = image_find_broker(cache->image, broker_id);
        const char *rack = broker ? broker->rack : NULL;
        *slot = (struct cached_rack){true, broker_id,
                                     rack ? fingerprint_add(0, bytes_of_text(rack)) : 0};
    }
    return slot->fingerprint;
}

static uint64_t fingerprint_partition(struct rack_cache *cache,
                                      const struct partition_state *partition) {
    uint64_t sum = 0;
    for (int32_t i = 0; i < partition_target_count(partition); i++) {
        uint64_t rack = rack_cache_find(cache, partition->replicas[i]);
        int32_t first = 0;
        while (rack_cache_find(cache, partition->replicas[first]) != rack)
            first++;
        sum += first == i ? rack : 0;
    }
    return mix(sum + (uint64_t)partition->index + 1);
}

struct revision {
    struct rack_cache *racks;
    const struct topic_state *earlier;
    uint64_t sum;
};

static void revise(void *context, const struct partition_state *partition) {
    struct revision *revision = context;
    const struct partition_state *before =
        revision->earlier ? topic_find_partition(revision->earlier, partition->index) : NULL;
    revision->sum += fingerprint_partition(revision->racks, partition) -
                     (before ? fingerprint_partition(revision->racks, before) : 0);
}

uint64_t fingerprint_topic(struct rack_cache *racks, const struct topic_state *topic,
                           const struct topic_state *earlier, uint64_t known) {
    if (!topic)
        return 0;
    if (!earlier || !uuid_equal(earlier->id, topic->id))
        earlier = NULL, known = 0;
    struct revision revision = {racks, earlier};
    topic_diff_partitions(earlier, topic, revise, &revision);
    /* The weight tells topics apart. It is odd, so that no change is lost. */
    return known + (fingerprint_add(0, uuids_as_bytes(&topic->id, 1)) | 1) * revision.sum;
}
