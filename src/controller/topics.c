#include "controller/topics.h"

#include "base/text.h"
#include "config/alter.h"
#include "controller/cordons.h"
#include "controller/leader_racks.h"
#include "controller/tiering.h"
#include "metadata/record.h"
#include "metadata/topic_name.h"

#include <inttypes.h>

static bool check_name_is_free(const struct image *image, const char *name, struct err *err) {
    if (text_equal(name, "__cluster_metadata"))
        return fail(err, INVALID_REQUEST, "the name '%s' is reserved", name);
    if (!topic_name_check(name, err))
        return false;
    const char *similar = image_find_similar_name(image, name);
    if (text_equal(similar, name))
        return fail(err, TOPIC_ALREADY_EXISTS, "Topic '%s' already exists.", name);
    if (similar)
        return fail(err, INVALID_TOPIC_EXCEPTION,
                    "topic '%s' collides with '%s': in metric names '.' and '_' are the same", name,
                    similar);
    return true;
}

bool controller_check_request_size(int64_t partition_count, struct err *err) {
    return partition_count <= MAX_PARTITIONS_PER_REQUEST ||
           fail(err, POLICY_VIOLATION, "one request may add at most %d partitions, not %" PRId64,
                MAX_PARTITIONS_PER_REQUEST, partition_count);
}

static bool check_room(const struct image *image, const struct placement_spec *wanted,
                       struct err *err) {
    if (!controller_check_request_size(wanted->partition_count, err))
        return false;
    if (wanted->start_partition + wanted->partition_count > MAX_PARTITIONS_PER_TOPIC)
        return fail(err, POLICY_VIOLATION, "a topic may have at most %d partitions",
                    MAX_PARTITIONS_PER_TOPIC);
    if (image->partition_count + wanted->partition_count > MAX_PARTITIONS_PER_CLUSTER)
        return fail(err, POLICY_VIOLATION,
                    "the cluster has %" PRId64 " partitions and may have at most %d",
                    image->partition_count, MAX_PARTITIONS_PER_CLUSTER);
    return true;
}

bool controller_plan_topic(const struct controller *controller, const struct topic_spec *spec,
                           struct placement_spec *wanted, struct err *err) {
    const struct broker_config *config = controller->config;
    if (!check_name_is_free(&controller->image, spec->name, err) ||
        !settings_check(spec->settings, SCOPE_TOPIC, config, err) ||
        !controller_check_tiering(controller, spec->name, NULL, spec->settings, err))
        return false;
    *wanted = (struct placement_spec){
        .partition_count =
            spec->partition_count == -1 ? config->num_partitions : spec->partition_count,
        .replica_count = spec->replication_factor == -1 ? config->default_replication_factor
                                                        : spec->replication_factor,
    };
    if (wanted->replica_count <= 0)
        return fail(err, INVALID_REPLICATION_FACTOR,
                    "the replication factor is %d but must be at least 1, or -1 for the default",
                    wanted->replica_count);
    if (wanted->partition_count <= 0)
        return fail(err, INVALID_PARTITIONS,
                    "the number of partitions is %d but must be at least 1, or -1 for the default",
                    wanted->partition_count);
    return check_room(&controller->image, wanted, err);
}

bool controller_find_partition(const struct controller *controller, const char *name, int32_t index,
                               const struct topic_state **topic,
                               const struct partition_state **partition, struct err *err) {
    *topic = image_find_topic(&controller->image, name);
    if (!*topic)
        return fail(err, UNKNOWN_TOPIC_OR_PARTITION, "there is no such topic");
    *partition = topic_find_partition(*topic, index);
    return *partition || fail(err, UNKNOWN_TOPIC_OR_PARTITION, "the topic has partitions 0 to %d",
                              topic_partition_count(*topic) - 1);
}

bool controller_check_replicas(const struct image *image, const int32_t *replicas, int32_t count,
                               struct err *err) {
    if (count == 0)
        return fail(err, INVALID_REPLICA_ASSIGNMENT, "the assignment has an empty list of brokers");
    for (int32_t i = 0; i < count; i++) {
        if (!image_find_broker(image, replicas[i]))
            return fail(err, INVALID_REPLICA_ASSIGNMENT, "the cluster has no broker %d",
                        replicas[i]);
        if (brokers_include(replicas, i, replicas[i]))
            return fail(err, INVALID_REPLICA_ASSIGNMENT, "broker %d is named twice", replicas[i]);
    }
    return true;
}

static bool check_replicas(const struct image *image, const int32_t *replicas, int32_t count,
                           struct err *err) {
    if (!controller_check_replicas(image, replicas, count, err))
        return false;
    for (int32_t i = 0; i < count; i++)
        if (!broker_check_not_cordoned(image, replicas[i], err))
            return false;
    for (int32_t i = 0; i < count; i++)
        if (image_broker_is_active(image, replicas[i]))
            return true;
    return fail(err, INVALID_REPLICA_ASSIGNMENT, "none of its brokers is running");
}

