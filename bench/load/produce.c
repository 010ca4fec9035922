#include "data.h"
#include "rounds.h"

#include <inttypes.h>
#include <stdio.h>

static int64_t batch_count(const struct options *options) {
    return (int64_t)options->requests * (options->warm_up_rounds + options->rounds);
}

void run_produce(const struct options *options) {
    struct payload payload = payload_build(options);
    struct pipeline pipeline = produce_pipeline(&payload);
    run_rounds(options, &pipeline,
               (int64_t)options->partitions * options->records * options->record_bytes);
    connections_close(pipeline.connections, pipeline.connection_count);
    read_back(&payload, batch_count(options));
    payload_free(&payload);
}

void run_check(const struct options *options) {
    struct payload payload = payload_build(options);
    double start_s = clock_seconds(CLOCK_MONOTONIC);
    read_back(&payload, batch_count(options));
    printf("{\"bytes\": %" PRId64 ", \"wall_s\": %.6f}\n",
           batch_count(options) * options->connections * options->partitions * options->records *
               options->record_bytes,
           clock_seconds(CLOCK_MONOTONIC) - start_s);
    payload_free(&payload);
}
