#include "rounds.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

double clock_seconds(clockid_t clock) {
    struct timespec time;
    if (clock_gettime(clock, &time) != 0)
        die("reading a clock: %s", strerror(errno));
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void await_write_back(const struct options *options) {
    int fd = open(options->folder, O_RDONLY);
    if (fd < 0 || syncfs(fd) != 0)
        die("syncing %s: %s", options->folder, strerror(errno));
    close(fd);
}

/* A virtual machine may hand idle memory back to its host, and then pays for each page again at its
 * first use, which can cost several times what a write to the page cache does. Who pays is a matter
 * of luck, so this does, just before the round: the kernel reuses first what was freed last. */
static void reclaim_memory_from_host(int64_t round_bytes) {
    size_t size = (size_t)MIN(2 * round_bytes + 64 * MIB, 3 * GIB / 2);
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED)
        die("touching %zu bytes of memory: %s", size, strerror(errno));
    munmap(memory, size);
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
    for (int32_t i = 0; i < options->warm_up_rounds; i++)
        pipeline_run(pipeline, options->requests);
    for (int32_t i = 0; i < options->rounds; i++) {
        await_write_back(options);
        int64_t copies = (int64_t)options->ports.count; /* Each broker has a replica. */
        reclaim_memory_from_host(request_bytes * options->requests * pipeline->connection_count *
                                 copies);
        measure_round(options, pipeline, request_bytes);
    }
}
