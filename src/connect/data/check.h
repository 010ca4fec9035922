/* connect/data/check.h: klamm_data_check() one level at a time, for whoever walks a value anyway.
 */
#pragma once

#include "connect/data/schema.h"

/* No text that is read or written, and no value that is built from one, is larger. */
#define DATA_MAX_BYTES ((size_t)(256 * MIB))

/* Checks a value that lies inside `depth` lists, but not its items. Afterwards each of a list's
 * items has a schema if the list has. */
MUST_USE klamm_error *value_check_surface(const klamm_value *value, const klamm_schema *schema,
                                          int depth);
/* The same for the schema alone, which is a list's. */
MUST_USE klamm_error *schema_check_list(const klamm_schema *schema, int depth);
MUST_USE klamm_error *time_of_day_check(int64_t time_ms);

static inline klamm_error *output_check_size(size_t size_bytes) {
    return size_bytes <= DATA_MAX_BYTES
               ? NULL
               : klamm_fail("the result would be larger than %zu bytes", DATA_MAX_BYTES);
}

/* The errors for a value or schema beyond KLAMM_MAX_DEPTH, and for a null that is not allowed. */
klamm_error *value_too_deep(void);
klamm_error *value_missing(const klamm_schema *schema);

klamm_error *error_within_field(klamm_error *error, struct bytes name);
/* Says which of a list's items an error is in. Deep down it says nothing, so that the cause fits.
 */
klamm_error *error_within_item(klamm_error *error, klamm_type list_type, const klamm_schema *schema,
                               size_t index, int depth);
