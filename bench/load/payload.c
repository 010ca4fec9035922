#include "payload.h"

#include "protocol/batch_builder.h"

#include <inttypes.h>

/* Events in JSON, with random ids and numbers, cut to size. zstd makes a batch of 100-byte
 * ones 3.5 times smaller. */
static void write_value(struct buffer *value, size_t size, struct rng *rng) {
    static const char *const actions[] = {"view", "click", "search", "add_to_cart", "purchase"};
    static const char *const regions[] = {"eu-west", "eu-north", "us-east", "us-west", "ap-south"};
    for (value->size = 0; value->size < size;) {
        buffer_printf(value, "{\"id\":\"%016" PRIx64 "\",", rng_next(rng));
        buffer_printf(value, "\"user\":%" PRIu64 ",", rng_below(rng, 1000000));
        buffer_printf(value, "\"action\":\"%s\",", actions[rng_below(rng, COUNT_OF(actions))]);
        buffer_printf(value, "\"item\":%" PRIu64 ",", rng_below(rng, 100000));
        buffer_printf(value, "\"region\":\"%s\",", regions[rng_below(rng, COUNT_OF(regions))]);
        buffer_printf(value, "\"ms\":%" PRIu64 "}", rng_below(rng, 1000));
    }
    value->size = size;
}

struct payload payload_build(const struct options *options) {
    struct payload payload = {.options = options};
    int32_t count = options->connections * options->partitions * PAYLOAD_RING_SIZE;
    payload.batches = ARENA_ARRAY(&payload.arena, struct bytes, count);
    struct rng rng = rng_from_seed((uint64_t)options->timestamp_ms);
    struct compression compression = {.codec = (enum codec)options->codec};
    struct workspace *workspace = workspace_new();
    struct buffer value = {0}, scratch = {0};
    for (int32_t i = 0; i < count; i++) {
        struct batch_builder builder;
        scratch.size = 0;
        batch_builder_start(&builder, &scratch);
        for (int32_t r = 0; r < options->records; r++) {
            write_value(&value, (size_t)options->record_bytes, &rng);
            struct record record = {.timestamp = options->timestamp_ms,
                                    .value = buffer_bytes(&value)};
            batch_builder_add(&builder, &record);
        }
        struct batch batch = batch_builder_finish(&builder, compression, workspace);
        payload.batches[i] = arena_bytes(&payload.arena, batch_bytes(&batch));
    }
    buffer_free(&value);
    buffer_free(&scratch);
    workspace_free(workspace);
    return payload;
}

void payload_free(struct payload *payload) { arena_free(&payload->arena); }
