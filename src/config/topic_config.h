/* config/topic_config.h: the settings in force for one topic. It holds no pointers: copy it. */
#pragma once

#include "config/setting.h"

/* Flags. With neither, data is kept for ever. */
enum cleanup_policy { CLEANUP_DELETE = 1, CLEANUP_COMPACT = 2 };

/* All but the first are the codec's number in a record batch. */
enum topic_compression {
    TOPIC_COMPRESSION_PRODUCER = -1,
    TOPIC_COMPRESSION_NONE,
    TOPIC_COMPRESSION_GZIP,
    TOPIC_COMPRESSION_SNAPPY,
    TOPIC_COMPRESSION_LZ4,
    TOPIC_COMPRESSION_ZSTD,
};

enum topic_timestamp_type { TOPIC_CREATE_TIME, TOPIC_LOG_APPEND_TIME };

struct topic_config {
#define SETTING(type, field, ...) SETTING_FIELD_##type field;
#define CHOICE(type, tag, field, ...) enum tag field;
#define NO_FIELD(...)
#include "config/topic.def"
#undef SETTING
#undef CHOICE
#undef NO_FIELD
};

struct broker_config;

/* The broker's defaults under a topic's own settings, which may be null. It never fails: a stored
 * value that this release cannot read counts as unset. A tiered topic is never compacted. */
struct topic_config topic_config_resolve(const struct broker_config *broker,
                                         const struct properties *overrides);
