/* Where the controller's records are kept: a journal file, a backup, and etcd. */
#pragma once

#include "base/bytes.h"

/* The input's start chooses the store, if any. */
void stores_read(struct bytes input);
void stores_add_seeds(void (*add)(struct bytes seed));
