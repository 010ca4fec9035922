#include "connect/store/fence.h"

#include "client/transaction.h"
#include "connect/setup/client_settings.h"

enum {
    /* If a worker dies with one open, readers of that topic wait this long. */
    TRANSACTION_TIMEOUT_MS = 10000,
    MAX_BLOCK_MS = 5000,
    ABORT_PATIENCE_MS = 1000,
    MAX_RECORD_BYTES = 8 * 1024 * 1024,
};

char *fence_id(const struct worker_config *worker, struct unit unit, struct arena *arena) {
    return unit.task == NO_TASK
               ? arena_printf(arena, "connect-cluster-%s-%s", worker->group_id, unit.connector)
               : arena_printf(arena, "%s-%s-%d", worker->group_id, unit.connector, unit.task);
}

static bool configure(struct fence *fence, const struct worker_config *worker,
                      const struct spec *spec, struct unit unit, struct err *err) {
    struct client_config *config = &fence->config;
    *config = worker->client;
    if (unit.task != NO_TASK) {
        struct properties properties =
            client_settings_for_store(worker, &spec->properties, unit.connector);
        bool ok = client_config_parse(&properties, &fence->arena, config, err);
        properties_free(&properties);
        if (!ok)
            return false;
    }
    config->transactional_id = fence_id(worker, unit, &fence->arena);
    config->transaction_timeout_ms = MIN(config->transaction_timeout_ms, TRANSACTION_TIMEOUT_MS);
    config->is_patient = config->never_creates_topics = config->enable_idempotence = true;
    config->acks = ACKS_ALL;
    config->retries = INT32_MAX;
    config->max_in_flight = 1;
    config->max_block_ms = MAX_BLOCK_MS;
    config->max_request_size = MAX_RECORD_BYTES;
    return true;
}

struct fence *fence_open(const struct worker_config *worker, const struct spec *spec,
                         struct unit unit, struct patience patience, struct err *err) {
    struct fence *fence = NEW(struct fence);
    if (configure(fence, worker, spec, unit, err)) {
        fence->producer = producer_open(&fence->config);
        if (patience_await(patience, transaction_init, fence->producer, err) &&
            transaction_begin(fence->producer, err))
            return fence;
        err_add_context(err, "fencing transactional id '%.100s'", fence->config.transactional_id);
    }
    fence_close(fence);
    return NULL;
}

void fence_close(struct fence *fence) {
    if (!fence)
        return;
    if (fence->producer)
        (void)!transaction_abort(fence->producer, deadline_in(ABORT_PATIENCE_MS), &(struct err){0});
    producer_close(fence->producer);
    arena_free(&fence->arena);
    free(fence);
}

bool fence_off(const struct worker_config *worker, const struct spec *spec, struct unit unit,
               struct patience patience, struct err *err) {
    struct fence *fence = fence_open(worker, spec, unit, patience, err);
    if (!fence)
        return false;
    fence_close(fence);
    return true;
}
