/* group/modern/fingerprint.h: 64-bit digests of what an assignment depends on. They are summed, so
 * that a change costs only its own part. A group's record keeps the sum; a release that computed
 * another would cost each group one needless epoch. */
#pragma once

#include "metadata/image.h"

/* Null differs from empty. */
uint64_t fingerprint_add(uint64_t fingerprint, struct bytes bytes);

/* Of each broker's id and rack, which a restart leaves as they are. */
uint64_t fingerprint_brokers(const struct image *image);

/* Saves looking the same few brokers up for every replica. Set the image, and zero the rest. */
struct rack_cache {
    const struct image *image;
    struct cached_rack {
        bool is_known;
        int32_t broker_id;
        uint64_t fingerprint; /* 0 for no rack. */
    } slots[256];
};

/* Of a topic's id and each partition's set of racks, as they will be once reassignments have ended;
 * 0 for NULL. `known` is that of `earlier`, which may be NULL, under the same brokers. */
uint64_t fingerprint_topic(struct rack_cache *racks, const struct topic_state *topic,
                           const struct topic_state *earlier, uint64_t known);
