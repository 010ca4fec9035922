/* config/broker_build.h: what the files of this folder share about a broker's config. */
#pragma once

#include "config/broker_config.h"

/* Each static value has passed setting_check(). Fails if together they do not describe a node. */
MUST_USE struct broker_config *broker_config_build(const struct properties *static_settings,
                                                   const struct properties *cluster,
                                                   const struct properties *broker,
                                                   struct err *err);

/* The value in force for a broker setting, as it was written. May be null. */
const char *broker_config_value(const struct broker_config *config, const struct setting *setting);
/* The value that a topic's or a group's setting has when it is not set there. May be null. */
const char *broker_config_default_for(const struct broker_config *config,
                                      const struct setting *setting, struct arena *arena);

/* From access.c. */
MUST_USE bool broker_config_read_access(struct broker_config *config, struct err *err);
/* From group_config.c. */
struct group_config group_config_defaults(const struct broker_config *broker, struct arena *arena);
/* From voters.c, once the roles and listeners have been read. */
MUST_USE bool broker_config_read_voters(struct broker_config *config, struct err *err);
