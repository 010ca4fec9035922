#include "controller/brokers.h"

#include "metadata/record.h"

#include <inttypes.h>

static void emit_change(struct controller_step *step, struct partition_record *record,
                        int32_t leader) {
    record->partition_epoch++;
    record->leader_epoch += record->leader != leader;
    record->leader = leader;
    metadata_record_write(step->records, &partition_record_type, record);
}

/* The first replica that is in sync and running, other than `departing`. */
static int32_t choose_leader(const struct image *image, const struct partition_state *partition,
                             int32_t departing) {
    for (int32_t i = 0; i < partition->replica_count; i++) {
        int32_t id = partition->replicas[i];
        if (id != departing && brokers_include(partition->isr, partition->isr_count, id) &&
            image_broker_is_active(image, id))
            return id;
    }
    return NO_BROKER;
}

/* The last member of an in-sync set stays in it: it alone has every committed record. */
static void withdraw(const struct image *image, const struct topic_state *topic,
                     const struct partition_state *partition, int32_t broker_id,
                     struct controller_step *step) {
    struct partition_record record = partition_record_of(topic->id, partition);
    if (partition->isr_count > 1) {
        record.isr = ARENA_ARRAY(step->arena, int32_t, partition->isr_count);
        record.isr_count = 0;
        for (int32_t i = 0; i < partition->isr_count; i++)
            if (partition->isr[i] != broker_id)
                record.isr[record.isr_count++] = partition->isr[i];
    }
    if (partition->leader == broker_id)
        emit_change(step, &record, choose_leader(image, partition, broker_id));
    else if (partition->isr_count > 1)
        emit_change(step, &record, partition->leader);
}

int64_t controller_register_broker(const struct controller *controller,
                                   const struct broker_record *registration,
                                   struct controller_step *step) {
    const struct image *image = &controller->image;
    const struct broker_state *previous = image_find_broker(image, registration->broker_id);
    struct broker_record record = *registration;
    record.broker_epoch = MAX(image->sequence, previous ? previous->epoch : 0) + 1;
    record.is_fenced = true;
    metadata_record_write(step->records, &broker_record_type, &record);
    TREE_EACH(&image->topics, struct topic_state, topic) {
        TREE_EACH(&topic->partitions, struct partition_state, partition) {
            if (brokers_include(partition->isr, partition->isr_count, record.broker_id))
                withdraw(image, topic, partition, record.broker_id, step);
        }
    }
    return record.broker_epoch;
}

bool controller_unfence_broker(const struct controller *controller, int32_t broker_id,
                               int64_t broker_epoch, struct controller_step *step,
                               struct err *err) {
    const struct broker_state *broker = image_find_broker(&controller->image, broker_id);
    if (!broker)
        return fail(err, BROKER_ID_NOT_REGISTERED, "broker %d has not registered", broker_id);
    if (broker->epoch != broker_epoch)
        return fail(err, STALE_BROKER_EPOCH, "broker %d has epoch %" PRId64 ", not %" PRId64,
                    broker_id, broker->epoch, broker_epoch);
    struct broker_record record = broker_record_of(broker, step->arena);
    record.is_fenced = false;
    metadata_record_write(step->records, &broker_record_type, &record);
    TREE_EACH(&controller->image.topics, struct topic_state, topic) {
        TREE_EACH(&topic->partitions, struct partition_state, partition) {
            if (partition->leader != NO_BROKER ||
                !brokers_include(partition->isr, partition->isr_count, broker_id))
                continue;
            struct partition_record change = partition_record_of(topic->id, partition);
            emit_change(step, &change, broker_id);
        }
    }
    return true;
}
