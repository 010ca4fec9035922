/* controller/controller.h: the state machine that decides every change to the cluster's metadata.
 *
 * The deciding functions in this folder see a const controller and only emit
 * records, and emit none when they fail, so a refusal leaves nothing to undo. Whoever drives the
 * controller replays those records before the next decision, and acts on them once they commit. */
#pragma once

#include "config/broker_config.h"
#include "metadata/image.h"

struct controller {
    struct image image;
    const struct broker_config *config; /* With the image's dynamic settings. */
    struct soft_state *soft;            /* Never recorded, so a decision may change it. */
};

/* The world, for one decision. */
struct controller_step {
    int64_t now_ms, wall_ms;
    struct rng *rng;
    struct arena *arena; /* For results and scratch. */
    struct buffer *records;
};

/* Copies the image, and takes a reference to the config. */
void controller_init(struct controller *controller, const struct image *image,
                     const struct broker_config *config);
void controller_free(struct controller *controller);
/* For records that this controller has just emitted. */
void controller_replay(struct controller *controller, struct bytes records);

/* For a decision in two parts: the controller as it will be once the records that `step` has been
 * given since `mark`, an earlier size of them, are replayed. It lasts as long as the step's arena.
 */
const struct controller *controller_foresee(const struct controller *controller,
                                            const struct controller_step *step, size_t mark);

enum { PRODUCER_ID_BLOCK_SIZE = 1000 };
/* Returns the first of a block of ids that nobody has had. */
int64_t controller_allocate_producer_ids(const struct controller *controller,
                                         struct controller_step *step);
