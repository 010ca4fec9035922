/* connect/converters/json_reader.h: values and schemas from parsed JSON. They are in the arena, and
 * borrow the nodes' texts. */
#pragma once

#include "connect/converters/json_parser.h"

/* For one value or schema. */
struct json_reader {
    struct arena *arena;
    bool uses_defaults;
    /* Absent fields and defaults let a short text stand for a vast value. This counts all of it, as
     * if nothing were shared, up to DATA_MAX_BYTES. */
    size_t weight_bytes;
};

/* The schema may be NULL. */
MUST_USE klamm_error *json_read_value(struct json_reader *reader, const struct json_node *node,
                                      const klamm_schema *schema, klamm_value *value);
/* JSON's null gives NULL. */
MUST_USE klamm_error *json_read_schema(struct json_reader *reader, const struct json_node *node,
                                       const klamm_schema **schema);

/* What a schema in JSON calls the type. */
static inline const char *json_type_name(klamm_type type) {
    return type == KLAMM_FLOAT32   ? "float"
           : type == KLAMM_FLOAT64 ? "double"
                                   : data_type_name(type);
}
