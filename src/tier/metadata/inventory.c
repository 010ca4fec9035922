#include "tier/metadata/inventory.h"

#include "base/text.h"

static const struct bookmark unread = {.leader_epoch = -1};

struct inventory *inventory_new(struct uuid topic_id, int32_t shard_count) {
    struct inventory *inventory = NEW(struct inventory);
    inventory->topic_id = topic_id;
    inventory->shard_count = shard_count;
    inventory->bookmarks = NEW_ARRAY(struct bookmark, shard_count);
    for (int32_t i = 0; i < shard_count; i++)
        inventory->bookmarks[i] = unread;
    return inventory;
}

struct inventory *inventory_copy(const struct inventory *inventory) {
    struct inventory *copy = inventory_new(inventory->topic_id, inventory->shard_count);
    memcpy(copy->bookmarks, inventory->bookmarks,
           (size_t)inventory->shard_count * sizeof(struct bookmark));
    copy->segment_count = inventory->segment_count;
    TABLE_EACH(&inventory->ledgers, struct ledger, ledger, entry) {
        struct ledger *twin = inventory_find_or_add(copy, ledger_partition(ledger));
        twin->deletion = ledger->deletion;
        twin->log = remote_log_copy(&ledger->log);
    }
    return copy;
}

static void drop_ledger(struct inventory *inventory, struct ledger *ledger) {
    table_remove(&inventory->ledgers, &ledger->entry);
    inventory->segment_count -= (int64_t)ledger->log.segments.count;
    segment_index_free(&ledger->by_id);
    remote_log_free(&ledger->log);
    free(ledger->topic);
    free(ledger);
}

void inventory_free(struct inventory *inventory) {
    if (!inventory)
        return;
    TABLE_EACH(&inventory->ledgers, struct ledger, ledger, entry)
        drop_ledger(inventory, ledger);
    free(inventory->bookmarks);
    free(inventory);
}

struct ledger *inventory_find(const struct inventory *inventory,
                              struct remote_partition partition) {
    struct ledger_key key = {partition.topic_id, partition.index};
    return TABLE_FIND(&inventory->ledgers, &key, sizeof(key), struct ledger, entry);
}

struct ledger *inventory_find_or_add(struct inventory *inventory,
                                     struct remote_partition partition) {
    struct ledger *ledger = inventory_find(inventory, partition);
    if (ledger)
        return ledger;
    ledger = NEW(struct ledger);
    ledger->key = (struct ledger_key){partition.topic_id, partition.index};
    ledger->topic = text_copy(partition.topic);
    ledger->deletion = DELETION_NONE;
    table_add(&inventory->ledgers, &ledger->entry, &ledger->key, sizeof(ledger->key));
    return ledger;
}

void inventory_put_take(struct inventory *inventory, struct ledger *ledger,
                        const struct remote_segment *segment) {
    const struct remote_segment *old = segment_index_find(&ledger->by_id, segment->id);
    segment_index_put(&ledger->by_id, segment);
    inventory->segment_count += !old;
    if (old && old->end_offset != segment->end_offset)
        remote_log_remove(&ledger->log, old);
    remote_log_put_take(&ledger->log, segment);
}

static bool check_move(const struct remote_segment *segment, enum remote_state to,
                       struct err *err) {
    enum remote_state from = segment->state;
    return to == from || to == from + 1 ||
           (from == REMOTE_COPY_STARTED && to == REMOTE_DELETE_STARTED) ||
           fail(err, INVALID_RECORD, "segment %s cannot go from %s to %s",
                uuid_format(segment->id).text, remote_state_name(from), remote_state_name(to));
}

static bool apply_add(struct inventory *inventory, const struct remote_event *event,
                      struct err *err) {
    const struct remote_segment *segment = event->segment;
    if (segment->state != REMOTE_COPY_STARTED)
        return fail(err, INVALID_RECORD, "segment %s cannot be added in %s",
                    uuid_format(segment->id).text, remote_state_name(segment->state));
    struct ledger *ledger = inventory_find_or_add(inventory, event->partition);
    const struct remote_segment *old = segment_index_find(&ledger->by_id, segment->id);
    if (old && !check_move(old, REMOTE_COPY_STARTED, err))
        return false;
    inventory_put_take(inventory, ledger, shared_ref(segment));
    return true;
}

