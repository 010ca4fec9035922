#include "base/logger.h"
#include "client/consumer_state.h"

#include <inttypes.h>

enum { QUIET_TROUBLE_MS = 5000, WARNING_INTERVAL_MS = 60000 };

static void take_starts(struct consumer *consumer, const struct consumer_options *options) {
    const char **names = NEW_ARRAY(const char *, options->start_count);
    for (size_t i = 0; i < options->start_count; i++)
        names[i] = options->starts[i].topic;
    consumer->topics = consumer_copy_names(names, options->start_count, &consumer->topics_arena);
    free((void *)names);
    for (size_t i = 0; i < options->start_count; i++) {
        const struct consumer_start *start = &options->starts[i];
        struct cursor *cursor = consumer_add_cursor(consumer, start->topic, start->partition);
        cursor->start_index = i;
        cursor->position = MAX(start->offset, UNKNOWN_OFFSET);
        if (start->has_last_epoch) {
            cursor->read_epoch = start->last_epoch;
            cursor->read_until = cursor->position;
        }
    }
    consumer_sort_cursors(consumer);
}

struct consumer *consumer_open(const struct client_config *config,
                               const struct consumer_options *options) {
    struct consumer *consumer = NEW(struct consumer);
    consumer->config = config;
    consumer->options = *options;
    consumer->client = client_new_take(config, loop_new());
    consumer->route = (struct group_route){consumer->client, config->group_id};
    consumer->workspace = workspace_new();
    consumer->commit_due_ms = deadline_in(config->auto_commit_interval_ms);
    consumer->seeks_ends = options->stops_at_end;
    consumer->lacks_commits = true;
    if (options->start_count > 0)
        take_starts(consumer, options);
    else
        consumer->topics = consumer_copy_names(options->topics.items, options->topics.count,
                                               &consumer->topics_arena);
    if (config->group_id && options->start_count == 0)
        consumer->participant = participant_open(config, &consumer->route, NULL);
    ASSERT(consumer->participant || !options->wants_topic);
    return consumer;
}

void consumer_close(struct consumer *consumer) {
    if (!consumer)
        return;
    participant_close(consumer->participant);
    client_free(consumer->client);
    consumer_free_fetches(consumer);
    workspace_free(consumer->workspace);
    arena_free(&consumer->topics_arena);
    arena_free(&consumer->group_arena);
    arena_free(&consumer->records_arena);
    ARRAY_FREE(&consumer->records);
    ARRAY_FREE(&consumer->cursors);
    free(consumer);
}

void consumer_wake(struct consumer *consumer) {
    atomic_store(&consumer->is_woken, true);
    client_wake(consumer->client);
}

void consumer_interrupt(struct consumer *consumer, bool is_interrupted) {
    client_interrupt(consumer->client, is_interrupted);
}

void consumer_fall_silent(struct consumer *consumer) {
    if (consumer->participant)
        participant_fall_silent(consumer->participant);
}

void consumer_pause(struct consumer *consumer, bool is_paused) { consumer->is_paused = is_paused; }

bool consumer_is_awaited(struct consumer *consumer) {
    return consumer->participant && participant_must_join(consumer->participant);
}

int64_t consumer_position(const struct consumer *consumer, const char *topic, int32_t partition) {
    const struct cursor *cursor = consumer_find_cursor(consumer, topic, partition);
    return cursor ? cursor->position : UNKNOWN_OFFSET;
}

struct consumer_progress consumer_progress(const struct consumer *consumer, const char *topic,
                                           int32_t partition) {
    const struct cursor *cursor = consumer_find_cursor(consumer, topic, partition);
    ASSERT(cursor);
    bool has_epoch = cursor->position != UNKNOWN_OFFSET && cursor->read_until == cursor->position;
    return (struct consumer_progress){
        .topic_id = cursor->topic_id,
        .position = cursor->position,
        .end = cursor->end == INT64_MAX ? UNKNOWN_OFFSET : cursor->end,
        .last_epoch = has_epoch ? cursor->read_epoch : -1,
        .trouble = cursor->failures > 0 ? cursor->trouble : NO_ERROR,
    };
}

void consumer_find_end(struct consumer *consumer, const char *topic, int32_t partition) {
    struct cursor *cursor = consumer_find_cursor(consumer, topic, partition);
    ASSERT(cursor);
    cursor->end = UNKNOWN_OFFSET;
    consumer->may_lack_offsets = true;
}

const struct err *consumer_metadata_problem(const struct consumer *consumer) {
    return &consumer->metadata_problem;
}

static void set_ends(struct consumer *consumer, int64_t end) {
    consumer->seeks_ends = end == UNKNOWN_OFFSET;
    consumer->may_lack_offsets = true;
    for (size_t i = 0; i < consumer->cursors.count; i++)
        consumer->cursors.items[i].end = end;
}

void consumer_find_ends(struct consumer *consumer) { set_ends(consumer, UNKNOWN_OFFSET); }

int64_t consumer_call_deadline_ms(const struct consumer *consumer, unsigned timeouts) {
    int64_t limit_ms = consumer->config->default_api_timeout_ms;
    int64_t short_ms = (int64_t)consumer->options.stall_ms << MIN(timeouts, 20);
    return deadline_in(short_ms > 0 ? MIN(short_ms, limit_ms) : limit_ms);
}

void consumer_warn(struct consumer *consumer, const struct err *err) {
    if (clock_now_ms() < consumer->warning_due_ms)
        return;
    LOG_WARN("%s: %s; still trying", consumer->config->client_id, err->message);
    consumer->warning_due_ms = deadline_in(WARNING_INTERVAL_MS);
}