/* Neither a client's own assignment nor a placer's is trusted. */
static bool check_placement(const struct image *image, const struct placement_spec *wanted,
                            const struct placement *placement, struct err *err) {
    if (placement->partition_count != wanted->partition_count)
        return fail(err, INVALID_REPLICA_ASSIGNMENT,
                    "the assignment has %d partitions but %d are being added",
                    placement->partition_count, wanted->partition_count);
    if (placement->replica_count != wanted->replica_count)
        return fail(err, INVALID_REPLICA_ASSIGNMENT,
                    "the assignment has %d replicas for each partition but the topic has %d",
                    placement->replica_count, wanted->replica_count);
    for (int32_t i = 0; i < placement->partition_count; i++)
        if (!check_replicas(image, placement_replicas(placement, i), placement->replica_count, err))
            return err_prefix(err, "partition %d", wanted->start_partition + i);
    return true;
}

/* Only where a broker has a choice. */
static void note_folder_choices(const struct image *image, const struct uuid *directories,
                                struct partition_record *record) {
    for (int32_t i = 0; i < record->replica_count; i++)
        if (!uuid_equal(directories[i], UNASSIGNED_DIRECTORY) &&
            image_find_broker(image, record->replicas[i])->directory_count > 1)
            record->folder_choices[record->folder_choice_count++] =
                (struct partition_record_folder_choice){record->replicas[i], directories[i]};
}

static void emit_partitions(const struct image *image, struct uuid topic_id,
                            const struct properties *settings, int32_t start,
                            const struct placement *placement, struct controller_step *step) {
    int32_t count = placement->replica_count, *isr = ARENA_ARRAY(step->arena, int32_t, count);
    struct partition_record_folder_choice *choices =
        partition_record_folder_choice_new(step->arena, count);
    for (int32_t i = 0; i < placement->partition_count; i++) {
        int32_t *replicas = placement_replicas(placement, i), isr_count = 0;
        for (int32_t j = 0; j < count; j++)
            if (image_broker_is_active(image, replicas[j]))
                isr[isr_count++] = replicas[j];
        int32_t leader = leader_racks_choose(image, settings, isr, isr_count, isr, isr_count);
        struct partition_record record = {
            .topic_id = topic_id,
            .partition_index = start + i,
            .leader = leader != NO_BROKER ? leader : isr[0],
            .last_known_leader = NO_BROKER,
            .replicas = replicas,
            .replica_count = count,
            .isr = isr,
            .isr_count = isr_count,
            .folder_choices = choices,
        };
        if (placement->directories)
            note_folder_choices(image, placement->directories + (replicas - placement->brokers),
                                &record);
        metadata_record_write(step->records, &partition_record_type, &record);
    }
}

bool controller_create_topic(const struct controller *controller, const struct topic_spec *spec,
                             const struct placement *placement, struct controller_step *step,
                             struct uuid *topic_id, struct err *err) {
    struct placement_spec wanted;
    if (!controller_plan_topic(controller, spec, &wanted, err) ||
        !check_placement(&controller->image, &wanted, placement, err))
        return false;
    *topic_id = uuid_random(step->rng);
    WRITE_RECORD(step->records, topic_record, .topic_id = *topic_id, .name = spec->name);
    for (size_t i = 0; i < spec->settings->entries.count; i++) {
        const struct property *setting = &spec->settings->entries.items[i];
        WRITE_RECORD(step->records, topic_setting_record, *topic_id, setting->key, setting->value);
    }
    emit_partitions(&controller->image, *topic_id, spec->settings, 0, placement, step);
    return true;
}

bool controller_plan_partitions(const struct controller *controller, const char *name,
                                int32_t total_count, struct placement_spec *wanted,
                                struct err *err) {
    const struct topic_state *topic = image_find_topic(&controller->image, name);
    if (!topic)
        return fail(err, UNKNOWN_TOPIC_OR_PARTITION, "there is no topic '%s'", name);
    int32_t count = topic_partition_count(topic);
    if (total_count <= count)
        return fail(err, INVALID_PARTITIONS,
                    "topic '%s' already has %d partitions, so the new total cannot be %d", name,
                    count, total_count);
    const struct partition_state *first = topic_find_partition(topic, 0);
    *wanted = (struct placement_spec){
        .start_partition = count,
        .partition_count = total_count - count,
        .replica_count = partition_target_count(first),
    };
    return check_room(&controller->image, wanted, err);
}

bool controller_create_partitions(const struct controller *controller, const char *name,
                                  int32_t total_count, const struct placement *placement,
                                  struct controller_step *step, struct err *err) {
    const struct image *image = &controller->image;
    struct placement_spec wanted;
    if (!controller_plan_partitions(controller, name, total_count, &wanted, err) ||
        !check_placement(image, &wanted, placement, err))
        return false;
    const struct topic_state *topic = image_find_topic(image, name);
    emit_partitions(image, topic->id, &topic->settings, wanted.start_partition, placement, step);
    return true;
}

bool controller_delete_topic(const struct controller *controller, struct uuid topic_id,
                             struct controller_step *step, struct err *err) {
    if (!image_find_topic_by_id(&controller->image, topic_id))
        return fail(err, UNKNOWN_TOPIC_ID, "there is no topic with the id %s",
                    uuid_format(topic_id).text);
    WRITE_RECORD(step->records, remove_topic_record, topic_id, step->wall_ms);
    return true;
}
