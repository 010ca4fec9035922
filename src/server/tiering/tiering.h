/* server/tiering/tiering.h: tiered storage within a broker's life. Threads: the control loop. */
#pragma once

#include "server/listeners.h"
#include "server/partition_upkeep.h"

struct tiering;

/* Fails with INVALID_CONFIG if the metadata has tiered topics that a broker with these settings
 * would not serve whole. Any thread may call it. */
MUST_USE bool tiering_check_image(const struct broker_config *config, const struct image *image,
                                  struct err *err);

/* Checks the settings, reaching no server, and lends the partitions the tier and a reader. */
MUST_USE struct tiering *tiering_open(struct broker *broker, struct partition_services *services,
                                      struct err *err);

/* The rest take NULL, for a node without tiered storage. */

/* With a view published, just before the broker serves. */
void tiering_start(struct tiering *tiering, const struct listeners *listeners);
void tiering_note_view(struct tiering *tiering, const struct view *view);
void tiering_write_metrics(struct tiering *tiering, struct buffer *out);

/* As in server/upkeep.h. The first also fails all that waits for the tier, and the second comes
 * once nothing reads. */
void tiering_stop(struct tiering *tiering);
void tiering_join(struct tiering *tiering);
void tiering_free(struct tiering *tiering);
