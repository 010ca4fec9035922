/* connect/json.h: settings and offsets as JSON, for the REST API and the worker's topics. */
#pragma once

#include "base/arena.h"
#include "config/json.h"
#include "config/properties.h"

#include <klamm/data.h>

/* NULL unless the bytes are JSON. */
json_t *json_of_bytes(struct bytes bytes);
/* For JSON that people have written, in any encoding that text_decode() takes. */
MUST_USE json_t *json_read(struct bytes contents, struct err *err);
NEVER_NULL char *json_text(const json_t *value, size_t flags, struct arena *arena);
NEVER_NULL char *json_text_take(json_t *value, struct arena *arena);
/* A string's own text, or that of a number or boolean; else NULL. */
const char *json_scalar_text(const json_t *value, struct arena *arena);

json_t *json_of_properties(const struct properties *properties);
/* Adds an object's members. Those that are null go to `nulls`, or are passed over if that is NULL.
 * Fails with INVALID_REQUEST. */
MUST_USE bool json_to_properties(const json_t *object, struct properties *properties,
                                 struct properties *nulls, struct err *err);

/* A source's partitions and offsets are flat: null, or a map from strings to scalars. Both of these
 * fail on anything else, with INVALID_REQUEST. */
MUST_USE json_t *json_of_flat_value(const klamm_value *value, struct err *err);
MUST_USE bool json_to_flat_value(const json_t *json, struct arena *arena, klamm_value *value,
                                 struct err *err);
