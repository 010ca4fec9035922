#include "metadata/partition_state.h"

static bool is_replica(const struct partition_record *record, int32_t id) {
    return brokers_include(record->replicas, record->replica_count, id);
}

static bool check_subset(const struct partition_record *record, const char *what,
                         const int32_t *ids, int32_t count, struct err *err) {
    for (int32_t i = 0; i < count; i++)
        if (ids[i] < 0 || !is_replica(record, ids[i]) || brokers_include(ids, i, ids[i]))
            return fail(err, CORRUPT_MESSAGE, "its %s repeat broker %d, or it is no replica", what,
                        ids[i]);
    return true;
}

static bool check_lists(const struct partition_record *record, struct err *err) {
    if (record->replica_count == 0 || record->replica_count > 2 * MAX_BROKERS ||
        record->removing_replica_count >= record->replica_count ||
        record->log_end_count > record->replica_count)
        return fail(err, CORRUPT_MESSAGE, "it has %d replicas, with %d leaving and %d log ends",
                    record->replica_count, record->removing_replica_count, record->log_end_count);
    for (int32_t i = 0; i < record->log_end_count; i++)
        if (!is_replica(record, record->log_ends[i].broker_id))
            return fail(err, CORRUPT_MESSAGE, "it has a log end for broker %d, which is no replica",
                        record->log_ends[i].broker_id);
    return check_subset(record, "replicas", record->replicas, record->replica_count, err) &&
           check_subset(record, "in-sync replicas", record->isr, record->isr_count, err) &&
           check_subset(record, "eligible replicas", record->elr, record->elr_count, err) &&
           check_subset(record, "added replicas", record->adding_replicas,
                        record->adding_replica_count, err) &&
           check_subset(record, "removed replicas", record->removing_replicas,
                        record->removing_replica_count, err) &&
           check_subset(record, "offline replicas", record->offline_replicas,
                        record->offline_replica_count, err);
}

static bool check_leader(const struct partition_record *record, struct err *err) {
    if (record->leader_epoch < 0 || record->partition_epoch < 0)
        return fail(err, CORRUPT_MESSAGE, "it has a negative epoch");
    if (record->last_known_leader != NO_BROKER && !is_replica(record, record->last_known_leader))
        return fail(err, CORRUPT_MESSAGE, "its last known leader, broker %d, is no replica",
                    record->last_known_leader);
    return record->leader == NO_BROKER ||
           brokers_include(record->isr, record->isr_count, record->leader) ||
           fail(err, CORRUPT_MESSAGE, "its leader, broker %d, is not in sync", record->leader);
}

/* Copies a list to `*next`, moves that past it, and returns the copy. */
static int32_t *store(int32_t **next, const int32_t *ids, int32_t count) {
    int32_t *copy = *next;
    for (int32_t i = 0; i < count; i++)
        copy[i] = ids[i];
    *next += count;
    return copy;
}

struct partition_state *partition_state_new(const struct partition_record *record,
                                            struct err *err) {
    if (!check_lists(record, err) || !check_leader(record, err))
        return NULL;
    int32_t id_count = record->replica_count + record->isr_count + record->elr_count +
                       record->adding_replica_count + record->removing_replica_count +
                       record->offline_replica_count;
    /* An even number of ids keeps the log ends, which follow them, aligned. */
    size_t head_size =
        sizeof(struct partition_state) + (size_t)(id_count + id_count % 2) * sizeof(int32_t);
    size_t choices_at = head_size + (size_t)record->log_end_count * sizeof(struct log_end);
    struct partition_state *partition = memory_alloc(
        choices_at + (size_t)record->folder_choice_count * sizeof(struct folder_choice));
    *partition = (struct partition_state){
        .index = record->partition_index,
        .leader = record->leader,
        .leader_epoch = record->leader_epoch,
        .partition_epoch = record->partition_epoch,
        .last_known_leader = record->last_known_leader,
        .awaits_log_ends = record->awaits_log_ends,
        .log_end_count = record->log_end_count,
        .log_ends = (void *)((char *)partition + head_size),
        .folder_choice_count = record->folder_choice_count,
        .folder_choices = (void *)((char *)partition + choices_at),
        .replica_count = record->replica_count,
        .isr_count = record->isr_count,
        .elr_count = record->elr_count,
        .adding_count = record->adding_replica_count,
        .removing_count = record->removing_replica_count,
        .offline_count = record->offline_replica_count,
    };
    shared_init(&partition->shared, free);
    int32_t *next = partition->replicas;
    store(&next, record->replicas, record->replica_count);
    partition->isr = store(&next, record->isr, record->isr_count);
    partition->elr = store(&next, record->elr, record->elr_count);
    partition->adding = store(&next, record->adding_replicas, record->adding_replica_count);
    partition->removing = store(&next, record->removing_replicas, record->removing_replica_count);
    partition->offline = store(&next, record->offline_replicas, record->offline_replica_count);
    for (int32_t i = 0; i < record->log_end_count; i++) {
        const struct partition_record_log_end *end = &record->log_ends[i];
        partition->log_ends[i] = (struct log_end){end->broker_id, end->last_epoch, end->end_offset};
    }
    for (int32_t i = 0; i < record->folder_choice_count; i++)
        partition->folder_choices[i] = (struct folder_choice){
            record->folder_choices[i].broker_id, record->folder_choices[i].directory_id};
    return partition;
}
