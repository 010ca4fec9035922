/* postgresql/encode.h: a value as the text of a parameter, and a schema as a column's type. */
#pragma once

#include "text.h"

struct pg_parameter {
    const char *text; /* NULL for NULL. */
    /* 0 lets the server read the text as whatever its column is. Only instants have a type, so
     * that a column with no zone gets them in the session's. */
    uint32_t oid;
};

/* Structs, maps and arrays of them are JSON. Other arrays are too if `is_for_json`. */
klamm_error *pg_encode(klamm_data data, bool is_for_json, klamm_arena *arena,
                       struct pg_parameter *parameter);
/* For a count since 1970 of units that a second has `per_second` of, in an int64 or a string. Any
 * other string is left for the server to read as a timestamp. */
klamm_error *pg_encode_timestamp(klamm_data data, int64_t per_second, klamm_arena *arena,
                                 struct pg_parameter *parameter);

/* The type of a new column for such data. NULL for a null with no schema. */
const char *pg_column_type(klamm_data data, klamm_arena *arena);
