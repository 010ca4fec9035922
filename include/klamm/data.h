/* Connect's data model, for plug-ins: schemas, values and records. <klamm/connector.h> has the
 * rest.
 *
 * All of it is plain, immutable data that points at what it is made of. Whoever hands some over
 * says how long it lasts. Nothing is counted or freed singly: what is not static, on the stack or a
 * plug-in's own lives in an arena. Only klamm_record will ever grow. */
#ifndef KLAMM_DATA_H
#define KLAMM_DATA_H

#include <klamm/admin.h>

#include <stdbool.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The worker lends these functions to the plug-ins that it loads. They are not in libklamm. */
#define KLAMM_HOST_API __attribute__((visibility("default")))
#define KLAMM_PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* Null (data == NULL) differs from empty. */
typedef struct klamm_bytes {
    const uint8_t *data;
    size_t size;
} klamm_bytes;

/* Arenas: memory that is all freed at once. One thread at a time may use each. */

typedef struct klamm_arena klamm_arena;

KLAMM_HOST_API klamm_arena *klamm_arena_new(void);
/* Frees all that is in it, and leaves it ready for more. */
KLAMM_HOST_API void klamm_arena_clear(klamm_arena *arena);
/* Takes NULL. */
KLAMM_HOST_API void klamm_arena_free(klamm_arena *arena);
/* Zeroed, aligned for pointers and 64-bit numbers, and never NULL. */
KLAMM_HOST_API void *klamm_allocate(klamm_arena *arena, size_t count, size_t size);
KLAMM_HOST_API KLAMM_PRINTF(2) char *klamm_printf(klamm_arena *arena, const char *format, ...);

/* Values */

typedef enum klamm_type {
    KLAMM_NULL = 0, /* Of a value; no schema has it. */
    KLAMM_BOOLEAN = 1,
    KLAMM_INT8 = 2,
    KLAMM_INT16 = 3,
    KLAMM_INT32 = 4,
    KLAMM_INT64 = 5,
    KLAMM_FLOAT32 = 6,
    KLAMM_FLOAT64 = 7,
    KLAMM_STRING = 8,
    KLAMM_BYTES = 9,
    KLAMM_ARRAY = 10,
    KLAMM_MAP = 11,
    KLAMM_STRUCT = 12,
} klamm_type;

/* No value or schema nests deeper. */
#define KLAMM_MAX_DEPTH 128

/* A zeroed one is null. */
typedef struct klamm_value {
    klamm_type type;
    union {
        bool boolean;
        int64_t integer;   /* Of any width. */
        double real;       /* Of either width. */
        klamm_bytes bytes; /* Also a string, which is UTF-8 and has no terminator. */
        /* An array has `count` items, and a struct one for each of its schema's fields. A map has
         * twice as many: a key, its value, the next key. */
        struct {
            const struct klamm_value *items;
            size_t count;
        } list;
    } as;
} klamm_value;

static inline klamm_value klamm_integer_value(klamm_type type, int64_t integer) {
    klamm_value value;
    value.type = type;
    value.as.integer = integer;
    return value;
}

/* For KLAMM_STRING and KLAMM_BYTES. Null bytes give a null value. */
static inline klamm_value klamm_bytes_value(klamm_type type, const void *data, size_t size) {
    klamm_value value;
    value.type = data ? type : KLAMM_NULL;
    value.as.bytes.data = (const uint8_t *)data;
    value.as.bytes.size = size;
    return value;
}

static inline klamm_value klamm_text_value(const char *text) {
    return klamm_bytes_value(KLAMM_STRING, text, text ? strlen(text) : 0);
}

/* A string of any bytes, with U+FFFD for those that are not UTF-8. If all are, it borrows them. */
KLAMM_HOST_API klamm_value klamm_string_value(klamm_bytes bytes, klamm_arena *arena);

/* For KLAMM_ARRAY, KLAMM_MAP and KLAMM_STRUCT. */
static inline klamm_value klamm_list_value(klamm_type type, const klamm_value *items,
                                           size_t count) {
    klamm_value value;
    value.type = type;
    value.as.list.items = items;
    value.as.list.count = count;
    return value;
}

static inline bool klamm_type_is_integer(klamm_type type) {
    return type >= KLAMM_INT8 && type <= KLAMM_INT64;
}

