#include "client/consumer_state.h"

/* A topic that was created a moment ago may not have reached every broker. */
enum { NEW_TOPIC_PATIENCE_MS = 1000, AUTO_CREATION_PATIENCE_MS = 5000 };

struct consumer *consumer_open(const struct client_config *config,
                               const struct consumer_options *options) {
    struct consumer *consumer = NEW(struct consumer);
    consumer->config = config;
    consumer->options = *options;
    consumer->client = client_new_take(config, loop_new());
    consumer->route = (struct group_route){consumer->client, config->group_id};
    consumer->workspace = workspace_new();
    consumer->commit_due_ms = deadline_in(config->auto_commit_interval_ms);
    if (config->group_id && options->partition == ALL_PARTITIONS)
        consumer->participant = participant_open(config, &consumer->route);
    return consumer;
}

void consumer_close(struct consumer *consumer) {
    if (!consumer)
        return;
    participant_close(consumer->participant);
    client_free(consumer->client);
    consumer_free_fetches(consumer);
    workspace_free(consumer->workspace);
    arena_free(&consumer->group_arena);
    arena_free(&consumer->records_arena);
    ARRAY_FREE(&consumer->records);
    ARRAY_FREE(&consumer->cursors);
    free(consumer);
}

void consumer_interrupt(struct consumer *consumer, bool is_interrupted) {
    client_interrupt(consumer->client, is_interrupted);
}

static int compare_cursor(const void *index, const void *cursor) {
    return COMPARE(*(const int32_t *)index, ((const struct cursor *)cursor)->index);
}

struct cursor *consumer_find_cursor(const struct consumer *consumer, int32_t index) {
    if (consumer->cursors.count == 0)
        return NULL;
    return bsearch(&index, consumer->cursors.items, consumer->cursors.count, sizeof(struct cursor),
                   compare_cursor);
}

struct cursor *consumer_add_cursor(struct consumer *consumer, int32_t index) {
    struct cursor cursor = {
        .index = index,
        .leader = -1,
        .position = UNKNOWN_OFFSET,
        .first_unconfirmed = UNKNOWN_OFFSET,
        .committed = UNKNOWN_OFFSET,
        .read_until = UNKNOWN_OFFSET,
        .end = consumer->options.stops_at_end ? UNKNOWN_OFFSET : INT64_MAX,
        .reset = consumer->config->auto_offset_reset,
    };
    ARRAY_PUSH(&consumer->cursors, cursor);
    return &consumer->cursors.items[consumer->cursors.count - 1];
}

/* Without a group to assign them: at first those asked for, and later any that the topic gains. */
static bool take_partitions(struct consumer *consumer, int32_t count, struct err *err) {
    int32_t wanted = consumer->options.partition;
    bool is_first_look = consumer->partition_count == 0;
    if (wanted >= count)
        return fail(err, INVALID_PARTITIONS,
                    "topic '%s' has no partition %d; expected one from 0 to %d",
                    consumer->options.topic, wanted, count - 1);
    for (int32_t index = consumer->partition_count; index < count; index++) {
        if (wanted != ALL_PARTITIONS && wanted != index)
            continue;
        struct cursor *cursor = consumer_add_cursor(consumer, index);
        if (is_first_look)
            cursor->position = consumer->options.start_offset;
        else
            cursor->reset = RESET_EARLIEST;
    }
    return true;
}

static bool apply_metadata(struct consumer *consumer, const struct metadata_response_topic *topic,
                           struct err *err) {
    if (!consumer->participant && !take_partitions(consumer, topic->partition_count, err))
        return false;
    consumer->partition_count = MAX(consumer->partition_count, topic->partition_count);
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        struct cursor *cursor = &consumer->cursors.items[i];
        const struct metadata_response_partition *partition =
            cursor->index < topic->partition_count ? &topic->partitions[cursor->index] : NULL;
        if (!partition || !client_knows_broker(consumer->client, partition->leader_id)) {
            cursor->leader = -1;
        } else {
            cursor->leader = partition->leader_id;
            cursor->leader_epoch = partition->leader_epoch;
        }
    }
    consumer->metadata_due_ms =
        deadline_in(MAX(consumer->config->metadata_max_age_ms, consumer->config->retry_backoff_ms));
    return true;
}

