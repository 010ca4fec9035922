/* What the tests of the remote log metadata share. */
#pragma once

#include "support/test.h"
#include "tier/metadata/inventory.h"

enum { SHARD_COUNT = 3 };

/* The topic "events", whose id is 0123456789abcdef 99aabbcc00112233. */
struct remote_partition events(int32_t index);
struct uuid id_of(int number);
/* Ten records from `start`, in epoch 0, whose copy has started. The test frees it. */
struct remote_segment *segment_at(struct test *t, int number, int64_t start);

/* The test frees it. Takes NULL. */
struct inventory *kept(struct test *t, struct inventory *inventory);
struct inventory *empty_inventory(struct test *t);
bool add(struct test *t, struct inventory *inventory, int32_t index,
         const struct remote_segment *segment);
bool update(struct test *t, struct inventory *inventory, int32_t index, int number,
            enum remote_state state);
/* As in "0-9:1 10-19:0 until 0", where the states follow the colons; or "none". */
const char *describe(struct test *t, const struct inventory *inventory, int32_t index);
