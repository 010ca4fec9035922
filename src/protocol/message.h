/* protocol/message.h: encodes and decodes any message of schema/ by walking a table of its fields.
 * The generator writes the structs, the tables and typed wrappers; schema/README.md shows them.
 *
 * Decoded strings are copies in the arena; decoded bytes and records borrow the input. A zero byte
 * inside a string is held as the pair C0 80, which UTF-8 never uses, and is encoded as it came. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/err.h"
#include "base/uuid.h"
#include "protocol/wire.h"

enum {
    /* Array elements in one message, at every depth together. It bounds what a decoder allocates
     * for elements that take a byte on the wire and many in memory. */
    MESSAGE_MAX_ELEMENTS = 4 * 1000 * 1000,
    MESSAGE_MAX_STRING_BYTES = INT16_MAX,
};

/* Record batches: `size` bytes at `data`, or, for encoding only, bytes that `source` will supply
 * when the message is sent. Null has neither. */
struct records {
    const uint8_t *data;
    size_t size;
    void *source;
};

/* Where in an encoded message the bytes of a source belong. */
struct splice {
    size_t position, size;
    void *source;
};

typedef ARRAY(struct splice) splice_array;

enum field_kind {
    FIELD_BOOL,
    FIELD_INT8,
    FIELD_INT16,
    FIELD_INT32,
    FIELD_INT64,
    FIELD_FLOAT64,
    FIELD_UUID,
    FIELD_STRING,
    FIELD_BYTES,
    FIELD_RECORDS,
    FIELD_STRUCT,
};

struct version_range {
    int16_t min, max;
};

static inline bool version_in(struct version_range range, int version) {
    return version >= range.min && version <= range.max;
}

struct field {
    const char *name;
    const struct layout *layout; /* Of a struct. */
    uint16_t offset;
    uint16_t count_offset; /* Of an array's int32_t count, which is -1 for null. */
    struct version_range versions, nullable;
    int16_t tag; /* Or -1. */
    enum field_kind kind;
    bool is_array;
    bool is_pointer; /* A struct that may be null. */
    bool never_flexible;
};

struct layout {
    const char *name;
    size_t size;
    const void *defaults;
    const struct field *fields; /* In wire order: the tagged ones last, by tag. */
    int untagged_count, field_count;
};

struct message_type {
    const struct layout *layout;
    int16_t key; /* The API key or record type, or -1. */
    struct version_range versions, flexible;
};

/* An array of `count` structs, each with its defaults. */
NEVER_NULL void *layout_new(const struct layout *layout, struct arena *arena, int32_t count);

/* Reads one message and leaves the reader after it. Fields that the version lacks get their
 * defaults, and unknown tags are skipped. Fails with INVALID_REQUEST, naming the field, or with
 * UNSUPPORTED_VERSION. No count is believed before the bytes left could hold that many. */
MUST_USE bool message_decode(const struct message_type *type, struct reader *reader, int version,
                             struct arena *arena, void *message, struct err *err);

/* The same, with a lower limit on its array elements. */
MUST_USE bool message_decode_within(const struct message_type *type, struct reader *reader,
                                    int version, int64_t max_elements, struct arena *arena,
                                    void *message, struct err *err);

/* For a message that starts with its version and only ever grows at the end, as a classic
 * consumer's subscription and assignment do. A later version is read as the latest known. */
MUST_USE bool message_decode_embedded(const struct message_type *type, struct bytes bytes,
                                      struct arena *arena, void *message);

/* The other way. */
struct bytes message_encode_embedded(const struct message_type *type, const void *message,
                                     int version, struct arena *arena);

/* Appends a message, leaving out fields that the version lacks. Null is written as empty where the
 * version has no null, and a string is cut at MESSAGE_MAX_STRING_BYTES. `splices` may be NULL when
 * no records have a source. */
void message_encode(const struct message_type *type, const void *message, int version,
                    struct buffer *out, splice_array *splices);

/* A response's throttle_time_ms, or NULL if it has none, as those of SASL and between nodes. */
const int32_t *message_throttle_time(const struct message_type *type, const void *response);

/* Bytes that one value of a kind takes in memory. */
size_t field_value_size(const struct field *field);
