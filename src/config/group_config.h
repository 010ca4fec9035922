/* config/group_config.h: the settings in force for one group. It holds no pointers: copy it. */
#pragma once

#include "config/setting.h"

enum { MAX_STANDBY_REPLICAS = 15, MAX_RACK_AWARE_TAGS = 15 };

enum share_isolation { SHARE_READ_UNCOMMITTED, SHARE_READ_COMMITTED };

struct share_reset {
    enum { SHARE_FROM_LATEST, SHARE_FROM_EARLIEST, SHARE_BY_DURATION } kind;
    int64_t duration_ms;
};

struct group_config {
#define SETTING(type, field, ...) SETTING_FIELD_##type field;
#define CHOICE(type, tag, field, ...) enum tag field;
#define NO_FIELD(...)
#include "config/group.def"
#undef SETTING
#undef CHOICE
#undef NO_FIELD
    struct share_reset share_auto_offset_reset;
};

struct broker_config;

/* The broker's defaults under a group's own settings, which may be null. It never fails: a stored
 * value that this release cannot read counts as unset, and one that is out of this broker's bounds
 * as the nearer bound. */
struct group_config group_config_resolve(const struct broker_config *broker,
                                         const struct properties *overrides);
/* The same for streams.rack.aware.assignment.tags. */
struct text_list group_rack_aware_tags(const struct broker_config *broker,
                                       const struct properties *overrides, struct arena *arena);

/* Both fail with INVALID_CONFIG. The first is for a group's own settings, each of which has passed
 * setting_check(); the second is for the broker's defaults. */
MUST_USE bool group_settings_check(const struct properties *settings,
                                   const struct broker_config *broker, struct err *err);
MUST_USE bool group_defaults_check(const struct broker_config *broker, struct err *err);

MUST_USE bool share_reset_parse(const char *text, struct share_reset *reset);
