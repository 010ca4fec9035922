/* protocol/coordinator_record.h: the form of every record in a coordinator's topic. A key is a
 * 16-bit record type and that type's fields. A value is a 16-bit version and that version's fields,
 * or null to delete the key. The topics are compacted, so the last record of each key must say all
 * there is to say about it. */
#pragma once

#include "base/decision.h"
#include "protocol/message.h"

/* A null value makes a tombstone. */
void emit_record(struct decision *decision, const struct message_type *key_type, const void *key,
                 const struct message_type *value_type, const void *value, int16_t value_version);

/* Decodes a value of any type, version and all. */
MUST_USE bool record_value_decode(const struct message_type *type, struct bytes value,
                                  struct arena *arena, void *out, struct err *err);
