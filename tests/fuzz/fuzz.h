/* What a fuzz target provides. The `fuzz` preset links it with libFuzzer; the others link it with
 * driver.c, which mutates the seeds for a moment, the same way in every run. */
#pragma once

#include "base/bytes.h"

/* Feeds one input to the code under test, and ASSERTs what must hold. Returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* Calls `add` with each of a few valid inputs, which it copies. */
void fuzz_seeds(void (*add)(struct bytes seed));
/* How many inputs driver.c tries. A target whose inputs are slow defines a lower one. */
extern int fuzz_run_count;
