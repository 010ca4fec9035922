/* connect/transforms/members.h: a struct, or a map that has no schema, taken apart into named
 * members that a transform can change and put together again. So each is written once for both. */
#pragma once

#include "connect/transforms/names.h"

struct member {
    struct bytes name;          /* Of a struct, it is followed by a terminator. */
    const klamm_schema *schema; /* NULL in a map. */
    klamm_value value;
};

struct members {
    struct member *items;
    size_t count, capacity;
    struct arena *arena;
    bool is_struct;
    /* For what is put together: all of a struct's schema but the fields, and a map's capacity as a
     * HashMap. At first they are those of a copy that is required and has no default. */
    klamm_schema labels;
    size_t map_capacity;
    bool has_new_names; /* So that two may be the same. */
};

/* Fails unless the data, which lies inside `depth` others, is a struct or such a map. */
MUST_USE klamm_error *members_check(const klamm_data *data, int depth);
/* Takes the job's data apart. Nulls become defaults if the job says so. */
MUST_USE klamm_error *members_open(struct members *members, const struct job *job);
/* In a map, it overrides any of that name. */
void members_add(struct members *members, struct member member);
/* Adds a null to a map for each of the names that it lacks, as Kafka does when it masks or casts.
 */
void members_add_absent(struct members *members, const struct names *names);
/* For each of the names, a copy of its member. One that is absent is null in a map, and an error in
 * a struct. */
MUST_USE klamm_error *members_select(const struct members *members, const struct names *names,
                                     struct member **selected);
MUST_USE klamm_error *members_close(const struct members *members, klamm_data *data);

/* A `map_capacity` for a map that keeps the members' order. */
#define MAP_IN_ORDER SIZE_MAX
