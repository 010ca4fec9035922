/* connect/data/check.h: klamm_data_check() one level at a time, for whoever walks a value anyway.
 */
#pragma once

#include "connect/data/schema.h"

/* Checks a value that lies inside `depth` lists, but not its items. Afterwards each of a list's
 * items has a schema if the list has. */
MUST_USE klamm_error *value_check_surface(const klamm_value *value, const klamm_schema *schema,
                                          int depth);
/* Says which of a list's items an error is in. Deep down it says nothing, so that the cause fits.
 */
klamm_error *error_within_item(klamm_error *error, klamm_type list_type, const klamm_schema *schema,
                               size_t index, int depth);
