/* connect/store/connector_offsets.h: one source's offsets, wherever it keeps them.
 *
 * That is the worker's store, or else a topic of its own (KIP-618). The worker's store then gives
 * the offsets that the topic lacks and gets a copy of the rest, so a connector can be given a
 * topic, or lose it, and go on from where it was. Threads: one at a time. */
#pragma once

#include "connect/services.h"
#include "connect/setup/spec.h"

#include <klamm/admin.h>

struct connector_offsets;

/* Gives an admin client with these properties, which lasts until connector_offsets_open() returns.
 */
typedef klamm_admin *admin_supplier(void *context, const struct properties *properties,
                                    struct err *err);

/* Creates the connector's own topic, if it has one that is missing. The name is borrowed. */
MUST_USE struct connector_offsets *connector_offsets_open(const struct services *services,
                                                          const struct spec *spec, const char *name,
                                                          admin_supplier *supply_admin,
                                                          void *context, struct err *err);
/* Takes NULL. */
void connector_offsets_close(struct connector_offsets *offsets);

/* Each is as in source_offsets.h. */
MUST_USE bool connector_offsets_catch_up(struct connector_offsets *offsets,
                                         struct patience patience, struct err *err);
json_t *connector_offsets_get(struct connector_offsets *offsets, const json_t *partition);
json_t *connector_offsets_list(struct connector_offsets *offsets);
MUST_USE bool connector_offsets_write(struct connector_offsets *offsets, const json_t *entries,
                                      struct producer *transaction, struct patience patience,
                                      struct err *err);
