/* The files beside a partition's segments: indexes, producers, epochs, identity and checkpoint. */
#pragma once

#include "base/bytes.h"

/* Puts the contents in place of one file, which the letter chooses, in a sound folder. A capital
 * also leaves out the checkpoint, as in a folder of Kafka's. */
void companions_try(char letter, struct bytes contents);
void companions_add_seeds(void (*add)(struct bytes seed));
