#pragma once

#include "support/test.h"

#include "../../../plugins/mirror/naming.h"
#include "../../../plugins/mirror/offset_map.h"

/* It is freed after the test. */
klamm_arena *test_arena(struct test *t);
