/* Replays arbitrary values in __remote_log_metadata, each of which follows a byte for its size. */
#include "fuzz.h"

#include "protocol/wire.h"
#include "tier/metadata/inventory.h"

/* What has been read is written in a form that reads back the same. */
static void check_round_trip(const struct remote_event *event, struct arena *arena) {
    struct buffer first = {0}, second = {0};
    struct remote_event again;
    struct err err;
    remote_event_encode(event, &first);
    ASSERT(remote_event_decode(buffer_bytes(&first), arena, &again, &err));
    remote_event_encode(&again, &second);
    ASSERT(bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
    buffer_free(&first);
    buffer_free(&second);
}

static void replay(struct inventory *inventory, struct bytes value) {
    struct arena arena = {0};
    struct remote_event event;
    struct err err;
    if (remote_event_decode(value, &arena, &event, &err)) {
        ASSERT(inventory_apply(inventory, &event, &err) || err.code == INVALID_RECORD);
        if (event.type == EVENT_ADD || event.type == EVENT_UPDATE)
            check_round_trip(&event, &arena);
    } else {
        ASSERT(err.code == INVALID_RECORD || err.code == UNSUPPORTED_VERSION);
    }
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct inventory *inventory = inventory_new((struct uuid){{1}}, 1);
    for (size_t at = 0; at < size; at += 1u + data[at])
        replay(inventory, (struct bytes){data + at + 1, MIN(data[at], size - at - 1)});
    int64_t count = 0;
    struct err err;
    TABLE_EACH(&inventory->ledgers, struct ledger, ledger, entry) {
        TREE_EACH(&ledger->log.segments, struct remote_segment, segment) {
            ASSERT(remote_segment_check(segment, &err) && segment->state < REMOTE_DELETE_FINISHED);
            ASSERT(segment_index_find(&ledger->by_id, segment->id) == segment);
            count++;
        }
    }
    ASSERT(count == inventory->segment_count);
    inventory_free(inventory);
    return 0;
}

static void append(struct buffer *seed, const struct remote_event *event) {
    size_t start = seed->size;
    write_i8(seed, 0);
    remote_event_encode(event, seed);
    seed->data[start] = (uint8_t)(seed->size - start - 1);
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct remote_segment *segment = remote_segment_new(2);
    segment->end_offset = 9;
    segment->epochs[1] = (struct epoch_start){1, 5};
    struct remote_event event = {EVENT_ADD, {"t", {{1}}}, .segment = segment};
    struct buffer seed = {0};
    append(&seed, &event);
    append(&seed, &event);
    event.type = EVENT_UPDATE;
    for (int state = REMOTE_COPY_FINISHED; state <= REMOTE_DELETE_FINISHED; state++) {
        event.state = (enum remote_state)state;
        append(&seed, &event);
        add(buffer_bytes(&seed));
    }
    for (int state = 0; state <= DELETION_FINISHED; state++) {
        const uint8_t deletion[41] = {40,  1, EVENT_DELETE_PARTITION, 0, 2,
                                      't', 1, [39] = (uint8_t)state};
        buffer_append(&seed, deletion, sizeof(deletion));
    }
    add(buffer_bytes(&seed));
    const uint8_t entry[78] = {77, 1, EVENT_SNAPSHOT_ENTRY, [56] = 2};
    add((struct bytes){entry, sizeof(entry)});
    buffer_free(&seed);
    shared_unref(segment);
}
