#include "group/records.h"

enum {
    OFFSET_VALUE_VERSION = 4,
    /* The only version with a time of expiry, which old clients may ask for. It has no room for a
     * leader epoch, which they cannot send, nor for a topic id. */
    EXPIRING_OFFSET_VALUE_VERSION = 1,
    GROUP_VALUE_VERSION = 3,
};

void emit_record(struct decision *decision, const struct message_type *key_type, const void *key,
                 const struct message_type *value_type, const void *value, int16_t value_version) {
    struct buffer *out = &decision->records;
    size_t record = decision_begin_record(decision);
    write_i16(out, key_type->key);
    message_encode(key_type, key, 0, out, NULL);
    decision_end_key(decision, record);
    if (!value)
        return;
    write_i16(out, value_version);
    message_encode(value_type, value, value_version, out, NULL);
    decision_end_value(decision, record);
}

void emit_offset_record(struct decision *decision, const char *group_id, const char *topic,
                        int32_t partition, const struct offset_commit_value *value) {
    struct offset_commit_key key = {.group = group_id, .topic = topic, .partition = partition};
    bool expires = value && value->expire_timestamp != -1;
    emit_record(decision, &offset_commit_key_type, &key, &offset_commit_value_type, value,
                expires ? EXPIRING_OFFSET_VALUE_VERSION : OFFSET_VALUE_VERSION);
}

void emit_group_record(struct decision *decision, const char *group_id,
                       const struct group_metadata_value *value) {
    struct group_metadata_key key = {.group = group_id};
    emit_record(decision, &group_metadata_key_type, &key, &group_metadata_value_type, value,
                GROUP_VALUE_VERSION);
}

bool record_value_decode(const struct message_type *type, struct bytes value, struct arena *arena,
                         void *out, struct err *err) {
    struct reader reader = reader_of(value);
    int16_t version = read_i16(&reader);
    if (reader.failed)
        return fail(err, CORRUPT_MESSAGE, "a value of %zu bytes has no version", value.size);
    return message_decode(type, &reader, version, arena, out, err);
}
