#include "group/offsets/pending.h"

#include "group/group.h"
#include "metadata/topic_name.h"

struct pending_producer {
    struct table_entry entry;
    int64_t id;
    struct list claims; /* Never empty. */
};

struct claim {
    struct pending_partition *partition;
    struct pending_producer *producer;
    struct link partition_link, producer_link;
    bool is_overruled; /* It keeps its partition unstable, but will not take effect. */
    struct offset_commit_value value;
    char metadata[];
};

static struct pending_partition *find_partition(const struct pending_offsets *pending,
                                                const char *topic, int32_t partition) {
    if (pending_is_empty(pending))
        return NULL;
    char key[sizeof(partition) + MAX_TOPIC_NAME_LENGTH];
    size_t length = strnlen(topic, MAX_TOPIC_NAME_LENGTH + 1);
    if (length > MAX_TOPIC_NAME_LENGTH)
        return NULL;
    memcpy(key, &partition, sizeof(partition));
    memcpy(key + sizeof(partition), topic, length);
    return TABLE_FIND(&pending->partitions, key, sizeof(partition) + length,
                      struct pending_partition, entry);
}

static struct pending_partition *add_partition(struct group *group, const char *topic,
                                               int32_t index) {
    size_t length = strlen(topic);
    struct pending_partition *partition = memory_zeroed(1, sizeof(*partition) + length + 1);
    partition->group = group;
    partition->partition = index;
    memcpy(partition->topic, topic, length + 1);
    table_add(&group->pending.partitions, &partition->entry, &partition->partition,
              sizeof(index) + length);
    list_append(&group->set->pending_index.partitions, &partition->link);
    return partition;
}

static struct pending_producer *find_producer(const struct groups *groups, int64_t id) {
    return TABLE_FIND(&groups->pending_index.producers, &id, sizeof(id), struct pending_producer,
                      entry);
}

static struct pending_producer *add_producer(struct groups *groups, int64_t id) {
    struct pending_producer *producer = NEW(struct pending_producer);
    producer->id = id;
    table_add(&groups->pending_index.producers, &producer->entry, &producer->id, sizeof(id));
    return producer;
}

static void drop(struct claim *claim) {
    struct pending_partition *partition = claim->partition;
    struct pending_producer *producer = claim->producer;
    struct group *group = partition->group;
    list_remove(&partition->claims, &claim->partition_link);
    list_remove(&producer->claims, &claim->producer_link);
    free(claim);
    if (list_is_empty(&partition->claims)) {
        table_remove(&group->pending.partitions, &partition->entry);
        list_remove(&group->set->pending_index.partitions, &partition->link);
        free(partition);
    }
    if (list_is_empty(&producer->claims)) {
        table_remove(&group->set->pending_index.producers, &producer->entry);
        free(producer);
    }
}

void pending_add(struct group *group, int64_t producer_id, const char *topic, int32_t partition,
                 const struct offset_commit_value *value) {
    ASSERT(strlen(topic) <= MAX_TOPIC_NAME_LENGTH);
    size_t metadata_size = strlen(value->metadata) + 1;
    struct claim *claim = memory_zeroed(1, sizeof(*claim) + metadata_size);
    claim->value = *value;
    claim->value.metadata = memcpy(claim->metadata, value->metadata, metadata_size);
    claim->partition = find_partition(&group->pending, topic, partition);
    if (!claim->partition)
        claim->partition = add_partition(group, topic, partition);
    claim->producer = find_producer(group->set, producer_id);
    if (!claim->producer)
        claim->producer = add_producer(group->set, producer_id);
    list_append(&claim->partition->claims, &claim->partition_link);
    list_append(&claim->producer->claims, &claim->producer_link);

    struct claim *replaced =
        LIST_ITEM(claim->partition_link.previous, struct claim, partition_link);
    while (replaced && replaced->producer != claim->producer)
        replaced = LIST_ITEM(replaced->partition_link.previous, struct claim, partition_link);
    if (replaced)
        drop(replaced);
}

static void overrule_before(const struct pending_partition *partition, const struct claim *later) {
    LIST_EACH(&partition->claims, struct claim, claim, partition_link) {
        if (claim == later)
            break;
        claim->is_overruled = true;
    }
}

void pending_resolve(struct groups *groups, int64_t producer_id, bool is_commit) {
    const struct pending_producer *producer = find_producer(groups, producer_id);
    if (!producer)
        return;
    LIST_EACH(&producer->claims, struct claim, claim, producer_link) {
        const struct pending_partition *partition = claim->partition;
        if (is_commit && !claim->is_overruled) {
            offset_store_put(&partition->group->offsets, &groups->offset_index, partition->topic,
                             partition->partition, &claim->value);
            overrule_before(partition, claim);
        }
        drop(claim);
    }
}

static void drop_all(const struct pending_partition *partition) {
    LIST_EACH(&partition->claims, struct claim, claim, partition_link)
        drop(claim);
}

void pending_overrule(struct group *group, const char *topic, int32_t partition, bool is_deletion) {
    const struct pending_partition *found = find_partition(&group->pending, topic, partition);
    if (found && is_deletion)
        drop_all(found);
    else if (found)
        overrule_before(found, NULL);
}

void pending_free(struct group *group) {
    TABLE_EACH(&group->pending.partitions, struct pending_partition, partition, entry)
        drop_all(partition);
}

bool pending_has(const struct pending_offsets *pending, const char *topic, int32_t partition) {
    return find_partition(pending, topic, partition) != NULL;
}

bool pending_partition_is_for(const struct pending_partition *partition, struct uuid topic_id) {
    const struct claim *last = LIST_ITEM(partition->claims.last, struct claim, partition_link);
    return uuid_equal(last->value.topic_id, topic_id);
}
