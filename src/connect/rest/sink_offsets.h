/* connect/rest/sink_offsets.h: a sink's offsets, which are those of its consumer group. Each of
 * these refuses the call if it fails. */
#pragma once

#include "connect/rest/call.h"
#include "connect/setup/spec.h"

/* The entries are as the REST API has them. */
MUST_USE json_t *sink_offsets_list(struct rest_call *call, const struct spec *spec);
MUST_USE bool sink_offsets_alter(struct rest_call *call, const struct spec *spec,
                                 const json_t *entries);
MUST_USE bool sink_offsets_reset(struct rest_call *call, const struct spec *spec);
