/* The controller's records. Whatever replays must give a snapshot that replays to the same.
 * The input is also tried as each of the stores that hold them. */
#include "fuzz.h"

#include "metadata/levels.h"
#include "metadata/record.h"
#include "metadata/replay.h"
#include "metadata/stores.h"

int fuzz_run_count = 9000;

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
    stores_read((struct bytes){data, size});
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct buffer seed = {0};
    struct broker_record_endpoint endpoint = {"PLAINTEXT", "host", 9092};
    struct uuid kept = {{1}}, removed = {{2}};
    int32_t brokers[] = {1, 2};
    struct partition_record_log_end log_end = {2, 7, 100};
    WRITE_RECORD(&seed, cluster_record, "cluster");
    WRITE_RECORD(&seed, level_record, TRIAL_LEVEL);
    WRITE_RECORD(&seed, trial_record, 1);
    WRITE_RECORD(&seed, restore_record, 1);
    WRITE_RECORD(&seed, controller_record, 3, "CONTROLLER", "host", 9093, 1, 2, true);
    for (int32_t id = 1; id <= 2; id++)
        WRITE_RECORD(&seed, broker_record, id, 5, .rack = "rack", .endpoints = &endpoint,
                     .endpoint_count = 1, .directories = &kept, .directory_count = 1);
    WRITE_RECORD(&seed, remove_broker_record, 2);
    WRITE_RECORD(&seed, broker_setting_record, NO_BROKER, "key", "value");
    WRITE_RECORD(&seed, topic_record, kept, "a.b");
    WRITE_RECORD(&seed, topic_record, removed, "a-b");
    WRITE_RECORD(&seed, topic_setting_record, kept, "key", "value");
    for (int32_t i = 0; i < 2; i++)
        WRITE_RECORD(&seed, partition_record, i == 0 ? kept : removed, 0, .leader = 1,
                     .replicas = brokers, .replica_count = 2, .isr = brokers, .isr_count = 1,
                     .elr = brokers + 1, .elr_count = 1, .last_known_leader = NO_BROKER,
                     .adding_replicas = brokers, .adding_replica_count = 1,
                     .removing_replicas = brokers + 1, .removing_replica_count = 1);
    WRITE_RECORD(&seed, partition_record, kept, 1, .leader = NO_BROKER, .replicas = brokers,
                 .replica_count = 2, .last_known_leader = 1, .offline_replicas = brokers,
                 .offline_replica_count = 1, .awaits_log_ends = true, .log_ends = &log_end,
                 .log_end_count = 1);
    WRITE_RECORD(&seed, remove_topic_record, removed, 1);
    WRITE_RECORD(&seed, producer_ids_record, 1000);
    struct bytes key = bytes_of_text("thirty-two bytes that fit no one");
    WRITE_RECORD(&seed, credential_record, "a", 1, 4096, key, key, key);
    WRITE_RECORD(&seed, group_setting_record, "group", "key", "value");
    WRITE_RECORD(&seed, quota_record, "a", "b", NULL, (double[]){1, 2, 0.5, 0, 0}, 5);
    struct acl acl = {RESOURCE_TOPIC, "a", ACL_PREFIXED, "User:b", "::1/64", ACL_READ, ACL_ALLOW};
    acl_write_record(&acl, &seed);
    acl.host = "10.0.0.0/8";
    acl_write_record(&acl, &seed);
    acl_write_removal(&acl, &seed);
    struct image image = {0};
    struct err err;
    ASSERT(image_replay(&image, buffer_bytes(&seed), &err));
    image_free(&image);
    add(buffer_bytes(&seed));
    buffer_free(&seed);
    stores_add_seeds(add);
}
