/* connect/topic_creation.h: the admin client, and the topics that a worker makes with it. */
#pragma once

#include "config/properties.h"

#include <klamm/admin.h>

/* Fails with INVALID_CONFIG. */
MUST_USE klamm_admin *admin_of_properties(const struct properties *properties, struct err *err);

struct topic_plan {
    const char *name;
    int32_t partition_count, replication_factor; /* -1 is the broker's default. */
    struct properties settings;
};

/* Gives the partitions that it has, or 0 if it was missing and has been created. */
MUST_USE bool topic_ensure(klamm_admin *admin, const struct topic_plan *plan,
                           int32_t *partition_count, struct err *err);
