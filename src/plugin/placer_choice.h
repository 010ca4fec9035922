/* plugin/placer_choice.h: what the settings under replica.placer. ask for. */
#pragma once

#include "config/properties.h"
#include "placement/builtin.h"

#define PLACER_SETTINGS "replica.placer."
#define PLACER_NAME_KEY PLACER_SETTINGS "class.name"
#define PLACER_PRIORITY_KEY PLACER_SETTINGS "priority"
#define PLACER_CHOICES                                                                             \
    STRIPED_PLACER_NAME ", " BALANCED_PLACER_NAME ", or the path of a shared library that is "     \
                        "built on this release's klamm/placer.h"

struct placer_choice {
    const char *plugin_path;       /* Or NULL. It borrows from the settings. */
    struct builtin_placer builtin; /* With a plug-in, the default. */
};

/* The settings' types have been checked. Fails with INVALID_CONFIG. */
MUST_USE bool placer_choose(const struct properties *settings, struct placer_choice *choice,
                            struct err *err);
