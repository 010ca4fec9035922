/* The recursion here follows the schema, not the input, so its depth is fixed. */
#include "protocol/message.h"

#include <inttypes.h>

struct decoder {
    struct reader *reader;
    int version;
    bool flexible;
    int64_t element_count, max_elements;
    struct arena *arena;
    struct err *err;
};

static bool decode_struct(struct decoder *decoder, const struct layout *layout, uint8_t *out);

static bool is_compact(const struct decoder *decoder, const struct field *field) {
    return decoder->flexible && !field->never_flexible;
}

/* A length or count, -1 for null, that the bytes left can hold at `unit_bytes` each. */
static bool decode_length(struct decoder *decoder, const struct field *field, bool is_short,
                          bool may_be_null, size_t unit_bytes, int64_t *length) {
    struct reader *reader = decoder->reader;
    if (is_compact(decoder, field))
        *length = (int64_t)read_uvarint(reader) - 1;
    else
        *length = is_short ? read_i16(reader) : read_i32(reader);
    if (UNLIKELY(reader->failed))
        return fail(decoder->err, INVALID_REQUEST, "the message ends inside %s", field->name);
    if (*length < 0) {
        *length = -1;
        return may_be_null ||
               fail(decoder->err, INVALID_REQUEST, "%s may not be null in version %d", field->name,
                    decoder->version);
    }
    if (UNLIKELY((uint64_t)*length * unit_bytes > reader_left(reader)))
        return fail(decoder->err, INVALID_REQUEST,
                    "%s has a length of %" PRId64 " but only %zu bytes are left", field->name,
                    *length, reader_left(reader));
    return true;
}

static char *copy_string(struct arena *arena, const uint8_t *data, size_t size) {
    if (!memchr(data, 0, size))
        return arena_text_n(arena, (const char *)data, size);
    uint8_t *text = arena_alloc(arena, 2 * size + 1), *end = text;
    for (size_t i = 0; i < size; i++) {
        *end++ = data[i] ? data[i] : 0xc0;
        if (!data[i])
            *end++ = 0x80;
    }
    *end = 0;
    return (char *)text;
}

static bool decode_run(struct decoder *decoder, const struct field *field, void *out) {
    bool may_be_null = !field->is_array && version_in(field->nullable, decoder->version);
    int64_t length;
    if (!decode_length(decoder, field, field->kind == FIELD_STRING, may_be_null, 1, &length))
        return false;
    struct bytes run = NULL_BYTES;
    if (length >= 0)
        run = (struct bytes){read_raw(decoder->reader, (size_t)length), (size_t)length};

    if (field->kind == FIELD_BYTES) {
        *(struct bytes *)out = run;
    } else if (field->kind == FIELD_RECORDS) {
        *(struct records *)out = (struct records){.data = run.data, .size = run.size};
    } else if (run.size <= MESSAGE_MAX_STRING_BYTES) {
        *(const char **)out = run.data ? copy_string(decoder->arena, run.data, run.size) : NULL;
    } else {
        return fail(decoder->err, INVALID_REQUEST, "%s has %zu bytes but the limit is %d",
                    field->name, run.size, MESSAGE_MAX_STRING_BYTES);
    }
    return true;
}

static bool decode_value(struct decoder *decoder, const struct field *field, void *out) {
    struct reader *reader = decoder->reader;
    switch (field->kind) {
    case FIELD_BOOL: *(bool *)out = read_i8(reader) != 0; break;
    case FIELD_INT8: *(int8_t *)out = read_i8(reader); break;
    case FIELD_INT16: *(int16_t *)out = read_i16(reader); break;
    case FIELD_INT32: *(int32_t *)out = read_i32(reader); break;
    case FIELD_INT64: *(int64_t *)out = read_i64(reader); break;
    case FIELD_FLOAT64: memcpy(out, &(int64_t){read_i64(reader)}, sizeof(double)); break;
    case FIELD_UUID: {
        const uint8_t *from = read_raw(reader, sizeof(struct uuid));
        if (from)
            memcpy(out, from, sizeof(struct uuid));
        break;
    }
    case FIELD_STRING:
    case FIELD_BYTES:
    case FIELD_RECORDS: return decode_run(decoder, field, out);
    case FIELD_STRUCT: return decode_struct(decoder, field->layout, out);
    }
    return !reader->failed ||
           fail(decoder->err, INVALID_REQUEST, "the message ends inside %s", field->name);
}

