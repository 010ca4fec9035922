#include "group/share/states.h"

#include "base/array.h"
#include "base/table.h"
#include "group/records.h"
#include "group/share/window.h"
#include "schema/share_state.h"

/* Of an answer and its records. */
enum { MAX_CALL_BYTES = 256 * 1024 * 1024 };

struct share_states {
    struct table groups;
};

struct group_states {
    struct table_entry entry;
    struct table topics; /* Never empty. */
    char id[];
};

struct topic_states {
    struct table_entry entry;
    struct uuid id;
    struct table partitions; /* Never empty. */
};

struct stored_window {
    struct table_entry entry;
    int32_t index;
    struct share_snapshot_value value;
    struct share_snapshot_value_batch batches[];
};

static struct group_states *find_group(const struct share_states *states, const char *id) {
    return TABLE_FIND_TEXT(&states->groups, id, struct group_states, entry);
}

/* Both take NULL. */
static struct topic_states *find_topic(const struct group_states *group, struct uuid id) {
    return group ? TABLE_FIND(&group->topics, &id, sizeof(id), struct topic_states, entry) : NULL;
}

static struct stored_window *find_window(const struct topic_states *topic, int32_t index) {
    return topic
               ? TABLE_FIND(&topic->partitions, &index, sizeof(index), struct stored_window, entry)
               : NULL;
}

static void forget(struct share_states *states, struct group_states *group,
                   struct topic_states *topic, struct stored_window *window) {
    table_remove(&topic->partitions, &window->entry);
    free(window);
    if (topic->partitions.first)
        return;
    table_remove(&group->topics, &topic->entry);
    free(topic);
    if (group->topics.first)
        return;
    table_remove(&states->groups, &group->entry);
    free(group);
}

static void store(struct share_states *states, const struct share_snapshot_key *key,
                  const struct share_snapshot_value *value) {
    struct group_states *group = find_group(states, key->group_id);
    if (!group) {
        size_t length = strlen(key->group_id);
        group = memory_zeroed(1, sizeof(*group) + length + 1);
        memcpy(group->id, key->group_id, length + 1);
        table_add(&states->groups, &group->entry, group->id, length);
    }
    struct topic_states *topic = find_topic(group, key->topic_id);
    if (!topic) {
        topic = NEW(struct topic_states);
        topic->id = key->topic_id;
        table_add(&group->topics, &topic->entry, &topic->id, sizeof(topic->id));
    }
    struct stored_window *window = find_window(topic, key->partition);
    if (window)
        table_remove(&topic->partitions, &window->entry);
    free(window);
    window = memory_zeroed(1, sizeof(*window) +
                                  (size_t)value->state_batch_count * sizeof(*window->batches));
    window->index = key->partition;
    window->value = *value;
    window->value.state_batches = window->batches;
    for (int32_t i = 0; i < value->state_batch_count; i++)
        window->batches[i] = value->state_batches[i];
    table_add(&topic->partitions, &window->entry, &window->index, sizeof(window->index));
}

struct share_states *share_states_new(void) { return NEW(struct share_states); }

void share_states_free(struct share_states *states) {
    while (states && states->groups.first) {
        struct group_states *group = TABLE_ITEM(states->groups.first, struct group_states, entry);
        struct topic_states *topic = TABLE_ITEM(group->topics.first, struct topic_states, entry);
        forget(states, group, topic,
               TABLE_ITEM(topic->partitions.first, struct stored_window, entry));
    }
    free(states);
}

bool share_states_replay(struct share_states *states, struct bytes key_bytes,
                         struct bytes value_bytes, struct err *err) {
    struct reader reader = reader_of(key_bytes);
    int16_t type = read_i16(&reader);
    if (reader.failed)
        return fail(err, CORRUPT_MESSAGE, "a key of %zu bytes has no record type", key_bytes.size);
    if (type != SHARE_SNAPSHOT_KEY_TYPE)
        return true;
    struct arena arena = {0};
    struct share_snapshot_key key;
    struct share_snapshot_value value;
    bool ok = share_snapshot_key_decode(&reader, 0, &arena, &key, err) &&
              (!value_bytes.data ||
               record_value_decode(&share_snapshot_value_type, value_bytes, &arena, &value, err));
    if (!ok) {
        err->code = CORRUPT_MESSAGE;
    } else if (value_bytes.data) {
        store(states, &key, &value);
    } else {
        struct group_states *group = find_group(states, key.group_id);
        struct topic_states *topic = find_topic(group, key.topic_id);
        struct stored_window *window = find_window(topic, key.partition);
        if (window)
            forget(states, group, topic, window);
    }
    arena_free(&arena);
    return ok;
}

