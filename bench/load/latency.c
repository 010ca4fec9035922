/* One record at a time, from its send to the reply of a fetch that was waiting for it. */
#include "data.h"
#include "rounds.h"

#include <stdio.h>
#include <unistd.h>

enum {
    PARKING_TIME_US = 500, /* For the broker to park the fetch before the record is sent. */
    /* Warm-up rounds make no such pause and are longer, to give a JIT compiler enough calls. */
    WARM_UP_FACTOR = 5,
    FETCH_BYTES = 1024 * 1024,
};

static double relay_one_us(const struct payload *payload, const struct pipeline *producing,
                           struct connection *consumer, bool is_measured) {
    const struct options *options = payload->options;
    struct connection *producer = &producing->connections[0];
    int64_t number = producer->sent_count;
    struct arena arena = {0};
    connection_send(consumer, &fetch_request_type,
                    fetch_request_for(options, 0, number * options->records, FETCH_BYTES, &arena));
    arena_free(&arena);
    if (is_measured)
        usleep(PARKING_TIME_US);

    double start_s = clock_seconds(CLOCK_MONOTONIC);
    connection_send_next(producer);
    const struct fetch_response *fetched = connection_receive(consumer, &fetch_response_type);
    double end_s = clock_seconds(CLOCK_MONOTONIC);

    check_fetched(payload, 0, number, fetched);
    producing->check(producing->context, 0, number,
                     connection_receive(producer, producing->reply_type));
    return (end_s - start_s) * 1e6;
}

static int compare_doubles(const void *a, const void *b) {
    return COMPARE(*(const double *)a, *(const double *)b);
}

void run_latency(const struct options *options) {
    if (options->connections != 1 || options->partitions != 1 || options->requests == 0)
        die("latency needs one connection, one partition and some requests");
    struct payload payload = payload_build(options);
    struct pipeline producing = produce_pipeline(&payload);
    struct connection *consumer = connections_open(options, 1);
    size_t count = (size_t)options->requests;
    double *times_us = NEW_ARRAY(double, count);
    for (enum round round; (round = round_await());) {
        bool is_measured = round == MEASURED_ROUND;
        for (size_t i = 0; i < count * (is_measured ? 1 : WARM_UP_FACTOR); i++)
            times_us[i % count] = relay_one_us(&payload, &producing, consumer, is_measured);
        array_sort(times_us, count, sizeof(*times_us), compare_doubles);
        printf("{\"p50_us\": %.1f, \"p99_us\": %.1f}\n", times_us[count / 2],
               times_us[count * 99 / 100]);
    }
    free(times_us);
    connections_close(consumer, 1);
    connections_close(producing.connections, 1);
    payload_free(&payload);
}
