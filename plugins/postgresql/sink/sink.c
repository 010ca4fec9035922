/* The sink's class, and its task, which cuts what it is given into batches and retries them. All
 * is committed by the time that `put` returns, so there is nothing to flush. */
#include "../classes.h"
#include "batch.h"

#include <stdlib.h>

struct task {
    klamm_context *context;
    klamm_arena *arena, *put_arena, *batch_arena;
    struct pg_sink_settings settings;
    struct pg_connection connection;
    int64_t retry_count; /* In a row. */
    int64_t retry_due_ms;
};

/* Takes a batch's error, and gives one that is retriable if a retry is left. */
static klamm_error *plan_retry(struct task *task, klamm_error *error) {
    struct pg_connection *connection = &task->connection;
    pg_disconnect(connection);
    if (!klamm_error_is_retriable(error) || klamm_context_is_stopping(task->context))
        return error;
    /* A retry that finds no server has connection.attempts to reach one. */
    bool is_connecting = connection->failed_attempts % connection->max_attempts != 0;
    if (!is_connecting && ++task->retry_count > task->settings.max_retries)
        return pg_give_up(error, "max.retries", task->settings.max_retries);
    task->retry_due_ms =
        pg_now_ms() + (is_connecting ? connection->backoff_ms : task->settings.retry_backoff_ms);
    return error;
}

static klamm_error *start(klamm_context *context, const klamm_config *config, void **state) {
    struct task *task = *state = calloc(1, sizeof(*task));
    if (!task)
        return klamm_fail("out of memory");
    *task = (struct task){context, klamm_arena_new(), klamm_arena_new(), klamm_arena_new()};
    task->settings = pg_sink_settings_of(config, task->arena);
    klamm_error *error = pg_connection_init(&task->connection, context, config, task->arena);
    task->connection.needs_primary = true;
    task->connection.hides_values = klamm_config_boolean(config, "trim.sensitive.log");
    return error ? error : pg_connect(&task->connection);
}

static klamm_error *put(void *state, const klamm_record *const *records, size_t count) {
    struct task *task = state;
    klamm_arena_clear(task->put_arena);
    bool *is_settled = klamm_allocate(task->put_arena, count, sizeof(bool));
    for (size_t done = 0; done < count;) {
        size_t left = count - done,
               size = left < task->settings.batch_size ? left : task->settings.batch_size;
        pg_sleep(task->context, task->retry_due_ms - pg_now_ms());
        klamm_error *error =
            pg_batch_write(&(struct pg_batch){&task->connection, &task->settings, task->batch_arena,
                                              records + done, is_settled + done, size});
        if (!error) {
            done += size;
            task->retry_count = 0;
            continue;
        }
        error = plan_retry(task, error);
        /* The worker can pause and rebalance while it waits, but would repeat what is settled. */
        if (!klamm_error_is_retriable(error) || klamm_context_is_stopping(task->context) ||
            !memchr(is_settled, true, count))
            return error;
        klamm_log(task->context, KLAMM_WARN, "%s; trying again", klamm_error_message(error));
        klamm_error_free(error);
    }
    return NULL;
}

static void stop(void *state) {
    struct task *task = state;
    pg_disconnect(&task->connection);
    klamm_arena_free(task->batch_arena);
    klamm_arena_free(task->put_arena);
    klamm_arena_free(task->arena);
    free(task);
}

const klamm_sink_class pg_sink_class = {
    .base = {sizeof(klamm_sink_class), KLAMM_KIND_SINK,
             "io.klamm.connect.postgresql.PostgresqlSinkConnector", NULL, pg_sink_keys,
             PG_SINK_KEY_COUNT, pg_sink_check},
    .start = start,
    .put = put,
    .stop = stop,
};