/* The fewest bytes that one value of the field can take on the wire. */
static size_t smallest_value_size(const struct decoder *decoder, const struct field *field) {
    if (field->kind <= FIELD_UUID)
        return field_value_size(field);
    if (field->kind != FIELD_STRUCT)
        return 1;
    size_t size = decoder->flexible;
    for (int i = 0; i < field->layout->untagged_count; i++) {
        const struct field *member = &field->layout->fields[i];
        if (version_in(member->versions, decoder->version))
            size +=
                member->is_array || member->is_pointer ? 1 : smallest_value_size(decoder, member);
    }
    return MAX(size, 1);
}

static bool decode_array(struct decoder *decoder, const struct field *field, uint8_t *parent) {
    int64_t count;
    if (!decode_length(decoder, field, false, version_in(field->nullable, decoder->version),
                       smallest_value_size(decoder, field), &count))
        return false;
    if (count > decoder->max_elements - decoder->element_count)
        return fail(decoder->err, INVALID_REQUEST,
                    "%s takes the message past the limit of %" PRId64 " array elements",
                    field->name, decoder->max_elements);
    size_t size = field_value_size(field);
    uint8_t *items = NULL;
    if (count > 0) {
        decoder->element_count += count;
        items = arena_alloc(decoder->arena, (size_t)count * size);
    }
    memcpy(parent + field->offset, &items, sizeof(items));
    *(int32_t *)(parent + field->count_offset) = (int32_t)count;
    for (int64_t i = 0; i < count; i++)
        if (!decode_value(decoder, field, items + (size_t)i * size))
            return false;
    return true;
}

static bool decode_field(struct decoder *decoder, const struct field *field, uint8_t *parent) {
    if (field->is_array)
        return decode_array(decoder, field, parent);
    void *out = parent + field->offset;
    if (!field->is_pointer)
        return decode_value(decoder, field, out);
    bool is_null = version_in(field->nullable, decoder->version) && read_i8(decoder->reader) < 0;
    void *value = is_null ? NULL : arena_alloc(decoder->arena, field->layout->size);
    memcpy(out, &value, sizeof(value));
    return is_null || decode_value(decoder, field, value);
}

static bool decode_tags(struct decoder *decoder, const struct layout *layout, uint8_t *out) {
    struct reader *reader = decoder->reader;
    for (uint32_t count = read_uvarint(reader); count > 0 && !reader->failed; count--) {
        uint32_t tag = read_uvarint(reader), size = read_uvarint(reader);
        const uint8_t *data = read_raw(reader, size);
        for (int i = layout->untagged_count; i < layout->field_count && !reader->failed; i++) {
            const struct field *field = &layout->fields[i];
            if ((uint32_t)field->tag != tag || !version_in(field->versions, decoder->version))
                continue;
            struct reader value = reader_of((struct bytes){data, size});
            decoder->reader = &value;
            bool ok = decode_field(decoder, field, out);
            decoder->reader = reader;
            if (!ok)
                return false;
        }
    }
    return !reader->failed || fail(decoder->err, INVALID_REQUEST,
                                   "the message ends inside the tags of %s", layout->name);
}

static bool decode_struct(struct decoder *decoder, const struct layout *layout, uint8_t *out) {
    memcpy(out, layout->defaults, layout->size);
    for (int i = 0; i < layout->untagged_count; i++) {
        const struct field *field = &layout->fields[i];
        if (version_in(field->versions, decoder->version) && !decode_field(decoder, field, out))
            return false;
    }
    return !decoder->flexible || decode_tags(decoder, layout, out);
}

bool message_decode(const struct message_type *type, struct reader *reader, int version,
                    struct arena *arena, void *message, struct err *err) {
    return message_decode_within(type, reader, version, MESSAGE_MAX_ELEMENTS, arena, message, err);
}

bool message_decode_within(const struct message_type *type, struct reader *reader, int version,
                           int64_t max_elements, struct arena *arena, void *message,
                           struct err *err) {
    if (!version_in(type->versions, version))
        return fail(err, UNSUPPORTED_VERSION, "%s has version %d, expected %d to %d",
                    type->layout->name, version, type->versions.min, type->versions.max);
    struct decoder decoder = {
        .reader = reader,
        .version = version,
        .flexible = version_in(type->flexible, version),
        .max_elements = MIN(max_elements, MESSAGE_MAX_ELEMENTS),
        .arena = arena,
        .err = err,
    };
    return decode_struct(&decoder, type->layout, message) ||
           err_prefix(err, "%s v%d", type->layout->name, version);
}

bool message_decode_embedded(const struct message_type *type, struct bytes bytes,
                             struct arena *arena, void *message) {
    struct reader reader = reader_of(bytes);
    int version = read_i16(&reader);
    struct err ignored;
    return !reader.failed && version >= 0 &&
           message_decode(type, &reader, MIN(version, type->versions.max), arena, message,
                          &ignored);
}
