#include "data.h"
#include "rounds.h"

#include <inttypes.h>
#include <stdio.h>

void run_produce(const struct options *options) {
    struct payload payload = payload_build(options);
    struct pipeline pipeline = produce_pipeline(&payload);
    run_rounds(options, &pipeline,
               (int64_t)options->partitions * options->records * options->record_bytes);
    int64_t batch_count = pipeline.connections[0].answered_count;
    connections_close(pipeline.connections, pipeline.connection_count);
    read_back(&payload,
              options->shares_partition ? batch_count * options->connections : batch_count);
    payload_free(&payload);
}

void run_check(const struct options *options) {
    struct payload payload = payload_build(options);
    int64_t bytes = (int64_t)options->requests * options->connections * options->partitions *
                    options->records * options->record_bytes;
    while (round_await()) {
        double start_s = clock_seconds(CLOCK_MONOTONIC);
        read_back(&payload, options->requests);
        printf("{\"bytes\": %" PRId64 ", \"wall_s\": %.6f}\n", bytes,
               clock_seconds(CLOCK_MONOTONIC) - start_s);
    }
    payload_free(&payload);
}
