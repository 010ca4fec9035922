#include "connect/setup/common_keys.h"

#include "base/base.h"

#define VERSION_DOC "The version that the class must have."
#define ERRORS "Error Handling"
#define ONCE "Exactly Once Support"

#define KEY(key, kind, initial, style, ...)                                                        \
    {.name = (key), .type = KLAMM_KEY_##kind, .default_value = (initial), .doc = __VA_ARGS__},
#define SPELL(importance, group, order, width, display_name)                                       \
    {#importance, group, order, #width, display_name},
#define STYLE(key, kind, initial, style, ...) SPELL style
#define NONE(...)

#define ANY ROW
#define SOURCE ROW
#define SINK NONE
#define ROW KEY
static const klamm_key source_keys[] = {
#include "connect/setup/common_keys.def"
};
#undef ROW
#define ROW STYLE
static const struct key_style source_styles[] = {
#include "connect/setup/common_keys.def" // NOLINT(readability-duplicate-include)
};

#undef SOURCE
#undef SINK
#define SOURCE NONE
#define SINK ROW
static const struct key_style sink_styles[] = {
#include "connect/setup/common_keys.def" // NOLINT(readability-duplicate-include)
};
#undef ROW
#define ROW KEY
static const klamm_key sink_keys[] = {
#include "connect/setup/common_keys.def" // NOLINT(readability-duplicate-include)
};

#define CLASS_OF(array) {.keys = (array), .key_count = COUNT_OF(array)}

const struct key_set *common_keys_of(klamm_kind connector_kind) {
    static const struct key_set source = {CLASS_OF(source_keys), source_styles};
    static const struct key_set sink = {CLASS_OF(sink_keys), sink_styles};
    return connector_kind == KLAMM_KIND_SOURCE ? &source : &sink;
}

static const klamm_key of_transform[] = {
    {"type", KLAMM_KEY_CLASS, NULL, "The transform's class.", KLAMM_KEY_REQUIRED},
    {"plugin.version", KLAMM_KEY_STRING, NULL, VERSION_DOC},
    {"negate", KLAMM_KEY_BOOLEAN, "false", "Whether it applies where the predicate does not hold."},
    {"predicate", KLAMM_KEY_STRING, NULL, "The alias of a predicate that says where it applies."},
};
const klamm_class transform_keys = CLASS_OF(of_transform);

static const klamm_key of_predicate[] = {
    {"type", KLAMM_KEY_CLASS, NULL, "The predicate's class.", KLAMM_KEY_REQUIRED},
    {"plugin.version", KLAMM_KEY_STRING, NULL, VERSION_DOC},
};
const klamm_class predicate_keys = CLASS_OF(of_predicate);

static const klamm_key of_topic_group[] = {
    {"include", KLAMM_KEY_LIST, "", "Patterns for the group's topics.", KLAMM_KEY_PATTERN},
    {"exclude", KLAMM_KEY_LIST, "", "Patterns for topics that are not.", KLAMM_KEY_PATTERN},
    {"replication.factor", KLAMM_KEY_SHORT, NULL, "-1 is the broker's default.", .min = -1,
     .max = INT16_MAX},
    {"partitions", KLAMM_KEY_INT, NULL, "-1 is the broker's default.", .min = -1, .max = INT32_MAX},
};
const klamm_class topic_group_keys = CLASS_OF(of_topic_group);
