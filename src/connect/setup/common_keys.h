/* connect/setup/common_keys.h: the settings that the worker reads on a connector's behalf, as
 * classes that have nothing but keys. */
#pragma once

#include <klamm/connector.h>

/* How a user interface is to show a key. */
struct key_style {
    const char *importance, *group;
    int order;
    const char *width, *display_name;
};

struct key_set {
    klamm_class class;
    const struct key_style *styles; /* One for each key. */
};

const struct key_set *common_keys_of(klamm_kind connector_kind);

/* Under transforms.ALIAS., predicates.ALIAS. and topic.creation.ALIAS. */
extern const klamm_class transform_keys, predicate_keys, topic_group_keys;
