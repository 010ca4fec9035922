/* controller/usable.h: the cluster as a placer is shown it. Nothing here borrows from the
 * controller, and its cost does not grow with other topics' partitions. */
#pragma once

#include "controller/controller.h"
#include "placement/placement.h"

/* All but those that are cordoned. */
struct usable_brokers controller_usable_brokers(const struct controller *controller,
                                                struct arena *arena);
/* placement_check_question(), which here also tells of cordons. */
MUST_USE bool controller_check_usable(const struct controller *controller,
                                      const struct placement_spec *spec,
                                      struct usable_brokers brokers, struct err *err);
/* For a spec's `existing`. NULL if there is no such topic. */
struct replica_list *controller_list_existing(const struct controller *controller, const char *name,
                                              struct arena *arena);
