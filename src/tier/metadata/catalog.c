/* The callers' side of the catalog: answers from the inventory, and writes through the producer. */
#include "base/logger.h"
#include "base/text.h"
#include "client/deadline.h"
#include "tier/metadata/catalog_state.h"
#include "tier/metadata/snapshot.h"

#include <inttypes.h>

enum { PRODUCER_CHECK_MS = 100 };

struct catalog *catalog_open(const struct broker_config *config, struct err *err) {
    struct catalog_settings *settings = catalog_settings_read(config, err);
    if (!settings)
        return NULL;
    for (size_t i = 0; i < settings->warnings.count; i++)
        LOG_WARN("%s", settings->warnings.items[i]);
    struct catalog *catalog = NEW(struct catalog);
    catalog->config = shared_ref(config);
    catalog->settings = settings;
    catalog->inventory = inventory_new((struct uuid){{0}}, settings->partition_count);
    catalog->shards = NEW_ARRAY(struct shard, settings->partition_count);
    catalog->problem = (struct err){REPLICA_NOT_AVAILABLE, "it is starting"};
    mutex_init(&catalog->mutex);
    condition_init(&catalog->progress);
    condition_init(&catalog->saver_alarm);
    return catalog;
}

void catalog_start(struct catalog *catalog, const struct catalog_options *options) {
    ASSERT(!catalog->snapshot_path);
    if (options->own_address)
        catalog_settings_set_own_address(catalog->settings, options->own_address);
    catalog->options = *options;
    catalog->options.folder = text_copy(options->folder);
    catalog->options.own_address = NULL;
    catalog->snapshot_path = text_printf("%s/" SNAPSHOT_FILE_NAME, options->folder);
    catalog->follower = thread_start("klamm-catalog", follower_run, catalog);
    catalog->saver = thread_start("klamm-catsave", saver_run, catalog);
}

void catalog_interrupt(struct catalog *catalog) {
    mutex_lock(&catalog->mutex);
    catalog->is_interrupted = true;
    if (catalog->admin)
        client_interrupt(catalog->admin, true);
    if (catalog->consumer)
        consumer_interrupt(catalog->consumer, true);
    struct writer *writer = shared_ref(catalog->writer);
    pthread_cond_broadcast(&catalog->progress);
    pthread_cond_broadcast(&catalog->saver_alarm);
    mutex_unlock(&catalog->mutex);
    if (writer)
        producer_interrupt(writer->producer, true);
    shared_unref(writer);
}

void catalog_close(struct catalog *catalog) {
    if (!catalog)
        return;
    catalog_interrupt(catalog);
    if (catalog->snapshot_path) {
        thread_join(catalog->follower);
        thread_join(catalog->saver);
        catalog_save_snapshot(catalog);
    }
    shared_unref(catalog->writer);
    inventory_free(catalog->inventory);
    catalog_settings_free(catalog->settings);
    shared_unref(catalog->config);
    condition_destroy(&catalog->progress);
    condition_destroy(&catalog->saver_alarm);
    mutex_destroy(&catalog->mutex);
    free(catalog->shards);
    free(catalog->snapshot_path);
    free((void *)catalog->options.folder);
    free(catalog);
}

/* Reading */

static struct shard *find_shard(const struct catalog *catalog, struct remote_partition partition) {
    return &catalog->shards[shard_of(partition, catalog->settings->partition_count)];
}

/* These three hold the mutex. */

static const char *hindrance(const struct catalog *catalog, const struct shard *shard,
                             const char *otherwise) {
    return catalog->problem.code != NO_ERROR ? catalog->problem.message
           : shard->problem.code != NO_ERROR ? shard->problem.message
                                             : otherwise;
}

static bool check_running(const struct catalog *catalog, struct err *err) {
    return !catalog->is_interrupted ||
           fail(err, REPLICA_NOT_AVAILABLE, "the remote log metadata manager is stopping");
}

static bool check_ready(const struct catalog *catalog, const struct shard *shard, struct err *err) {
    return shard->is_ready ||
           fail(err, REPLICA_NOT_AVAILABLE, "the remote log metadata is not ready: %s",
                hindrance(catalog, shard, "topic '" CATALOG_TOPIC "' is still being read"));
}