static void emit(const struct share_snapshot_key *key, const struct share_snapshot_value *value,
                 struct decision *decision) {
    emit_record(decision, &share_snapshot_key_type, key, &share_snapshot_value_type, value, 0);
}

static void drop_topic(const struct group_states *group, const struct topic_states *topic,
                       struct decision *decision) {
    TABLE_EACH(&topic->partitions, struct stored_window, window, entry)
        emit(&(struct share_snapshot_key){group->id, topic->id, window->index}, NULL, decision);
}

void share_states_drop_topics(const struct share_states *states, const struct uuid *topic_id,
                              const struct image *image, struct decision *decision) {
    TABLE_EACH(&states->groups, struct group_states, group, entry) {
        const struct topic_states *named = topic_id ? find_topic(group, *topic_id) : NULL;
        if (named)
            drop_topic(group, named, decision);
        if (topic_id)
            continue;
        TABLE_EACH(&group->topics, struct topic_states, topic, entry) {
            if (image_has_removed_topic(image, topic->id))
                drop_topic(group, topic, decision);
        }
    }
}

static int32_t finished_count_of(const struct share_snapshot_value *value) {
    return MAX(value->delivery_complete_count, 0);
}

void share_states_visit(const struct share_states *states, share_positions_visitor *visit,
                        void *context) {
    ARRAY(struct share_position) positions = {0};
    TABLE_EACH(&states->groups, struct group_states, group, entry) {
        TABLE_EACH(&group->topics, struct topic_states, topic, entry) {
            positions.count = 0;
            TABLE_EACH(&topic->partitions, struct stored_window, window, entry) {
                int64_t start_offset = window->value.start_offset;
                int64_t offset = add_saturating(start_offset, finished_count_of(&window->value));
                if (start_offset >= 0)
                    ARRAY_PUSH(&positions, (struct share_position){window->index, offset});
            }
            visit(context, group->id, topic->id, positions.items, positions.count);
        }
    }
    ARRAY_FREE(&positions);
}

static void describe(const struct share_snapshot_value *value,
                     struct share_state_response_result *result) {
    result->leader_epoch = value->leader_epoch;
    result->state_epoch = value->state_epoch;
    result->snapshot_epoch = value->snapshot_epoch;
    result->start_offset = value->start_offset;
    result->finished_count = finished_count_of(value);
}

static struct share_snapshot_value begin_anew(int64_t start_offset, int32_t leader_epoch,
                                              struct decision *decision) {
    return (struct share_snapshot_value){
        .state_epoch = (int32_t)rng_below(decision->rng, INT32_MAX),
        .leader_epoch = leader_epoch,
        .start_offset = MAX(start_offset, -1),
        .create_timestamp = decision->wall_ms,
        .write_timestamp = decision->wall_ms,
    };
}

/* One item of a request. */
struct item_at_hand {
    struct share_snapshot_key key;
    const struct share_state_request_item *item;
    const struct share_snapshot_value *stored; /* May be null. */
    struct share_state_response_result *result;
    struct arena *arena;
};

static enum kafka_code open_window(const struct item_at_hand *at, struct decision *decision) {
    const struct share_snapshot_value *stored = at->stored;
    int32_t leader_epoch = at->item->leader_epoch;
    if (stored && stored->leader_epoch > leader_epoch)
        return FENCED_LEADER_EPOCH;
    bool has_begun = stored && stored->start_offset >= 0;
    struct share_snapshot_value value =
        has_begun ? *stored : begin_anew(at->item->start_offset, leader_epoch, decision);
    value.leader_epoch = leader_epoch;
    if (!has_begun || stored->leader_epoch != leader_epoch)
        emit(&at->key, &value, decision);
    describe(&value, at->result);
    at->result->batch_count = value.state_batch_count;
    at->result->batches = share_state_response_batch_new(at->arena, value.state_batch_count);
    for (int32_t i = 0; i < value.state_batch_count; i++) {
        const struct share_snapshot_value_batch *from = &value.state_batches[i];
        at->result->batches[i] = (struct share_state_response_batch){
            from->first_offset, from->last_offset, from->delivery_state, from->delivery_count};
    }
    return NO_ERROR;
}