bool consumer_tolerate(struct consumer *consumer, struct cursor *cursor, struct err *err) {
    const struct client_config *config = consumer->config;
    int64_t now_ms = clock_now_ms();
    if (cursor->failures == 0)
        cursor->failing_since_ms = now_ms;
    cursor->failures += cursor->failures < INT32_MAX;
    cursor->trouble = err->code;
    consumer->has_news = true;
    client_turn_away(consumer->client, cursor->leader);
    cursor->resume_ms = now_ms + client_backoff_ms(consumer->client, cursor->failures);
    consumer->metadata_due_ms = MIN(consumer->metadata_due_ms, cursor->resume_ms);
    if (cursor_lacks_offset(cursor))
        err_add_context(err, "finding the offsets of %s-%d", cursor->topic, cursor->index);
    else
        err_add_context(err, "reading %s-%d at offset %" PRId64, cursor->topic, cursor->index,
                        cursor->position);
    if (!kafka_code_is_retriable(err->code) || err->code == CORRUPT_MESSAGE)
        return false;
    int64_t duration_ms = now_ms - cursor->failing_since_ms;
    if (config->is_patient && duration_ms >= QUIET_TROUBLE_MS)
        consumer_warn(consumer, err);
    return config->is_patient || duration_ms < config->default_api_timeout_ms;
}

static bool auto_commit(struct consumer *consumer, struct err *err) {
    const struct client_config *config = consumer->config;
    consumer->commit_due_ms = deadline_in(config->auto_commit_interval_ms);
    return consumer_commit(consumer, deadline_in(config->default_api_timeout_ms), err) ||
           consumer_is_overtaken(consumer, err);
}

/* Everything that has to be in place before records are fetched or handed out. */
static bool keep_up(struct consumer *consumer, struct consumed *consumed, struct err *err) {
    const struct client_config *config = consumer->config;
    if (clock_now_ms() >= consumer->metadata_due_ms && !consumer_update_metadata(consumer, err))
        return false;
    bool must_join = consumer_is_awaited(consumer);
    if (config->enable_auto_commit && (must_join || clock_now_ms() >= consumer->commit_due_ms) &&
        !auto_commit(consumer, err))
        return false;
    if (must_join && !config->enable_auto_commit && consumer->cursors.count > 0 &&
        !consumer->has_announced_rebalance) {
        consumed->will_rebalance = consumer->has_announced_rebalance = true;
        return true;
    }
    if (must_join) {
        consumer->has_announced_rebalance = false;
        consumer->lacks_commits = true;
        consumer->metadata_due_ms = 0;
        if (!consumer_rebalance(consumer, err) || !consumer_update_metadata(consumer, err))
            return false;
    }
    if (consumer->lacks_commits && !consumer_load_commits(consumer, err))
        return false;
    consumer->lacks_commits = false;
    return true;
}

/* Ends a poll in which a patient consumer could not keep up. */
static bool back_off(struct consumer *consumer, int64_t deadline_ms, const struct err *err) {
    if (!consumer->config->is_patient || !kafka_code_is_retriable(err->code))
        return false;
    consumer->failures += consumer->failures < INT32_MAX;
    consumer_warn(consumer, err);
    int64_t resume_ms = deadline_in(client_backoff_ms(consumer->client, consumer->failures));
    client_wait(consumer->client, MIN(resume_ms, deadline_ms));
    return true;
}

static bool has_reached_ends(struct consumer *consumer) {
    if (!consumer->seeks_ends)
        return false;
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        const struct cursor *cursor = &consumer->cursors.items[i];
        if (cursor_lacks_offset(cursor) || cursor->position < cursor->end)
            return false;
    }
    if (!consumer->options.stops_at_end)
        set_ends(consumer, INT64_MAX);
    return true;
}

bool consumer_poll(struct consumer *consumer, int64_t timeout_ms, struct consumed *consumed,
                   struct err *err) {
    int64_t deadline_ms = deadline_in(timeout_ms);
    *consumed = (struct consumed){0};
    consumer->records.count = 0;
    consumer->has_news = false;
    arena_free(&consumer->records_arena);
    for (;;) {
        if (client_is_interrupted(consumer->client))
            return fail(err, UNKNOWN_SERVER_ERROR, "interrupted");
        if (!keep_up(consumer, consumed, err))
            return back_off(consumer, deadline_ms, err);
        consumer->failures = 0;
        if (consumed->will_rebalance)
            return true;
        if (!consumer->is_paused &&
            !(consumer_resolve_offsets(consumer, err) && consumer_read_fetches(consumer, err)))
            return false;
        if (consumer->records.count > 0) {
            const struct cursor *cursor = consumer->records_cursor;
            *consumed = (struct consumed){cursor->topic, cursor->index, cursor->start_index,
                                          consumer->records.items, consumer->records.count};
            return true;
        }
        if ((consumed->is_finished = has_reached_ends(consumer)))
            return true;
        int64_t wake_ms = consumer->is_paused ? INT64_MAX : consumer_start_fetches(consumer);
        if ((clock_now_ms() >= deadline_ms && timeout_ms > 0) ||
            (consumer->has_news && consumer->options.returns_at_news) ||
            atomic_exchange(&consumer->is_woken, false))
            return true;
        /* A request may have used up the wake-up that a call to join came with. */
        if (!consumer_is_awaited(consumer))
            client_wait(consumer->client,
                        MIN(MIN(wake_ms, deadline_ms), consumer->metadata_due_ms));
        if (timeout_ms <= 0)
            return true;
    }
}

void consumer_confirm(struct consumer *consumer, size_t count) {
    ASSERT(count <= consumer->records.count);
    if (count > 0)
        consumer->records_cursor->first_unconfirmed = count < consumer->records.count
                                                          ? consumer->records.items[count].offset
                                                          : UNKNOWN_OFFSET;
}
