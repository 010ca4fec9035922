/* The controller's records. Whatever replays must give a snapshot that replays to the same. */
#include "fuzz.h"

#include "metadata/record.h"
#include "metadata/replay.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct image image = {0}, restored = {0};
    struct buffer first = {0}, second = {0};
    struct err err;
    if (image_replay(&image, (struct bytes){data, size}, &err) && image.cluster_id[0]) {
        image_write_snapshot(&image, 0, &first);
        ASSERT(image_replay(&restored, buffer_bytes(&first), &err));
        image_write_snapshot(&restored, 0, &second);
        ASSERT(bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
    }
    buffer_free(&first);
    buffer_free(&second);
    image_free(&image);
    image_free(&restored);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct buffer seed = {0};
    struct broker_record_endpoint endpoint = {"PLAINTEXT", "host", 9092};
    struct uuid kept = {{1}}, removed = {{2}};
    int32_t brokers[] = {1, 2};
    WRITE_RECORD(&seed, cluster_record, "cluster");
    WRITE_RECORD(&seed, broker_record, 1, 5, false, "rack", &endpoint, 1, &kept, 1);
    WRITE_RECORD(&seed, broker_setting_record, NO_BROKER, "key", "value");
    WRITE_RECORD(&seed, topic_record, kept, "a.b");
    WRITE_RECORD(&seed, topic_record, removed, "a-b");
    WRITE_RECORD(&seed, topic_setting_record, kept, "key", "value");
    for (int32_t i = 0; i < 3; i++)
        WRITE_RECORD(&seed, partition_record, i < 2 ? kept : removed, i % 2, 1, 0, 0, brokers, 2,
                     brokers, 1);
    WRITE_RECORD(&seed, remove_topic_record, removed, 1);
    WRITE_RECORD(&seed, producer_ids_record, 1000);
    add(buffer_bytes(&seed));
    buffer_free(&seed);
}
