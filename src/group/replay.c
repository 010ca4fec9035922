/* Replay: the only writer of the durable state. */
#include "group/group.h"
#include "group/modern/records.h"
#include "group/records.h"
#include "metadata/topic_name.h"

enum { LEGACY_OFFSET_COMMIT_KEY_TYPE = 0 };

static bool replay_offset(struct groups *groups, struct reader *key_reader, struct bytes value,
                          struct arena *arena, struct err *err) {
    struct offset_commit_key key;
    if (!offset_commit_key_decode(key_reader, 0, arena, &key, err))
        return false;
    struct group *group = groups_find(groups, key.group);
    if (!value.data) {
        if (group) {
            offset_store_delete(&group->offsets, &groups->offset_index, key.topic, key.partition);
            pending_overrule(group, key.topic, key.partition, true);
        }
        return true;
    }
    struct offset_commit_value offset;
    if (!record_value_decode(&offset_commit_value_type, value, arena, &offset, err))
        return false;
    if (!group)
        group = groups_add(groups, key.group);
    offset_store_put(&group->offsets, &groups->offset_index, key.topic, key.partition, &offset);
    pending_overrule(group, key.topic, key.partition, false);
    return true;
}

bool groups_replay_pending(struct groups *groups, int64_t producer_id, struct bytes key_bytes,
                           struct bytes value, struct err *err) {
    struct reader reader = reader_of(key_bytes);
    if (read_i16(&reader) != OFFSET_COMMIT_KEY_TYPE || !value.data)
        return fail(err, CORRUPT_MESSAGE,
                    "a transaction has written something other than an offset");
    uint64_t scratch[64];
    struct arena arena;
    arena_init(&arena, scratch, sizeof(scratch));
    struct offset_commit_key key;
    struct offset_commit_value offset;
    bool ok = offset_commit_key_decode(&reader, 0, &arena, &key, err) &&
              record_value_decode(&offset_commit_value_type, value, &arena, &offset, err) &&
              topic_name_check(key.topic, err);
    if (ok) {
        struct group *group = groups_find(groups, key.group);
        pending_add(group ? group : groups_add(groups, key.group), producer_id, key.topic,
                    key.partition, &offset);
    } else {
        err->code = CORRUPT_MESSAGE;
    }
    arena_free(&arena);
    return ok;
}

void groups_replay_marker(struct groups *groups, int64_t producer_id, bool is_commit) {
    pending_resolve(groups, producer_id, is_commit);
}

static bool replay_group(struct groups *groups, struct reader *key_reader, struct bytes value,
                         struct arena *arena, struct err *err) {
    struct group_metadata_key key;
    struct group_metadata_value checked;
    if (!group_metadata_key_decode(key_reader, 0, arena, &key, err) ||
        (value.data &&
         !record_value_decode(&group_metadata_value_type, value, arena, &checked, err)))
        return false;
    struct group *group = groups_find(groups, key.group);
    if (!group)
        group = groups_add(groups, key.group);
    bytes_free(group->recorded);
    group->recorded = bytes_copy(value);
    groups_remove_if_bare(group);
    return true;
}

bool groups_replay(struct groups *groups, struct bytes key, struct bytes value, struct err *err) {
    struct reader key_reader = reader_of(key);
    int16_t type = read_i16(&key_reader);
    if (key_reader.failed)
        return fail(err, CORRUPT_MESSAGE, "a key of %zu bytes has no record type", key.size);

    uint64_t scratch[64];
    struct arena arena;
    arena_init(&arena, scratch, sizeof(scratch));
    bool ok = true;
    enum group_kind kind;
    enum modern_record record;
    if (type == OFFSET_COMMIT_KEY_TYPE || type == LEGACY_OFFSET_COMMIT_KEY_TYPE)
        ok = replay_offset(groups, &key_reader, value, &arena, err);
    else if (type == GROUP_METADATA_KEY_TYPE)
        ok = replay_group(groups, &key_reader, value, &arena, err);
    else if (modern_record_identify(type, &kind, &record))
        ok = modern_replay(groups, kind, record, &key_reader, value, &arena, err);
    arena_free(&arena);
    if (!ok)
        err->code = CORRUPT_MESSAGE;
    return ok;
}

void groups_settle(struct groups *groups, struct decision *decision) {
    struct bytes key, value;
    struct err err;
    while (decision_next_record(decision, &decision->settled_bytes, &key, &value)) {
        bool is_sound = groups_replay(groups, key, value, &err);
        ASSERT(is_sound);
    }
}

bool groups_try_settle(struct groups *groups, const char *group_id, struct decision *decision,
                       struct err *err) {
    size_t size = decision_largest_record_bytes(decision, decision->settled_bytes);
    if (decision_fits_alone(decision, size)) {
        groups_settle(groups, decision);
        return true;
    }
    decision_drop_records(decision);
    fail(err, UNKNOWN_SERVER_ERROR,
         "one of its records takes %zu bytes, but max.message.bytes of __consumer_offsets is %zu; "
         "raise that setting",
         size, decision->max_batch_bytes);
    group_note(group_id, decision, "%s", err->message);
    return false;
}
