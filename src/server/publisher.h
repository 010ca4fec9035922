/* server/publisher.h: turns committed metadata into the view that every shard serves. The work of
 * opening and removing partitions is done in a pool, for one image at a time; images that arrive
 * meanwhile are passed over for the newest. Threads: the control loop. */
#pragma once

#include "server/broker.h"
#include "server/hosting.h"

struct publisher;

/* `published` is told of each view once every shard has it. */
struct publisher *publisher_new(struct broker *broker,
                                void (*published)(void *context, const struct view *view),
                                void *context);
/* Starts on no further view, and calls `stopped`, perhaps at once, when none is under way. */
void publisher_stop(struct publisher *publisher, void (*stopped)(void *context), void *context);
/* Takes NULL. */
void publisher_free(struct publisher *publisher);

/* The view that all shards have; at first an empty one. */
const struct view *publisher_view(const struct publisher *publisher);
/* Copies the image. */
void publisher_offer(struct publisher *publisher, const struct image *image);
/* Has hosting make another view even if no image arrives. */
void publisher_refresh(struct publisher *publisher);
