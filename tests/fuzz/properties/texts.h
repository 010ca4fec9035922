/* The texts besides a broker's settings. */
#pragma once

#include "base/bytes.h"

/* False if the input's start chooses none of them. */
bool texts_read(struct bytes input);
void texts_add_seeds(void (*add)(struct bytes seed));
