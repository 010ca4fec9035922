/* controller/tiering.h: which topics may be tiered, and how one stops being so. */
#pragma once

#include "controller/controller.h"

/* For settings that have passed settings_check(). `before` is null for a new topic. Fails with
 * INVALID_CONFIG. */
MUST_USE bool controller_check_tiering(const struct controller *controller, const char *topic,
                                       const struct properties *before,
                                       const struct properties *after, struct err *err);
/* Any one of them, or NULL. */
const struct topic_state *controller_find_tiered_topic(const struct controller *controller);
