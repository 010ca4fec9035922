/* The source's class, and its task, which makes a pass over each of its tables in turn. */
#include "../classes.h"
#include "pass.h"
#include "planner.h"

#include <stdlib.h>

#define UNDEFINED_TABLE "42P01"

struct task {
    klamm_context *context;
    const klamm_config *config;
    klamm_arena *arena;
    struct pg_source_settings settings;
    struct pg_connection connection;
    struct pg_feed *feeds;
    size_t feed_count, next; /* They fall due in their order. */
    struct pg_pass pass;
    int64_t failure_count; /* In a row. */
};

static klamm_error *about(klamm_error *error, const struct pg_feed *feed) {
    return feed->label ? klamm_error_within(error, "table %s", feed->label)
                       : klamm_error_within(error, "the query");
}

static klamm_error *open_feed(struct task *task, const char *label, struct pg_feed *feed) {
    klamm_arena *arena = task->arena;
    const char *prefix = task->settings.topic_prefix, *table = NULL;
    *feed = (struct pg_feed){.label = label, .partition = pg_partition_value(label, arena)};
    if (label) {
        struct pg_name name;
        if (!pg_label_parse(label, arena, &name))
            return klamm_fail("expected SCHEMA.TABLE");
        feed->relation = (struct pg_relation){pg_name_quote(&name, arena), name.parts[1]};
        feed->topic = pg_topic_of(prefix, name.parts[1], arena);
        table = klamm_printf(arena, "%s.%s", name.parts[0], name.parts[1]);
    } else {
        /* The query may end in a comment. */
        feed->relation.from = klamm_printf(arena, "(%s\n)", task->settings.query);
        feed->topic = prefix;
    }
    klamm_error *error = pg_order_columns_of(task->config, table, arena, &feed->relation.order);
    if (error || !(task->settings.uses_timestamp || task->settings.uses_incrementing))
        return error;
    klamm_value offset;
    error = klamm_source_offset(task->context, &feed->partition, arena, &offset);
    return error ? error : pg_offset_parse(&offset, &feed->position.offset);
}

static klamm_error *start(klamm_context *context, const klamm_config *config, void **state) {
    struct task *task = *state = calloc(1, sizeof(*task));
    if (!task)
        return klamm_fail("out of memory");
    *task = (struct task){context, config, klamm_arena_new()};
    task->settings = pg_source_settings_of(config, task->arena);
    task->pass =
        (struct pg_pass){&task->connection, &task->settings, klamm_arena_new(), klamm_arena_new()};
    struct pg_list labels = task->settings.query ? (struct pg_list){(const char *[]){NULL}, 1}
                                                 : pg_list_of(config, "tables", task->arena);
    if (labels.count == 0)
        return klamm_fail("the task has neither tables nor a query");
    task->feeds = klamm_allocate(task->arena, labels.count, sizeof(*task->feeds));
    task->feed_count = labels.count;
    for (size_t i = 0; i < labels.count; i++) {
        klamm_error *error = open_feed(task, labels.items[i], &task->feeds[i]);
        if (error)
            return about(error, &task->feeds[i]);
    }
    return pg_connection_init(&task->connection, context, config, task->arena);
}

/* The start is marked, or each restart would have a new "now" and skip the rows in between. */
static klamm_error *apply_initial_timestamp(struct task *task) {
    int64_t initial_ms = klamm_config_integer(task->config, "timestamp.initial");
    struct pg_instant initial = pg_instant_of(initial_ms, 1000);
    klamm_error *error = NULL;
    if (initial_ms == -1) {
        PGresult *result;
        if ((error = pg_run(&task->connection, (struct pg_query){"SELECT now()"}, &result)))
            return error;
        if (!pg_instant_parse(task->connection.pq->getvalue(result, 0, 0), &initial))
            error = klamm_fail("cannot read the server's time");
        task->connection.pq->clear(result);
    }
    for (size_t i = 0; i < task->feed_count && !error; i++) {
        struct pg_feed *feed = &task->feeds[i];
        if (feed->position.offset.has_timestamp)
            continue;
        feed->position.offset = (struct pg_offset){.has_timestamp = true, .timestamp = initial};
        error = pg_feed_mark(feed, task->context, task->pass.row_arena);
    }
    return error;
}

