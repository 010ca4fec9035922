/* cli/plan_file.h: the JSON that Kafka's reassign-partitions tool reads.
 *
 *     {"version": 1, "partitions": [{"topic": "orders", "partition": 0, "replicas": [4, 2, 3]}]}
 */
#pragma once

#include "base/arena.h"
#include "base/err.h"

#include <klamm/admin.h>

struct plan_file {
    klamm_assignment *steps;
    size_t count;
};

/* "-" is standard input. Fails with INVALID_REQUEST, naming the file and what is wrong with it. */
MUST_USE bool plan_file_read(const char *path, struct arena *arena, struct plan_file *plan,
                             struct err *err);
/* To standard output, a line for each partition. */
void plan_file_print(struct plan_file plan);
