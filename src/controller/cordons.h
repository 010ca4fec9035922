/* controller/cordons.h: cordoned.log.dirs (KIP-1066). A cordoned folder serves what it has but
 * takes nothing new, and so does a broker whose folders are all cordoned. A broker registers its
 * paths and its own setting, so the controller need not wait for it to act on a dynamic one. */
#pragma once

#include "metadata/image.h"

bool broker_is_cordoned(const struct image *image, const struct broker_state *broker);
/* The ids of its other folders. */
struct uuid *broker_list_open_directories(const struct image *image,
                                          const struct broker_state *broker, struct arena *arena,
                                          int32_t *count);

/* For a dynamic value, which may be null. Fails with INVALID_REQUEST. */
MUST_USE bool broker_check_cordons(const struct broker_state *broker, const char *value,
                                   struct err *err);
/* Fails with INVALID_REPLICA_ASSIGNMENT for a registered broker that is cordoned. */
MUST_USE bool broker_check_not_cordoned(const struct image *image, int32_t broker_id,
                                        struct err *err);
