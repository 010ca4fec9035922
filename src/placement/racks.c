#include "placement/racks.h"

#include "base/array.h"
#include "base/text.h"

struct member {
    const char *rack;
    int32_t broker;
};

static int compare_members(const void *first, const void *second) {
    const struct member *a = first, *b = second;
    return a->rack && b->rack ? strcmp(a->rack, b->rack) : (a->rack != NULL) - (b->rack != NULL);
}

struct racks racks_number(const char *const *rack_of_each_broker, int32_t broker_count,
                          struct arena *arena) {
    struct member *members = ARENA_ARRAY(arena, struct member, broker_count);
    for (int32_t i = 0; i < broker_count; i++)
        members[i] = (struct member){rack_of_each_broker[i], i};
    array_sort(members, (size_t)broker_count, sizeof(*members), compare_members);
    struct racks racks = {.names = ARENA_ARRAY(arena, const char *, broker_count),
                          .of_broker = ARENA_ARRAY(arena, int32_t, broker_count)};
    for (int32_t i = 0; i < broker_count; i++) {
        if (i == 0 || !text_equal(members[i].rack, members[i - 1].rack))
            racks.names[racks.count++] = members[i].rack;
        racks.of_broker[members[i].broker] = racks.count - 1;
    }
    return racks;
}

int32_t racks_even_share(const int32_t *sizes, int32_t rack_count, int32_t replica_count) {
    int32_t share = 0;
    for (int32_t placed = 0; placed < replica_count; share++) {
        int32_t before = placed;
        for (int32_t i = 0; i < rack_count; i++)
            placed += sizes[i] > share;
        ASSERT(placed > before);
    }
    return share;
}
