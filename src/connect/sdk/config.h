/* connect/sdk/config.h: the settings of one instance of a class, checked against its keys.
 * Threads: any number of readers. */
#pragma once

#include "config/setting.h"
#include "os/confinement.h"

#include <klamm/connector.h>

struct complaint {
    const char *key, *message;
};

struct klamm_config {
    const klamm_class *class;
    struct properties properties;          /* Without the prefix. */
    ARRAY(struct complaint) complaints;    /* It may be used only if there are none. */
    klamm_property *trimmed;               /* One for each of the properties. */
    const struct confinement *confinement; /* May be null. */
    struct arena arena;
};

/* Copies the properties that have the prefix, and runs the class's checks. */
NEVER_NULL klamm_config *config_new(const klamm_class *class, const struct properties *properties,
                                    const char *prefix, const struct confinement *confinement);
/* The same, but NULL with the first complaint. Fails with INVALID_CONFIG. */
MUST_USE klamm_config *config_open(const klamm_class *class, const struct properties *properties,
                                   const char *prefix, const struct confinement *confinement,
                                   struct err *err);
/* Takes NULL. */
void config_free(klamm_config *config);

/* As klamm_config_list(). */
struct text_list config_list(const klamm_config *config, const char *key, struct arena *arena);

/* Copies the properties that have the prefix, without it, over those in `out`. */
void properties_add_under(struct properties *out, const struct properties *properties,
                          const char *prefix);
