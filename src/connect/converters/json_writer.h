/* connect/converters/json_writer.h: values and schemas as JSON, byte for byte as Kafka writes them.
 * They are checked on the way, since a plug-in may have made them. */
#pragma once

#include "base/buffer.h"
#include "connect/data/check.h"

struct json_writer {
    struct buffer out;
    bool uses_defaults, has_numeric_decimals;
};

/* Both append to `out`, and take a null schema. */
MUST_USE klamm_error *json_write_value(struct json_writer *writer, const klamm_data *data);
MUST_USE klamm_error *json_write_schema(struct json_writer *writer, const klamm_schema *schema);
