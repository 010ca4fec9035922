/* group/records.h: the records of __consumer_offsets, in Kafka's formats
 * (schema/record/consumer_offsets.schema, in the form of protocol/coordinator_record.h).
 *
 *   type 1 (0 in old logs)   group, topic, partition -> a committed offset
 *   type 2                   group -> a classic group's generation, members and assignments
 *   others                   see modern/records.h
 *
 * A group exists while it has any. Its offsets' tombstones precede its own. */
#pragma once

#include "protocol/coordinator_record.h"
#include "schema/consumer_offsets.h"

/* In each, a null value makes a tombstone. */
void emit_offset_record(struct decision *decision, const char *group_id, const char *topic,
                        int32_t partition, const struct offset_commit_value *value);
void emit_group_record(struct decision *decision, const char *group_id,
                       const struct group_metadata_value *value);
