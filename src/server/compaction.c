#include "server/compaction.h"

#include "os/clock.h"
#include "os/machine.h"
#include "os/pool.h"
#include "server/partition_upkeep.h"

#include <unistd.h>

struct cleaning {
    struct job job;
    struct partition *partition;
    double dirty_ratio;
    const atomic_bool *is_stopping;
    int64_t max_map_bytes;
    double bytes_per_second;
    double paid_until_us; /* When the bytes so far will have been within the rate. */
};

static bool pace(void *context, size_t bytes) {
    enum { LONGEST_NAP_US = 50 * 1000 }; /* So that a shutdown is noticed. */
    struct cleaning *cleaning = context;
    cleaning->paid_until_us += (double)bytes * 1e6 / cleaning->bytes_per_second;
    while (!atomic_load(cleaning->is_stopping)) {
        double owed_us = cleaning->paid_until_us - (double)clock_now_us();
        if (!(owed_us > 0))
            return true;
        usleep((useconds_t)MIN(owed_us, (double)LONGEST_NAP_US));
    }
    return false;
}

static void clean(struct job *job) {
    struct cleaning *cleaning = CONTAINER_OF(job, struct cleaning, job);
    if (atomic_load(cleaning->is_stopping))
        return;
    struct rng rng = machine_rng();
    cleaning->paid_until_us = (double)clock_now_us();
    partition_clean(cleaning->partition, (struct cleaner_options){
                                             .wall_ms = clock_wall_ms(),
                                             .max_map_bytes = (size_t)cleaning->max_map_bytes,
                                             .hash_seed = rng_next(&rng),
                                             .pace = pace,
                                             .context = cleaning,
                                         });
}

static int compare_dirtiest_first(const void *a, const void *b) {
    return COMPARE(((const struct cleaning *)b)->dirty_ratio,
                   ((const struct cleaning *)a)->dirty_ratio);
}

bool compaction_run(const struct view *view, const atomic_bool *is_stopping) {
    const struct broker_config *config = view->config;
    int thread_count = MAX(config->log_cleaner_threads, 1);
    struct cleaning each = {
        .is_stopping = is_stopping,
        .max_map_bytes = config->log_cleaner_dedupe_buffer_size / thread_count,
        .bytes_per_second = config->log_cleaner_io_max_bytes_per_second / thread_count,
    };
    ARRAY(struct cleaning) due = {0};
    int64_t wall_ms = clock_wall_ms();
    TREE_EACH(&view->topics, struct hosted_topic, topic) {
        bool compacts = topic->config.cleanup_policy & CLEANUP_COMPACT;
        for (int32_t i = 0; compacts && i < topic->partition_count; i++) {
            if (!(each.partition = topic->partitions[i]))
                continue;
            struct log_dirtiness dirtiness = partition_dirtiness(each.partition, wall_ms);
            each.dirty_ratio = dirtiness.ratio;
            if (dirtiness.is_due)
                ARRAY_PUSH(&due, each);
        }
    }
    ARRAY_SORT(&due, compare_dirtiest_first);
    struct pool *pool = pool_new("klamm-compact", thread_count);
    for (size_t i = 0; i < due.count; i++)
        pool_submit(pool, &due.items[i].job, clean, NULL, NULL);
    pool_free(pool);
    bool found_work = due.count > 0;
    ARRAY_FREE(&due);
    return found_work;
}
