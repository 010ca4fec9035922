#include "protocol/coordinator_record.h"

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

bool record_value_decode(const struct message_type *type, struct bytes value, struct arena *arena,
                         void *out, struct err *err) {
    struct reader reader = reader_of(value);
    int16_t version = read_i16(&reader);
    if (reader.failed)
        return fail(err, CORRUPT_MESSAGE, "a value of %zu bytes has no version", value.size);
    return message_decode(type, &reader, version, arena, out, err);
}
