/* Which shard has which partition, and whether this broker leads it. */
#include "group/groups.h"
#include "server/coordinator_tenure.h"

struct coordinator {
    int shard_count;
    struct coordinator_shard **shards; /* Apart, so that no two share a cache line. */
};

bool coordinator_locate(const struct image *image, const char *topic_name, const char *key,
                        struct coordinator_place *place) {
    const struct topic_state *topic = image_find_topic(image, topic_name);
    if (!topic || topic_partition_count(topic) == 0)
        return false;
    place->partition_index = group_partition_for(key, topic_partition_count(topic));
    place->leader = topic_find_partition(topic, place->partition_index)->leader;
    return true;
}

struct coordinator *coordinator_new(const struct broker *broker,
                                    const struct coordinator_machine *machine) {
    struct coordinator *coordinator = NEW(struct coordinator);
    coordinator->shard_count = broker->shard_count;
    coordinator->shards = NEW_ARRAY(struct coordinator_shard *, broker->shard_count);
    for (int i = 0; i < broker->shard_count; i++) {
        struct coordinator_shard *owner = NEW(struct coordinator_shard);
        owner->shard = broker->shards[i];
        owner->machine = machine;
        coordinator->shards[i] = owner;
    }
    return coordinator;
}

void coordinator_free(struct coordinator *coordinator) {
    if (!coordinator)
        return;
    for (int i = 0; i < coordinator->shard_count; i++) {
        struct coordinator_shard *owner = coordinator->shards[i];
        ASSERT(owner->tenures.count == 0); /* It was stopped, or never had a view. */
        ARRAY_FREE(&owner->tenures);
        decision_free(&owner->decision);
        free(owner);
    }
    free(coordinator->shards);
    free(coordinator);
}

/* A shard has every shard_count-th partition. */
static int32_t partition_of_slot(const struct coordinator_shard *owner, size_t slot) {
    return (int32_t)slot * owner->shard->broker->shard_count + owner->shard->index;
}

static void follow_leadership(struct coordinator_shard *owner, const struct hosted_topic *topic,
                              size_t slot) {
    struct err err;
    struct partition_status status;
    struct partition *partition =
        hosted_topic_partition(topic, partition_of_slot(owner, slot), &err);
    bool leads = partition && partition_get_status(partition, NO_EPOCH, &status, &err);
    struct tenure **tenure = &owner->tenures.items[slot];
    if (*tenure && !(leads && tenure_is_for(*tenure, partition, status.leader_epoch))) {
        tenure_end(*tenure);
        *tenure = NULL;
    }
    if (leads && !*tenure)
        *tenure =
            tenure_begin(owner, partition, partition_of_slot(owner, slot), status.leader_epoch);
}

static void follow_topic(struct coordinator_shard *owner, const struct hosted_topic *topic) {
    if (topic) {
        int32_t limit_bytes = MIN(topic->config.max_message_bytes, topic->config.segment_bytes);
        owner->decision.max_batch_bytes = (size_t)limit_bytes;
        while (partition_of_slot(owner, owner->tenures.count) < topic->partition_count)
            ARRAY_PUSH(&owner->tenures, NULL);
    }
    for (size_t slot = 0; slot < owner->tenures.count; slot++)
        follow_leadership(owner, topic, slot);
}

static void notice_deleted_topic(void *context, const struct topic_state *before,
                                 const struct topic_state *after) {
    const struct coordinator_shard *owner = context;
    for (size_t slot = 0; !after && slot < owner->tenures.count; slot++)
        if (owner->tenures.items[slot])
            tenure_topic_deleted(owner->tenures.items[slot], before);
}

void coordinator_view_changed(struct coordinator *coordinator, struct shard *shard,
                              const struct view *before) {
    struct coordinator_shard *owner = coordinator->shards[shard->index];
    if (owner->is_stopped)
        return;
    const struct hosted_topic *topic = view_find_topic(shard->view, owner->machine->topic);
    if (owner->tenures.count == 0 || topic != view_find_topic(before, owner->machine->topic))
        follow_topic(owner, topic);
    for (size_t slot = 0; slot < owner->tenures.count; slot++)
        if (owner->tenures.items[slot])
            tenure_view_changed(owner->tenures.items[slot]);
    if (owner->tenures.count > 0 && owner->machine->topic_deleted)
        image_diff_topics(&before->image, &shard->view->image, notice_deleted_topic, owner);
}

void coordinator_stop(struct coordinator *coordinator, struct shard *shard) {
    struct coordinator_shard *owner = coordinator->shards[shard->index];
    owner->is_stopped = true;
    for (size_t slot = 0; slot < owner->tenures.count; slot++)
        if (owner->tenures.items[slot])
            tenure_end(owner->tenures.items[slot]);
    owner->tenures.count = 0;
}

static void arrive(struct task *task) {
    struct operation *operation = CONTAINER_OF(task, struct operation, task);
    const struct coordinator_shard *owner = operation->owner;
    size_t slot = (size_t)(operation->partition_index / owner->shard->broker->shard_count);
    if (slot < owner->tenures.count && owner->tenures.items[slot])
        tenure_run(owner->tenures.items[slot], operation);
    else
        operation_return(operation, NOT_COORDINATOR);
}

void coordinator_submit(struct coordinator *coordinator, struct shard *shard,
                        struct operation *operation) {
    ASSERT(operation->partition_index >= 0);
    operation->home = shard;
    operation->owner = coordinator->shards[operation->partition_index % coordinator->shard_count];
    if (operation->owner->shard == shard)
        arrive(&operation->task);
    else
        loop_post(operation->owner->shard->loop, &operation->task, arrive);
}

const void *coordinator_peek(const struct coordinator *coordinator, const struct shard *shard,
                             int32_t partition_index) {
    ASSERT(partition_index % coordinator->shard_count == shard->index);
    const struct coordinator_shard *owner = coordinator->shards[shard->index];
    size_t slot = (size_t)(partition_index / coordinator->shard_count);
    const struct tenure *tenure = slot < owner->tenures.count ? owner->tenures.items[slot] : NULL;
    return tenure ? tenure_machine(tenure) : NULL;
}
