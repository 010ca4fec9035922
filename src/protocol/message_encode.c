#include "base/text.h"
#include "protocol/message.h"

struct encoder {
    struct buffer *out;
    splice_array *splices;
    int version;
    bool flexible;
};

static void encode_struct(struct encoder *encoder, const struct layout *layout, const uint8_t *in);

static const void *pointer_at(const void *slot) {
    const void *pointer;
    memcpy(&pointer, slot, sizeof(pointer));
    return pointer;
}

/* A length or count, -1 for null. */
static void encode_length(struct encoder *encoder, const struct field *field, bool is_short,
                          int64_t length) {
    ASSERT(length <= INT32_MAX);
    if (length < 0 && !version_in(field->nullable, encoder->version))
        length = 0;
    if (encoder->flexible && !field->never_flexible)
        write_uvarint(encoder->out, (uint64_t)(length + 1));
    else if (is_short)
        write_i16(encoder->out, (int16_t)length);
    else
        write_i32(encoder->out, (int32_t)length);
}

static void encode_string(struct encoder *encoder, const struct field *field, const char *text) {
    static const char held_zero[] = "\xc0\x80";
    if (!text) {
        encode_length(encoder, field, true, field->is_array ? 0 : -1);
        return;
    }
    struct buffer restored = {0};
    struct bytes bytes = bytes_of_text(text);
    if (UNLIKELY(memchr(text, 0xc0, bytes.size))) {
        for (const char *next = text; *next; next++) {
            bool is_zero = text_starts_with(next, held_zero);
            write_i8(&restored, (int8_t)(is_zero ? 0 : *next));
            next += is_zero;
        }
        bytes = buffer_bytes(&restored);
    }
    bytes.size = MIN(bytes.size, MESSAGE_MAX_STRING_BYTES);
    encode_length(encoder, field, true, (int64_t)bytes.size);
    buffer_append(encoder->out, bytes.data, bytes.size);
    if (UNLIKELY(restored.data))
        buffer_free(&restored);
}

static void encode_records(struct encoder *encoder, const struct field *field,
                           const struct records *records) {
    bool is_null = !records->data && !records->source;
    encode_length(encoder, field, false, is_null ? -1 : (int64_t)records->size);
    if (records->source) {
        ASSERT(encoder->splices);
        ARRAY_PUSH(encoder->splices,
                   (struct splice){encoder->out->size, records->size, records->source});
    } else if (records->data) {
        buffer_append(encoder->out, records->data, records->size);
    }
}

static void encode_value(struct encoder *encoder, const struct field *field, const void *in) {
    struct buffer *out = encoder->out;
    switch (field->kind) {
    case FIELD_BOOL: write_i8(out, (int8_t)(*(const bool *)in)); break;
    case FIELD_INT8: write_i8(out, *(const int8_t *)in); break;
    case FIELD_INT16: write_i16(out, *(const int16_t *)in); break;
    case FIELD_INT32: write_i32(out, *(const int32_t *)in); break;
    case FIELD_INT64: write_i64(out, *(const int64_t *)in); break;
    case FIELD_FLOAT64:
        write_i64(out, *(int64_t *)memcpy(&(int64_t){0}, in, sizeof(double)));
        break;
    case FIELD_UUID: buffer_append(out, in, sizeof(struct uuid)); break;
    case FIELD_STRING: encode_string(encoder, field, pointer_at(in)); break;
    case FIELD_BYTES: {
        const struct bytes *bytes = in;
        encode_records(encoder, field, &(struct records){.data = bytes->data, .size = bytes->size});
        break;
    }
    case FIELD_RECORDS: encode_records(encoder, field, in); break;
    case FIELD_STRUCT: encode_struct(encoder, field->layout, in); break;
    }
}

static void encode_field(struct encoder *encoder, const struct field *field,
                         const uint8_t *parent) {
    const void *in = parent + field->offset;
    if (field->is_array) {
        int32_t count = *(const int32_t *)(parent + field->count_offset);
        const uint8_t *items = pointer_at(in);
        size_t size = field_value_size(field);
        encode_length(encoder, field, false, count);
        for (int32_t i = 0; i < count; i++)
            encode_value(encoder, field, items + (size_t)i * size);
    } else if (field->is_pointer) {
        const void *value = pointer_at(in);
        if (version_in(field->nullable, encoder->version))
            write_i8(encoder->out, (int8_t)(value ? 1 : -1));
        else if (!value)
            value = field->layout->defaults;
        if (value)
            encode_value(encoder, field, value);
    } else {
        encode_value(encoder, field, in);
    }
}

/* Whether a field still has the value it has in `defaults`, where arrays are null or empty. */
static bool is_default(const struct field *field, const uint8_t *parent, const uint8_t *defaults) {
    const uint8_t *value = parent + field->offset, *initial = defaults + field->offset;
    if (field->is_array)
        return memcmp(parent + field->count_offset, defaults + field->count_offset,
                      sizeof(int32_t)) == 0;
    if (field->is_pointer)
        return !pointer_at(value);
    switch (field->kind) {
    case FIELD_STRING: return text_equal(pointer_at(value), pointer_at(initial));
    case FIELD_BYTES:
    case FIELD_RECORDS:
        return ((const struct bytes *)value)->size == 0 &&
               !pointer_at(value) == !pointer_at(initial);
    case FIELD_STRUCT:
        for (int i = 0; i < field->layout->field_count; i++)
            if (!is_default(&field->layout->fields[i], value, initial))
                return false;
        return true;
    default: return memcmp(value, initial, field_value_size(field)) == 0;
    }
}

static void encode_tags(struct encoder *encoder, const struct layout *layout, const uint8_t *in) {
    struct buffer *out = encoder->out;
    size_t count_position = out->size;
    write_i8(out, 0); /* The generator allows too few tags to need a second byte. */
    for (int i = layout->untagged_count; i < layout->field_count; i++) {
        const struct field *field = &layout->fields[i];
        if (!version_in(field->versions, encoder->version) ||
            is_default(field, in, layout->defaults))
            continue;
        struct buffer value = {0};
        encode_field(&(struct encoder){&value, NULL, encoder->version, true}, field, in);
        write_uvarint(out, (uint64_t)field->tag);
        write_uvarint(out, value.size);
        buffer_append(out, value.data, value.size);
        buffer_free(&value);
        out->data[count_position]++;
    }
}

static void encode_struct(struct encoder *encoder, const struct layout *layout, const uint8_t *in) {
    for (int i = 0; i < layout->untagged_count; i++)
        if (version_in(layout->fields[i].versions, encoder->version))
            encode_field(encoder, &layout->fields[i], in);
    if (encoder->flexible)
        encode_tags(encoder, layout, in);
}

void message_encode(const struct message_type *type, const void *message, int version,
                    struct buffer *out, splice_array *splices) {
    ASSERT(version_in(type->versions, version));
    struct encoder encoder = {out, splices, version, version_in(type->flexible, version)};
    encode_struct(&encoder, type->layout, message);
}

struct bytes message_encode_embedded(const struct message_type *type, const void *message,
                                     int version, struct arena *arena) {
    struct buffer buffer = {0};
    write_i16(&buffer, (int16_t)version);
    message_encode(type, message, version, &buffer, NULL);
    struct bytes bytes = arena_bytes(arena, buffer_bytes(&buffer));
    buffer_free(&buffer);
    return bytes;
}
