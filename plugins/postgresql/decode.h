/* postgresql/decode.h: a column's type as a schema, and the server's text as a value of it. */
#pragma once

#include "text.h"

/* Built-in types, whose numbers never change. */
enum {
    PG_INT8 = 20,
    PG_INT2 = 21,
    PG_INT4 = 23,
    PG_JSON = 114,
    PG_TIMESTAMP = 1114,
    PG_TIMESTAMP_ARRAY = 1115,
    PG_TIMESTAMPTZ = 1184,
    PG_TIMESTAMPTZ_ARRAY = 1185,
    PG_NUMERIC = 1700,
    PG_JSONB = 3802,
};

/* The values of numeric.mapping and timestamp.granularity. */
struct pg_mapping {
    const char *numeric, *granularity;
};

struct pg_type {
    uint32_t oid;
    int modifier;        /* Its precision and scale, or -1. */
    int dimension_count; /* Of an array, as declared; 0 if not known. */
    bool is_optional;
};

struct pg_decoder;
/* `text` is terminated after its `size` bytes, and the value may borrow from it. */
typedef klamm_error *pg_decode_function(const struct pg_decoder *decoder, const char *text,
                                        size_t size, klamm_arena *arena, klamm_value *value);

struct pg_decoder {
    klamm_schema schema;
    pg_decode_function *decode;
    int32_t scale;                    /* Of a decimal. */
    int64_t per_second;               /* Of a timestamp. */
    const struct pg_decoder *element; /* Of an array. */
};

/* A type that Connect has nothing for is a string. A timestamp with no zone is taken for UTC. */
const struct pg_decoder *pg_decoder_new(struct pg_type type, struct pg_mapping mapping,
                                        klamm_arena *arena);
