/* group/records.h: the records of __consumer_offsets, in Kafka's formats
 * (schema/record/consumer_offsets.schema).
 *
 * A key is a 16-bit record type and that type's fields. A value is a 16-bit version and that
 * version's fields, or null to delete the key. The topic is compacted, so the last record of each
 * key must say all there is to say about it.
 *
 *   type 1 (0 in old logs)   group, topic, partition -> a committed offset
 *   type 2                   group -> a classic group's generation, members and assignments
 *   others                   see modern/records.h
 *
 * A group exists while it has any. Its offsets' tombstones precede its own. */
#pragma once

#include "base/decision.h"
#include "schema/consumer_offsets.h"

/* In each, a null value makes a tombstone. */
void emit_record(struct decision *decision, const struct message_type *key_type, const void *key,
                 const struct message_type *value_type, const void *value, int16_t value_version);
void emit_offset_record(struct decision *decision, const char *group_id, const char *topic,
                        int32_t partition, const struct offset_commit_value *value);
void emit_group_record(struct decision *decision, const char *group_id,
                       const struct group_metadata_value *value);

/* Decodes a value of any type, version and all. */
MUST_USE bool record_value_decode(const struct message_type *type, struct bytes value,
                                  struct arena *arena, void *out, struct err *err);
