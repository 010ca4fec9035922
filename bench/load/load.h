/* The load generator: one workload against brokers on loopback. For each line of its input,
 * "warm" or "measure", it plays a round and prints a line of JSON. Then it reads back all that it
 * wrote. Any fault ends it with status 1. */
#pragma once

#include "base/array.h"
#include "base/uuid.h"

#include <time.h>

struct options {
    ARRAY(int32_t) ports;           /* They take turns at leading the connections' partitions. */
    ARRAY(clockid_t) broker_clocks; /* The CPU time of each of the brokers' processes. */
    int32_t has_tls;
    struct uuid topic_id;

    int32_t requests; /* From each connection in each round. */
    int32_t connections;
    int32_t partitions; /* Of each connection. */
    int32_t
        shares_partition; /* All connections write one batch, again and again, to partition 0. */
    int32_t records, record_bytes;
    int32_t codec;
    int32_t stored_batches; /* In each partition, for a fetch to read round and round. */
    int32_t fetch_bytes;    /* Of each fetch that reads back. */
    int64_t timestamp_ms;   /* Of every record; it also seeds their contents. */
};

void run_produce(const struct options *options);
/* A round reads back what one round of run_produce() wrote with the same options. */
void run_check(const struct options *options);
void run_fetch(const struct options *options);
void run_commit(const struct options *options);
void run_latency(const struct options *options);

double broker_cpu_seconds(const struct options *options);

_Noreturn PRINTF_LIKE(1, 2) void die(const char *format, ...);
/* Dies unless the Kafka error code is none. */
void expect_success(const char *api, int code);