bool catalog_get(struct catalog *catalog, struct remote_partition partition, struct remote_log *log,
                 struct err *err) {
    *log = (struct remote_log){0};
    mutex_lock(&catalog->mutex);
    bool ok = check_ready(catalog, find_shard(catalog, partition), err);
    const struct ledger *ledger = ok ? inventory_find(catalog->inventory, partition) : NULL;
    if (ledger)
        *log = remote_log_copy(&ledger->log);
    mutex_unlock(&catalog->mutex);
    return ok;
}

static bool is_listed(const struct ledger *ledger, struct uuid topic_id) {
    return ledger->log.segments.count > 0 &&
           (uuid_is_zero(topic_id) || uuid_equal(ledger->key.topic_id, topic_id));
}

struct remote_partition *catalog_list(struct catalog *catalog, struct uuid topic_id,
                                      struct arena *arena, size_t *count) {
    ARRAY(struct remote_partition) found = {0};
    mutex_lock(&catalog->mutex);
    TABLE_EACH(&catalog->inventory->ledgers, struct ledger, ledger, entry) {
        if (is_listed(ledger, topic_id))
            ARRAY_PUSH(&found, (struct remote_partition){arena_text(arena, ledger->topic),
                                                         ledger->key.topic_id, ledger->key.index});
    }
    mutex_unlock(&catalog->mutex);
    arena_defer(arena, free, found.items);
    *count = found.count;
    return found.items;
}

void catalog_forget_topic(struct catalog *catalog, struct uuid topic_id) {
    mutex_lock(&catalog->mutex);
    catalog->unsaved_count += inventory_forget_topic(catalog->inventory, topic_id);
    mutex_unlock(&catalog->mutex);
}

struct catalog_condition catalog_get_condition(struct catalog *catalog) {
    mutex_lock(&catalog->mutex);
    struct catalog_condition condition = {catalog->ready_count ==
                                              catalog->settings->partition_count,
                                          catalog->inventory->segment_count};
    mutex_unlock(&catalog->mutex);
    return condition;
}

bool catalog_catch_up(struct catalog *catalog, struct remote_partition partition, struct err *err) {
    struct shard *shard = find_shard(catalog, partition);
    int64_t deadline_ms = deadline_in(catalog->settings->consume_wait_ms);
    mutex_lock(&catalog->mutex);
    int64_t round = ++shard->wanted_round;
    if (catalog->consumer)
        consumer_wake(catalog->consumer);
    while (shard->finished_round < round && !catalog->is_interrupted &&
           condition_wait(&catalog->progress, &catalog->mutex, deadline_ms))
        continue;
    bool ok =
        check_running(catalog, err) && check_ready(catalog, shard, err) &&
        (shard->finished_round >= round ||
         fail(err, REQUEST_TIMED_OUT,
              "the remote log metadata was not read to its end in %" PRId64 " ms: %s",
              catalog->settings->consume_wait_ms, hindrance(catalog, shard, "its broker is slow")));
    mutex_unlock(&catalog->mutex);
    return ok;
}

/* Writing */

struct write {
    struct shard *shard;
    struct read_back read_back;
    struct writer *writer;
    int64_t generation, deadline_ms;
};

static void writer_destroy(void *value) {
    producer_close(((struct writer *)value)->producer);
    free(value);
}

/* Waits until the shard is ready, and has the follower look out for the records. */
static bool begin_write(struct catalog *catalog, struct write *write, struct err *err) {
    mutex_lock(&catalog->mutex);
    while (!write->shard->is_ready && !catalog->is_interrupted &&
           condition_wait(&catalog->progress, &catalog->mutex, write->deadline_ms))
        continue;
    bool ok = check_running(catalog, err) && check_ready(catalog, write->shard, err);
    if (ok && !catalog->writer) {
        catalog->writer = NEW(struct writer);
        shared_init(&catalog->writer->shared, writer_destroy);
        catalog->writer->producer =
            producer_open(&catalog->settings->clients[PRODUCER_CLIENT].config);
    }
    if (ok) {
        write->writer = shared_ref(catalog->writer);
        write->generation = catalog->generation;
        list_append(&write->shard->read_backs, &write->read_back.link);
    }
    mutex_unlock(&catalog->mutex);
    return ok;
}

