#include "rounds.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

double clock_seconds(clockid_t clock) {
    struct timespec time;
    if (clock_gettime(clock, &time) != 0)
        die("reading a clock: %s", strerror(errno));
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

enum round round_await(void) {
    char line[16];
    fflush(stdout);
    if (!fgets(line, sizeof(line), stdin))
        return NO_MORE_ROUNDS;
    return text_equal(line, "warm\n") ? WARM_UP_ROUND : MEASURED_ROUND;
}

static void measure_round(const struct options *options, const struct pipeline *pipeline,
                          int64_t request_bytes) {
    double broker_s = broker_cpu_seconds(options);
    double generator_s = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
    double wall_s = clock_seconds(CLOCK_MONOTONIC);
    pipeline_run(pipeline, options->requests);
    wall_s = clock_seconds(CLOCK_MONOTONIC) - wall_s;
    generator_s = clock_seconds(CLOCK_PROCESS_CPUTIME_ID) - generator_s;
    broker_s = broker_cpu_seconds(options) - broker_s;
    int64_t requests = (int64_t)options->requests * pipeline->connection_count;
    printf("{\"requests\": %" PRId64 ", \"bytes\": %" PRId64
           ", \"wall_s\": %.6f, \"cpu_s\": %.6f, \"generator_cpu_s\": %.6f}\n",
           requests, requests * request_bytes, wall_s, broker_s, generator_s);
}

void run_rounds(const struct options *options, const struct pipeline *pipeline,
                int64_t request_bytes) {
    while (round_await())
        measure_round(options, pipeline, request_bytes);
}