bool consumer_refresh_metadata(struct consumer *consumer, int64_t deadline_ms, struct err *err) {
    struct arena arena = {0};
    struct text_list names = {&consumer->options.topic, 1};
    struct metadata_response metadata;
    const struct metadata_response_topic *topic;
    bool ok = client_metadata(consumer->client, &names, consumer->config->allow_auto_create_topics,
                              &arena, deadline_ms, &metadata, err) &&
              (topic = client_find_topic(&metadata, consumer->options.topic, err)) &&
              apply_metadata(consumer, topic, err);
    arena_free(&arena);
    return ok;
}

static bool update_metadata(struct consumer *consumer, struct err *err) {
    int64_t deadline_ms = deadline_in(consumer->config->default_api_timeout_ms);
    struct retry retry = {deadline_ms};
    int64_t missing_until_ms = INT64_MAX;
    while (!consumer_refresh_metadata(consumer, deadline_ms, err) ||
           !consumer_watch_group_topics(consumer, deadline_ms, err)) {
        if (err->code == UNKNOWN_TOPIC_OR_PARTITION) {
            bool may_create = consumer->config->allow_auto_create_topics;
            int64_t patience_ms = may_create ? AUTO_CREATION_PATIENCE_MS : NEW_TOPIC_PATIENCE_MS;
            missing_until_ms = MIN(missing_until_ms, deadline_in(patience_ms));
            if (clock_now_ms() >= missing_until_ms)
                return false;
        }
        if (!client_retry(consumer->client, &retry, err))
            return false;
    }
    return true;
}

/* Everything that has to be in place before records are fetched or handed out. */
static bool keep_up(struct consumer *consumer, struct err *err) {
    const struct client_config *config = consumer->config;
    bool is_first_look = consumer->partition_count == 0;
    if (clock_now_ms() >= consumer->metadata_due_ms && !update_metadata(consumer, err))
        return false;
    if (is_first_look && config->group_id && !consumer_load_commits(consumer, err))
        return false;
    bool must_join = consumer->participant && participant_must_join(consumer->participant);
    if (config->enable_auto_commit && (must_join || clock_now_ms() >= consumer->commit_due_ms)) {
        if (!consumer_auto_commit(consumer, err))
            return false;
        consumer->commit_due_ms = deadline_in(config->auto_commit_interval_ms);
    }
    if (must_join && !(consumer_rebalance(consumer, err) && consumer_load_commits(consumer, err) &&
                       update_metadata(consumer, err)))
        return false;
    return consumer_resolve_offsets(consumer, err);
}

static bool is_finished(const struct consumer *consumer) {
    for (size_t i = 0; consumer->options.stops_at_end && i < consumer->cursors.count; i++) {
        if (consumer->cursors.items[i].position < consumer->cursors.items[i].end)
            return false;
    }
    return consumer->options.stops_at_end;
}

bool consumer_poll(struct consumer *consumer, int64_t timeout_ms, struct consumed *consumed,
                   struct err *err) {
    int64_t deadline_ms = deadline_in(timeout_ms);
    *consumed = (struct consumed){0};
    consumer->records.count = 0;
    arena_free(&consumer->records_arena);
    for (;;) {
        if (client_is_interrupted(consumer->client))
            return fail(err, UNKNOWN_SERVER_ERROR, "interrupted");
        if (!keep_up(consumer, err) || !consumer_read_fetches(consumer, err))
            return false;
        if (consumer->records.count > 0) {
            *consumed = (struct consumed){consumer->records_partition, consumer->records.items,
                                          consumer->records.count};
            return true;
        }
        if ((consumed->is_finished = is_finished(consumer)))
            return true;
        int64_t wake_ms = consumer_start_fetches(consumer);
        if (clock_now_ms() >= deadline_ms && timeout_ms > 0)
            return true;
        client_wait(consumer->client, MIN(MIN(wake_ms, deadline_ms), consumer->metadata_due_ms));
        if (timeout_ms <= 0)
            return true;
    }
}

void consumer_confirm(struct consumer *consumer, size_t count) {
    ASSERT(count <= consumer->records.count);
    if (count > 0)
        consumer_find_cursor(consumer, consumer->records_partition)->first_unconfirmed =
            count < consumer->records.count ? consumer->records.items[count].offset
                                            : UNKNOWN_OFFSET;
}
