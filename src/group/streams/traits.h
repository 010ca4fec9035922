/* group/streams/traits.h: what a member of a streams group says of itself beyond what other members
 * do. Threads: any. */
#pragma once

#include "schema/streams_group.h"

enum { MAX_CLIENT_TAGS = 100 };

typedef struct streams_group_member_metadata_value_tag client_tag;

struct streams_traits {
    int32_t topology_epoch;
    const char *process_id;
    struct streams_group_member_metadata_value_endpoint *endpoint; /* May be null. */
    client_tag *tags;                                              /* In order of key. */
    int32_t tag_count;
};

/* These three take NULL, which is what members of other groups have. */
const struct streams_traits *traits_copy(const struct streams_traits *traits, struct arena *arena);
bool traits_equal(const struct streams_traits *a, const struct streams_traits *b);
/* Adds what an assignment depends on. */
uint64_t traits_fingerprint(uint64_t fingerprint, const struct streams_traits *traits);

void traits_sort_tags(struct streams_traits *traits);
/* NULL if it has no such tag. */
const char *traits_find_tag(const struct streams_traits *traits, const char *key);
