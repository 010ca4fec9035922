/* Fills the partitions, then reads them from start to end, again and again, from the page cache. */
#include "data.h"
#include "rounds.h"

enum { BATCHES_PER_REPLY = 2 };

/* Exactly whole batches, so that no broker is made to send a part of one more. Without compression
 * they are all one size. */
static int32_t reply_bytes(const struct payload *payload) {
    return BATCHES_PER_REPLY * (int32_t)payload_batch(payload, 0, 0).size;
}

static int64_t offset_of_request(const struct options *options, int64_t number) {
    return number % (options->stored_batches / BATCHES_PER_REPLY) * BATCHES_PER_REPLY *
           options->records;
}

/* Comparing every byte would make the generator the limit, so that is done before the rounds. */
static void check(const void *context, int32_t connection, int64_t number, const void *reply) {
    const struct payload *payload = context;
    struct records records = fetched_partition(reply)->records;
    if (records.size != (size_t)reply_bytes(payload) ||
        load_i64(records.data) != offset_of_request(payload->options, number))
        die("a fetch from partition %d did not return the batches that it asked for", connection);
}

void run_fetch(const struct options *options) {
    if (options->stored_batches < BATCHES_PER_REPLY || options->partitions != 1)
        die("fetch needs one partition a connection, with at least two stored batches");
    struct payload payload = payload_build(options);
    struct pipeline filling = produce_pipeline(&payload);
    pipeline_run(&filling, options->stored_batches);
    connections_close(filling.connections, filling.connection_count);
    read_back(&payload, options->stored_batches);

    struct connection *connections = connections_open(options, options->connections);
    struct arena arena = {0};
    for (int32_t i = 0; i < options->connections; i++)
        for (int32_t number = 0; number < options->stored_batches / BATCHES_PER_REPLY; number++)
            connection_add_request(&connections[i], &fetch_request_type,
                                   fetch_request_for(options, i, offset_of_request(options, number),
                                                     reply_bytes(&payload), &arena));
    arena_free(&arena);
    struct pipeline pipeline = {connections, options->connections, &fetch_response_type, check,
                                &payload};
    run_rounds(options, &pipeline,
               (int64_t)BATCHES_PER_REPLY * options->records * options->record_bytes);
    connections_close(connections, options->connections);
    payload_free(&payload);
}
