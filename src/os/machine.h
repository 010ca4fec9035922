/* os/machine.h: what this process may use of the machine. */
#pragma once

#include "base/rng.h"

/* The cores that both the affinity mask and the cgroup's CPU quota allow; at least 1. */
int machine_core_count(void);
/* What the machine has, or the cgroup allows if that is less. */
int64_t machine_memory_bytes(void);
/* Raises the limit on open files as far as it goes, and returns it. */
int64_t machine_raise_file_limit(void);
/* A generator seeded by the kernel. */
struct rng machine_rng(void);