static enum kafka_code write_window(const struct item_at_hand *at, struct decision *decision) {
    const struct share_state_request_item *item = at->item;
    if (!at->stored || at->stored->state_epoch != item->state_epoch)
        return FENCED_STATE_EPOCH;
    if (at->stored->leader_epoch != item->leader_epoch)
        return FENCED_LEADER_EPOCH;
    if ((int32_t)((uint32_t)item->snapshot_epoch - (uint32_t)at->stored->snapshot_epoch) <=
        0) /* It wraps. */
        return NO_ERROR;
    struct share_snapshot_value value = *at->stored;
    value.snapshot_epoch = item->snapshot_epoch;
    value.start_offset = item->start_offset;
    value.write_timestamp = decision->wall_ms;
    value.state_batch_count = item->batch_count;
    value.state_batches = share_snapshot_value_batch_new(at->arena, item->batch_count);
    uint64_t finished_count = 0;
    for (int32_t i = 0; i < item->batch_count; i++) {
        const struct share_state_request_batch *from = &item->batches[i];
        value.state_batches[i] = (struct share_snapshot_value_batch){
            from->first_offset, from->last_offset, from->delivery_state, from->delivery_count};
        if (from->delivery_state != RECORD_AVAILABLE)
            finished_count += (uint64_t)from->last_offset - (uint64_t)from->first_offset + 1;
    }
    value.delivery_complete_count = (int32_t)MIN(finished_count, INT32_MAX);
    size_t size_before = decision->records.size;
    emit(&at->key, &value, decision);
    if (decision_fits_alone(decision, decision->records.size - size_before))
        return NO_ERROR;
    decision->records.size = size_before;
    return MESSAGE_TOO_LARGE;
}

static enum kafka_code delete_windows(const struct group_states *group, struct uuid topic_id,
                                      struct decision *decision) {
    const struct topic_states *named = find_topic(group, topic_id);
    if (named)
        drop_topic(group, named, decision);
    if (!uuid_is_zero(topic_id))
        return named ? NO_ERROR : UNKNOWN_TOPIC_OR_PARTITION;
    if (group) {
        TABLE_EACH(&group->topics, struct topic_states, topic, entry)
            drop_topic(group, topic, decision);
    }
    return NO_ERROR;
}

static enum kafka_code decide_item(const struct group_states *group, const struct image *image,
                                   const struct item_at_hand *at, struct decision *decision) {
    const struct share_state_request_item *item = at->item;
    if (item->action == SHARE_DELETE)
        return delete_windows(group, item->topic_id, decision);
    if (image_has_removed_topic(image, item->topic_id))
        return UNKNOWN_TOPIC_ID;
    if (item->action == SHARE_OPEN)
        return open_window(at, decision);
    if (item->action == SHARE_WRITE)
        return write_window(at, decision);
    if (item->action != SHARE_RESET)
        return INVALID_REQUEST;
    struct share_snapshot_value value =
        begin_anew(item->start_offset, at->stored ? at->stored->leader_epoch : 0, decision);
    emit(&at->key, &value, decision);
    return NO_ERROR;
}

static void list_windows(const struct group_states *group, struct share_state_response *out,
                         struct arena *arena) {
    size_t count = 0;
    TABLE_EACH(&group->topics, struct topic_states, topic, entry)
        count += table_count(&topic->partitions);
    out->results = share_state_response_result_new(arena, (int32_t)count);
    TABLE_EACH(&group->topics, struct topic_states, topic, entry) {
        TABLE_EACH(&topic->partitions, struct stored_window, window, entry) {
            struct share_state_response_result *result = &out->results[out->result_count++];
            result->topic_id = topic->id;
            result->partition_index = window->index;
            describe(&window->value, result);
        }
    }
}

void share_states_decide(const struct share_states *states, const struct image *image,
                         const struct share_state_request *in, struct share_state_response *out,
                         struct arena *arena, struct decision *decision) {
    const struct group_states *group = find_group(states, in->group_id);
    *out = share_state_response_defaults;
    if (in->item_count == 1 && in->items[0].action == SHARE_LIST) {
        if (group)
            list_windows(group, out, arena);
        return;
    }
    out->results = share_state_response_result_new(arena, in->item_count);
    for (; out->result_count < in->item_count; out->result_count++) {
        const struct share_state_request_item *item = &in->items[out->result_count];
        const struct stored_window *window =
            find_window(find_topic(group, item->topic_id), item->partition_index);
        struct item_at_hand at = {{in->group_id, item->topic_id, item->partition_index},
                                  item,
                                  window ? &window->value : NULL,
                                  &out->results[out->result_count],
                                  arena};
        bool is_spent = arena->size_bytes + decision->records.size > MAX_CALL_BYTES;
        at.result->error_code =
            (int16_t)(is_spent ? MESSAGE_TOO_LARGE : decide_item(group, image, &at, decision));
    }
}
