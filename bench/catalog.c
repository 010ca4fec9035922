/* bench_catalog ADDRESS FOLDER [SEGMENTS]: starts a remote log metadata manager on that broker,
 * with its snapshot in the folder. Given a count, it then writes so many finished segments. It
 * prints the seconds until it was ready, the segments that it knows and the most MB that were
 * resident. */
#include "tier/metadata/catalog.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/clock.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>

enum { PARTITION_SEGMENTS = 1000, SEGMENT_RECORDS = 1000 * 1000, PATIENCE_S = 120 };

static struct broker_config *load_config(struct err *err) {
    const char *const overrides[] = {"rlmm.config.remote.log.metadata.topic.replication.factor=1"};
    return broker_config_load(&(struct config_sources){.overrides = overrides, .override_count = 1},
                              err);
}

static void on_ready(void *news) { sem_post(news); }

static bool await_ready(struct catalog *catalog, sem_t *news, struct err *err) {
    struct timespec deadline = {.tv_sec = clock_wall_ms() / SECOND_MS + PATIENCE_S};
    while (!catalog_get_condition(catalog).is_ready) {
        if (sem_timedwait(news, &deadline) != 0)
            return fail(err, REQUEST_TIMED_OUT, "it was not ready in %d s", PATIENCE_S);
    }
    return true;
}

static bool fill_partition(struct catalog *catalog, struct remote_partition partition, size_t count,
                           struct rng *rng, struct err *err) {
    const struct remote_segment *segments[PARTITION_SEGMENTS];
    struct uuid ids[PARTITION_SEGMENTS];
    for (size_t i = 0; i < count; i++) {
        struct remote_segment *segment = remote_segment_new(1);
        segment->id = ids[i] = uuid_random(rng);
        segment->start_offset = segment->epochs[0].start_offset = (int64_t)i * SEGMENT_RECORDS;
        segment->end_offset = segment->start_offset + SEGMENT_RECORDS - 1;
        segment->size_bytes = (int32_t)GIB;
        segments[i] = segment;
    }
    bool ok = catalog_add(catalog, partition, segments, count, err) &&
              catalog_update(catalog, partition, ids, count, REMOTE_COPY_FINISHED, err);
    for (size_t i = 0; i < count; i++)
        shared_unref(segments[i]);
    return ok;
}

static bool fill(struct catalog *catalog, int64_t count, struct err *err) {
    struct rng rng = rng_from_seed(1);
    struct remote_partition partition = {"events", uuid_random(&rng)};
    for (; count > 0; count -= PARTITION_SEGMENTS, partition.index++) {
        if (!fill_partition(catalog, partition, (size_t)MIN(count, PARTITION_SEGMENTS), &rng, err))
            return false;
    }
    return true;
}

/* getrusage() would count the memory of the program that started this one. */
static double most_resident_mb(void) {
    FILE *status = fopen("/proc/self/status", "re");
    ASSERT(status);
    double kib = 0;
    for (char line[256]; fgets(line, sizeof(line), status);) {
        if (text_starts_with(line, "VmHWM:"))
            kib = strtod(strchr(line, ':') + 1, NULL);
    }
    fclose(status);
    return kib * 1024 / 1e6;
}

int main(int argc, char **argv) {
    int64_t count = 0;
    if (argc < 3 || argc > 4 || (argc == 4 && !text_to_i64(argv[3], &count))) {
        fprintf(stderr, "usage: bench_catalog ADDRESS FOLDER [SEGMENTS]\n");
        return 2;
    }
    logger_set_level(LOGGER_WARN);
    struct err err;
    sem_t news;
    sem_init(&news, 0, 0);
    struct broker_config *config = load_config(&err);
    int64_t start_us = clock_now_us();
    struct catalog *catalog = config ? catalog_open(config, &err) : NULL;
    if (catalog)
        catalog_start(catalog, &(struct catalog_options){argv[2], argv[1], on_ready, &news});
    bool ok = catalog && await_ready(catalog, &news, &err);
    double seconds = (double)(clock_now_us() - start_us) / 1e6;
    ok = ok && fill(catalog, count, &err);
    if (ok)
        printf("%.4f %" PRId64 " %.1f\n", seconds, catalog_get_condition(catalog).segment_count,
               most_resident_mb());
    else
        fprintf(stderr, "%s\n", err.message);
    catalog_close(catalog);
    shared_unref(config);
    return !ok;
}
