#include "base/base.h"
#include "connect/builtin.h"

#define EACH_TRANSFORM(ONE, PAIR)                                                                  \
    PAIR(cast)                                                                                     \
    PAIR(convert_time)                                                                             \
    ONE(drop_headers)                                                                              \
    PAIR(extract_field)                                                                            \
    ONE(filter)                                                                                    \
    PAIR(flatten)                                                                                  \
    PAIR(header_from)                                                                              \
    PAIR(hoist_field)                                                                              \
    PAIR(insert_field)                                                                             \
    ONE(insert_header)                                                                             \
    PAIR(mask_field)                                                                               \
    ONE(regex_router)                                                                              \
    PAIR(replace_field)                                                                            \
    PAIR(set_metadata)                                                                             \
    ONE(timestamp_router)                                                                          \
    ONE(value_to_key)

#define DECLARE_ONE(id) extern const klamm_transform_class id##_transform;
#define DECLARE_PAIR(id) DECLARE_ONE(id##_key) DECLARE_ONE(id##_value)
EACH_TRANSFORM(DECLARE_ONE, DECLARE_PAIR)

extern const klamm_predicate_class header_key_predicate, tombstone_predicate, topic_name_predicate;

#define LIST_ONE(id) &id##_transform.base,
#define LIST_PAIR(id) LIST_ONE(id##_key) LIST_ONE(id##_value)
static const klamm_class *const classes[] = {&header_key_predicate.base, &tombstone_predicate.base,
                                             &topic_name_predicate.base,
                                             EACH_TRANSFORM(LIST_ONE, LIST_PAIR)};

const klamm_connect_plugin builtin_transforms = {
    sizeof(klamm_connect_plugin), KLAMM_CONNECT_ABI_VERSION, classes, COUNT_OF(classes)};