static klamm_error *begin_pass(struct task *task, struct pg_feed *feed) {
    klamm_error *error = pg_connect(&task->connection);
    if (!error && task->settings.uses_timestamp && !feed->position.offset.has_timestamp &&
        klamm_config_has(task->config, "timestamp.initial"))
        error = apply_initial_timestamp(task);
    return error ? error : about(pg_pass_begin(&task->pass, feed), feed);
}

static void go_to_next_feed(struct task *task) {
    task->feeds[task->next].due_ms =
        pg_now_ms() + klamm_config_integer(task->config, "poll.interval.ms");
    task->next = (task->next + 1) % task->feed_count;
}

/* The worker polls again after a retriable error, and shows it in the status meanwhile. */
static klamm_error *recover(struct task *task, klamm_error *error) {
    pg_disconnect(&task->connection);
    if (!task->settings.query && pg_state_is_in(&task->connection, UNDEFINED_TABLE)) {
        /* It has been dropped, and the connector will take it away at its next look. */
        klamm_log(task->context, KLAMM_WARN, "%s", klamm_error_message(error));
        klamm_error_free(error);
        go_to_next_feed(task);
        return NULL;
    }
    if (!klamm_error_is_retriable(error) || klamm_context_is_stopping(task->context))
        return error;
    /* One table that always times out must not starve the others. */
    task->next = (task->next + 1) % task->feed_count;
    int64_t limit = klamm_config_integer(task->config, "query.retry.attempts");
    return ++task->failure_count > limit && limit >= 0
               ? pg_give_up(error, "query.retry.attempts", limit)
               : error;
}

static klamm_error *poll_task(void *state) {
    struct task *task = state;
    struct pg_feed *feed = &task->feeds[task->next];
    klamm_error *error = NULL;
    if (!task->pass.feed) {
        int64_t early_ms = feed->due_ms - pg_now_ms();
        if (early_ms > 0) {
            klamm_context_rest(task->context, early_ms);
            return NULL;
        }
        error = begin_pass(task, feed);
    }
    if (!error)
        error = about(
            pg_pass_continue(&task->pass, klamm_config_integer(task->config, "batch.max.rows")),
            feed);
    if (error)
        return recover(task, error);
    if (!task->pass.feed) {
        task->failure_count = 0;
        go_to_next_feed(task);
    }
    return NULL;
}

static void stop(void *state) {
    struct task *task = state;
    pg_pass_drop(&task->pass);
    pg_disconnect(&task->connection);
    klamm_arena_free(task->pass.arena);
    klamm_arena_free(task->pass.row_arena);
    klamm_arena_free(task->arena);
    free(task);
}

static klamm_error *check_offset(const klamm_config *config, const klamm_value *partition,
                                 const klamm_value *value) {
    (void)config;
    if (value->type == KLAMM_NULL)
        return NULL;
    struct pg_offset offset;
    klamm_error *error = pg_partition_check(partition);
    return error ? error : pg_offset_parse(value, &offset);
}

const klamm_source_class pg_source_class = {
    .base = {sizeof(klamm_source_class), KLAMM_KIND_SOURCE,
             "io.klamm.connect.postgresql.PostgresqlSourceConnector", NULL, pg_source_keys,
             PG_SOURCE_KEY_COUNT, pg_source_check},
    .planner = {pg_planner_start, pg_planner_plan, pg_planner_tend, pg_planner_stop},
    .start = start,
    .poll = poll_task,
    .stop = stop,
    .check_offset = check_offset,
    .check_exactly_once = pg_source_check_exactly_once,
};
