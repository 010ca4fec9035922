/* metadata/replay.h: the only writer of an image, for a controller, a broker and a restart alike.
 */
#pragma once

#include "metadata/image.h"

/* Applies a run of records. Fails on one that is malformed, is from a newer release, or does not
 * fit the image; the image is then good only for freeing. */
MUST_USE bool image_replay(struct image *image, struct bytes records, struct err *err);
/* The same for a node that supports klamm.version up to `max_level`: it also fails, with
 * UNSUPPORTED_VERSION, on a record of a higher level, and if the image is left at one. */
MUST_USE bool image_replay_within(struct image *image, struct bytes records, int16_t max_level,
                                  struct err *err);