static bool apply_update(struct inventory *inventory, const struct remote_event *event,
                         struct err *err) {
    struct ledger *ledger = inventory_find(inventory, event->partition);
    const struct remote_segment *old =
        ledger ? segment_index_find(&ledger->by_id, event->segment_id) : NULL;
    if (!old) /* The last state may be repeated like any other. */
        return event->state == REMOTE_DELETE_FINISHED ||
               fail(err, INVALID_RECORD, "segment %s is not known, so it cannot go to %s",
                    uuid_format(event->segment_id).text, remote_state_name(event->state));
    if (event->state == REMOTE_COPY_STARTED)
        return fail(err, INVALID_RECORD, "an update cannot put segment %s in %s",
                    uuid_format(old->id).text, remote_state_name(event->state));
    if (!check_move(old, event->state, err))
        return false;
    if (event->state == REMOTE_DELETE_FINISHED) {
        segment_index_remove(&ledger->by_id, old->id);
        remote_log_remove(&ledger->log, old);
        inventory->segment_count--;
        return true;
    }
    if (old->state == REMOTE_COPY_FINISHED && event->state == REMOTE_DELETE_STARTED)
        ledger->log.deleted_until = MAX(ledger->log.deleted_until, old->end_offset + 1);
    struct remote_segment *segment = remote_segment_copy(old);
    segment->state = event->state;
    segment->broker_id = event->broker_id;
    segment->event_ms = event->event_ms;
    inventory_put_take(inventory, ledger, segment);
    return true;
}

static bool apply_deletion(struct inventory *inventory, const struct remote_event *event,
                           struct err *err) {
    static const char *const names[] = {"not begun", "marked", "started", "finished"};
    struct ledger *ledger = inventory_find(inventory, event->partition);
    enum partition_deletion from = ledger ? ledger->deletion : DELETION_NONE, to = event->deletion;
    if (!ledger && to == DELETION_FINISHED)
        return true;
    if (to != from && to != from + 1)
        return fail(err, INVALID_RECORD, "the partition's deletion cannot go from %s to %s",
                    names[from + 1], names[to + 1]);
    if (to == DELETION_FINISHED)
        drop_ledger(inventory, ledger);
    else
        inventory_find_or_add(inventory, event->partition)->deletion = to;
    return true;
}

bool inventory_apply(struct inventory *inventory, const struct remote_event *event,
                     struct err *err) {
    switch (event->type) {
    case EVENT_ADD: return apply_add(inventory, event, err);
    case EVENT_UPDATE: return apply_update(inventory, event, err);
    case EVENT_DELETE_PARTITION: return apply_deletion(inventory, event, err);
    case EVENT_SNAPSHOT_ENTRY: break;
    }
    return fail(err, INVALID_RECORD, "it is a snapshot's entry for segment %s, of no partition",
                uuid_format(event->segment->id).text);
}

void inventory_forget_shard(struct inventory *inventory, int32_t shard) {
    inventory->bookmarks[shard] = unread;
    TABLE_EACH(&inventory->ledgers, struct ledger, ledger, entry) {
        if (shard_of(ledger_partition(ledger), inventory->shard_count) == shard)
            drop_ledger(inventory, ledger);
    }
}

bool inventory_forget_topic(struct inventory *inventory, struct uuid topic_id) {
    size_t count_before = table_count(&inventory->ledgers);
    TABLE_EACH(&inventory->ledgers, struct ledger, ledger, entry) {
        if (uuid_equal(ledger->key.topic_id, topic_id) && ledger->log.segments.count == 0)
            drop_ledger(inventory, ledger);
    }
    return table_count(&inventory->ledgers) < count_before;
}
