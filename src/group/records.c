#include "group/records.h"

enum {
    OFFSET_VALUE_VERSION = 4,
    /* The only version with a time of expiry, which old clients may ask for. It has no room for a
     * leader epoch, which they cannot send, nor for a topic id. */
    EXPIRING_OFFSET_VALUE_VERSION = 1,
    GROUP_VALUE_VERSION = 3,
};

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
