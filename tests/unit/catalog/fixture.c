#include "fixture.h"

#include <inttypes.h>

struct remote_partition events(int32_t index) {
    struct remote_partition partition = {.topic = "events", .index = index};
    store_i64(partition.topic_id.bytes, INT64_C(0x0123456789abcdef));
    store_i64(partition.topic_id.bytes + 8, (int64_t)UINT64_C(0x99aabbcc00112233));
    return partition;
}

struct uuid id_of(int number) {
    struct uuid id = {{0}};
    store_i32(id.bytes + 12, number);
    return id;
}

struct remote_segment *segment_at(struct test *t, int number, int64_t start) {
    struct remote_segment *segment = remote_segment_new(1);
    arena_hold(t->arena, segment);
    segment->id = id_of(number);
    segment->start_offset = segment->epochs[0].start_offset = start;
    segment->end_offset = start + 9;
    return segment;
}

static void release(void *inventory) { inventory_free(inventory); }

struct inventory *kept(struct test *t, struct inventory *inventory) {
    arena_defer(t->arena, release, inventory);
    return inventory;
}

struct inventory *empty_inventory(struct test *t) {
    return kept(t, inventory_new(id_of(77), SHARD_COUNT));
}

bool add(struct test *t, struct inventory *inventory, int32_t index,
         const struct remote_segment *segment) {
    struct remote_event event = {EVENT_ADD, events(index), .segment = segment};
    return inventory_apply(inventory, &event, t->err);
}

bool update(struct test *t, struct inventory *inventory, int32_t index, int number,
            enum remote_state state) {
    struct remote_event event = {EVENT_UPDATE, events(index), .segment_id = id_of(number),
                                 .state = state};
    return inventory_apply(inventory, &event, t->err);
}

const char *describe(struct test *t, const struct inventory *inventory, int32_t index) {
    const struct ledger *ledger = inventory_find(inventory, events(index));
    if (!ledger)
        return "none";
    struct buffer out = {0};
    TREE_EACH(&ledger->log.segments, struct remote_segment, segment)
        buffer_printf(&out, "%" PRId64 "-%" PRId64 ":%d ", segment->start_offset,
                      segment->end_offset, segment->state);
    buffer_printf(&out, "until %" PRId64, ledger->log.deleted_until);
    const char *text = arena_text(t->arena, buffer_text(&out));
    buffer_free(&out);
    return text;
}