/* The value of a string key; NULL if there is none, or `map` is not a map. It searches in order. */
KLAMM_HOST_API const klamm_value *klamm_map_get(const klamm_value *map, const char *key);

/* Schemas */

typedef struct klamm_field {
    const char *name;
    const struct klamm_schema *schema;
} klamm_field;

typedef struct klamm_schema {
    klamm_type type;
    bool is_optional, has_version;
    int32_t version;
    const char *name, *doc; /* Either may be NULL. */
    const klamm_property *parameters;
    size_t parameter_count;
    klamm_value default_value; /* Null if there is none. */
    const klamm_field *fields; /* Of a struct. */
    size_t field_count;
    const struct klamm_schema *key_schema;   /* Of a map. */
    const struct klamm_schema *value_schema; /* Of a map or an array. */
} klamm_schema;

/* The names of the logical types' schemas, whose version is 1. */
/* An int32 of days since 1970. */
#define KLAMM_DATE "org.apache.kafka.connect.data.Date"
/* An int32 of milliseconds since midnight. */
#define KLAMM_TIME "org.apache.kafka.connect.data.Time"
/* An int64 of milliseconds since 1970. */
#define KLAMM_TIMESTAMP "org.apache.kafka.connect.data.Timestamp"
/* Bytes: a big-endian two's complement number, to be divided by ten to the parameter "scale". */
#define KLAMM_DECIMAL "org.apache.kafka.connect.data.Decimal"

/* The plain schema of a type from KLAMM_BOOLEAN to KLAMM_BYTES, which lasts for ever; else NULL. */
KLAMM_HOST_API const klamm_schema *klamm_schema_of(klamm_type type, bool is_optional);
/* Takes a null schema. */
KLAMM_HOST_API bool klamm_schema_is_named(const klamm_schema *schema, const char *name);
/* NULL if it has no such parameter. */
KLAMM_HOST_API const char *klamm_schema_parameter(const klamm_schema *schema, const char *key);
/* The field's place, or -1. */
KLAMM_HOST_API ptrdiff_t klamm_schema_find_field(const klamm_schema *schema, const char *name);

/* A value and what it is. Without a schema it holds no struct and no logical type. */
typedef struct klamm_data {
    const klamm_schema *schema;
    klamm_value value;
} klamm_data;

/* Whether the value is what its schema says, all the way down. */
KLAMM_HOST_API klamm_error *klamm_data_check(const klamm_data *data);
/* As Java would print it: `Struct{id=1,name=a}`, `{a=1, b=2}`, `[1, 2]`, `1.0E10`, `null`. It may
 * borrow from the data. */
KLAMM_HOST_API klamm_bytes klamm_data_format(const klamm_data *data, klamm_arena *arena);

/* No decimal has more digits, or a scale of a greater size. */
#define KLAMM_MAX_DECIMAL_DIGITS 1000

/* Reads text such as "-12.50" or "1e3". It fails rather than round to the scale. */
KLAMM_HOST_API klamm_error *klamm_decimal_parse(klamm_bytes text, int32_t scale, klamm_arena *arena,
                                                klamm_bytes *unscaled);
/* Gives plain digits with no exponent, such as "-12.50". */
KLAMM_HOST_API klamm_error *klamm_decimal_format(klamm_bytes unscaled, int32_t scale,
                                                 klamm_arena *arena, const char **text);

/* Records */

typedef struct klamm_header {
    klamm_bytes key; /* UTF-8. */
    klamm_data data;
} klamm_header;

#define KLAMM_ANY_PARTITION (-1)
#define KLAMM_NO_TIMESTAMP (-1)

typedef struct klamm_record {
    uint32_t struct_size;
    int32_t partition; /* Or KLAMM_ANY_PARTITION. */
    const char *topic;
    int64_t timestamp_ms; /* Or KLAMM_NO_TIMESTAMP, for which a source's record gets the time. */
    int64_t offset;       /* Where a sink's record was read. A source's may hold anything. */
    klamm_data key, value;
    const klamm_header *headers;
    size_t header_count;
    /* If a source sets this, it gets a klamm_delivery for the record. Others leave it alone. */
    void *receipt;
} klamm_record;
#define KLAMM_RECORD_INIT {sizeof(klamm_record), KLAMM_ANY_PARTITION, NULL, KLAMM_NO_TIMESTAMP}

#ifdef __cplusplus
}
#endif

#endif
