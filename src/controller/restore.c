#include "controller/restore.h"

#include "metadata/record.h"
#include "metadata/replay.h"

/* No controller commits entries or hands out producer ids at this rate for long, so numbers taken
 * from the clock are above those of the lost cluster, even if that was itself a restored one. */
#define NUMBERS_PER_MS INT64_C(1024)
#define NUMBER_MARGIN INT64_C(1000000000)
enum { EPOCH_MARGIN = 1000000 };

static int64_t far_above(int64_t number, int64_t wall_ms) {
    return MAX(add_saturating(number, NUMBER_MARGIN), wall_ms * NUMBERS_PER_MS);
}

static int32_t raise_epoch(int32_t epoch) {
    return epoch < INT32_MAX / 2 ? epoch + EPOCH_MARGIN : epoch;
}

static void write_partitions(const struct topic_state *topic, struct buffer *out) {
    TREE_EACH(&topic->partitions, struct partition_state, partition) {
        WRITE_RECORD(
            out, partition_record, .topic_id = topic->id, .partition_index = partition->index,
            .leader = NO_BROKER, .leader_epoch = raise_epoch(partition->leader_epoch),
            .partition_epoch = raise_epoch(partition->partition_epoch),
            .replicas = (int32_t *)partition->replicas, .replica_count = partition->replica_count,
            .last_known_leader = NO_BROKER, .adding_replicas = partition->adding,
            .adding_replica_count = partition->adding_count,
            .removing_replicas = partition->removing,
            .removing_replica_count = partition->removing_count, .awaits_log_ends = true);
    }
}

int64_t restore_write_snapshot(const struct image *backup, int64_t wall_ms, struct buffer *out) {
    int64_t sequence = far_above(backup->sequence, wall_ms);
    struct arena arena = {0};
    struct buffer changes = {0};
    WRITE_RECORD(&changes, restore_record, .restored_at_ms = wall_ms,
                 .backup_sequence = backup->sequence);
    WRITE_RECORD(&changes, producer_ids_record, far_above(backup->next_producer_id, wall_ms));
    TREE_EACH(&backup->brokers, struct broker_state, broker) {
        struct broker_record record = broker_record_of(broker, &arena);
        record.broker_epoch = sequence;
        record.incarnation_id = (struct uuid){{0}};
        record.is_fenced = true;
        metadata_record_write(&changes, &broker_record_type, &record);
    }
    TREE_EACH(&backup->topics, struct topic_state, topic) {
        write_partitions(topic, &changes);
    }
    struct image restored = image_copy(backup);
    tree_free(&restored.controllers);
    struct err err;
    bool ok = image_replay(&restored, buffer_bytes(&changes), &err);
    ASSERT(ok);
    image_write_snapshot(&restored, wall_ms, out);
    image_free(&restored);
    buffer_free(&changes);
    arena_free(&arena);
    return sequence;
}
