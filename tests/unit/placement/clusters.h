/* Clusters for the placers' tests. A broker's id is its place. */
#pragma once

#include "placement/builtin.h"
#include "support/test.h"

#define STRIPED ((struct builtin_placer){0})
#define BALANCED ((struct builtin_placer){.is_balanced = true})
#define BALANCED_BY_BROKER ((struct builtin_placer){true, PRIORITY_BROKER})

/* A letter for each broker's rack, or a dot for none. A capital is fenced. */
struct usable_brokers cluster_of(struct test *t, const char *racks);
/* With up to four racks, some loads, and some fenced brokers, but never the first. */
struct usable_brokers random_cluster(struct test *t, int32_t max_count);
int32_t random_up_to(struct test *t, int32_t most); /* From 1. */

/* Checks the answer, and counts it in the loads. */
struct placement place(struct test *t, struct builtin_placer placer, struct usable_brokers brokers,
                       struct placement_spec spec);
int count_racks(struct usable_brokers brokers, const int32_t *ids, int count);
int count_all_racks(struct usable_brokers brokers);