static void end_write(struct catalog *catalog, struct write *write) {
    struct err ignored;
    bool has_failed = !producer_check(write->writer->producer, &ignored);
    mutex_lock(&catalog->mutex);
    list_remove(&write->shard->read_backs, &write->read_back.link);
    if (has_failed && catalog->writer == write->writer) {
        shared_unref(catalog->writer);
        catalog->writer = NULL;
    }
    mutex_unlock(&catalog->mutex);
    shared_unref(write->writer);
}

/* Waits a little. False if there is no use in waiting longer. */
static bool await_read_back(struct catalog *catalog, const struct write *write, bool *is_done,
                            struct err *err) {
    const struct read_back *wait = &write->read_back;
    int64_t until_ms = MIN(write->deadline_ms, deadline_in(PRODUCER_CHECK_MS));
    mutex_lock(&catalog->mutex);
    if (wait->seen_count < wait->count && !catalog->is_interrupted)
        condition_wait(&catalog->progress, &catalog->mutex, until_ms);
    *is_done = wait->seen_count == wait->count;
    bool ok = *is_done || check_running(catalog, err);
    if (ok && catalog->generation != write->generation)
        ok = fail(err, REPLICA_NOT_AVAILABLE, "the topic has been deleted meanwhile");
    if (ok && !*is_done && clock_now_ms() >= write->deadline_ms)
        ok = fail(err, REQUEST_TIMED_OUT, "it was not read back in %" PRId64 " ms: %s",
                  catalog->settings->consume_wait_ms,
                  hindrance(catalog, write->shard, "no broker has committed it"));
    mutex_unlock(&catalog->mutex);
    return ok && (*is_done || producer_check(write->writer->producer, err));
}

static bool write_values(struct catalog *catalog, struct remote_partition partition,
                         const struct bytes *values, size_t count, struct err *err) {
    int32_t index = shard_of(partition, catalog->settings->partition_count);
    struct write write = {
        .shard = &catalog->shards[index],
        .read_back = {.values = values, .count = count},
        .deadline_ms = deadline_in(catalog->settings->consume_wait_ms),
    };
    if (!begin_write(catalog, &write, err))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct record record = {.timestamp = clock_wall_ms(), .value = values[i]};
        ok = producer_send(write.writer->producer, CATALOG_TOPIC, index, &record, NULL, err);
    }
    for (bool is_done = false; ok && !is_done;)
        ok = await_read_back(catalog, &write, &is_done, err);
    end_write(catalog, &write);
    return ok || catalog_explain_refusal(catalog->settings, PRODUCER_CLIENT, "Write", err) ||
           err_prefix(err, "the producer cannot write to " CATALOG_TOPIC "-%d", index);
}

/* Writes the event once for each segment, or else for each id. */
static bool write_events(struct catalog *catalog, struct remote_event event,
                         const struct remote_segment *const *segments, const struct uuid *ids,
                         size_t count, struct err *err) {
    struct arena arena = {0};
    struct buffer value = {0};
    struct bytes *values = ARENA_ARRAY(&arena, struct bytes, count);
    event.broker_id = catalog->config->node_id;
    event.event_ms = clock_wall_ms();
    for (size_t i = 0; i < count; i++) {
        if (segments)
            event.segment = segments[i];
        else
            event.segment_id = ids[i];
        value.size = 0;
        remote_event_encode(&event, &value);
        values[i] = arena_bytes(&arena, buffer_bytes(&value));
    }
    bool ok = count == 0 || write_values(catalog, event.partition, values, count, err);
    buffer_free(&value);
    arena_free(&arena);
    return ok;
}

bool catalog_add(struct catalog *catalog, struct remote_partition partition,
                 const struct remote_segment *const *segments, size_t count, struct err *err) {
    for (size_t i = 0; i < count; i++) {
        if (!remote_segment_check(segments[i], err))
            return false;
    }
    struct remote_event event = {.type = EVENT_ADD, .partition = partition};
    return write_events(catalog, event, segments, NULL, count, err);
}

bool catalog_update(struct catalog *catalog, struct remote_partition partition,
                    const struct uuid *ids, size_t count, enum remote_state state,
                    struct err *err) {
    ASSERT(state != REMOTE_COPY_STARTED);
    struct remote_event event = {.type = EVENT_UPDATE, .partition = partition, .state = state};
    return write_events(catalog, event, NULL, ids, count, err);
}
