/* The consumer's topics and cursors, and what the metadata says of them. */
#include "base/text.h"
#include "client/consumer_state.h"

/* A topic that was created a moment ago may not have reached every broker. */
enum { NEW_TOPIC_PATIENCE_MS = 1000, AUTO_CREATION_PATIENCE_MS = 5000 };

struct text_list consumer_copy_names(const char *const *names, size_t count, struct arena *arena) {
    struct text_list list = {arena_copy(arena, (const void *)names, count * sizeof(*names))};
    array_sort((void *)list.items, count, sizeof(*names), text_compare_indirect);
    for (size_t i = 0; i < count; i++) {
        if (list.count == 0 || !text_equal(list.items[i], list.items[list.count - 1]))
            list.items[list.count++] = arena_text(arena, list.items[i]);
    }
    return list;
}

static int compare_cursors(const void *a, const void *b) {
    const struct cursor *left = a, *right = b;
    int order = left->topic == right->topic ? 0 : strcmp(left->topic, right->topic);
    return order ? order : COMPARE(left->index, right->index);
}

static struct cursor *find_among(const struct consumer *consumer, size_t sorted_count,
                                 const char *topic, int32_t index) {
    struct cursor key = {.topic = topic, .index = index};
    return sorted_count > 0
               ? bsearch(&key, consumer->cursors.items, sorted_count, sizeof(key), compare_cursors)
               : NULL;
}

struct cursor *consumer_find_cursor(const struct consumer *consumer, const char *topic,
                                    int32_t index) {
    return find_among(consumer, consumer->cursors.count, topic, index);
}

struct cursor *consumer_add_cursor(struct consumer *consumer, const char *topic, int32_t index) {
    const char *const *ours = bsearch((const void *)&topic, (const void *)consumer->topics.items,
                                      consumer->topics.count, sizeof(topic), text_compare_indirect);
    if (!ours)
        return NULL;
    struct cursor cursor = {
        .topic = *ours,
        .index = index,
        .leader = -1,
        .position = UNKNOWN_OFFSET,
        .first_unconfirmed = UNKNOWN_OFFSET,
        .committed = UNKNOWN_OFFSET,
        .read_until = UNKNOWN_OFFSET,
        .end = consumer->seeks_ends ? UNKNOWN_OFFSET : INT64_MAX,
        .reset = consumer->config->auto_offset_reset,
    };
    ARRAY_PUSH(&consumer->cursors, cursor);
    consumer->may_lack_offsets = true;
    return &consumer->cursors.items[consumer->cursors.count - 1];
}

void consumer_sort_cursors(struct consumer *consumer) {
    ARRAY_SORT(&consumer->cursors, compare_cursors);
    struct cursor *cursors = consumer->cursors.items;
    size_t kept = 0;
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        if (kept == 0 || compare_cursors(&cursors[i], &cursors[kept - 1]) != 0)
            cursors[kept++] = cursors[i];
    }
    consumer->cursors.count = kept;
}

/* Without a group to assign them: all at first, and later any that a topic gains. */
static void take_partitions(struct consumer *consumer, const struct metadata_response *metadata) {
    size_t known_count = consumer->cursors.count;
    for (int32_t i = 0; i < metadata->topic_count; i++) {
        const struct metadata_response_topic *topic = &metadata->topics[i];
        for (int32_t index = 0; index < topic->partition_count; index++) {
            struct cursor *cursor = find_among(consumer, known_count, topic->name, index)
                                        ? NULL
                                        : consumer_add_cursor(consumer, topic->name, index);
            if (cursor && consumer->has_metadata)
                cursor->reset = RESET_EARLIEST;
        }
    }
    consumer_sort_cursors(consumer);
}

/* An offset in a deleted topic says nothing about another of its name. */
static void follow_topic_id(struct consumer *consumer, struct cursor *cursor, struct uuid id) {
    bool is_replaced =
        !uuid_is_zero(cursor->topic_id) && !uuid_is_zero(id) && !uuid_equal(cursor->topic_id, id);
    cursor->topic_id = id;
    if (!is_replaced || consumer->config->auto_offset_reset == RESET_NEVER)
        return;
    cursor->position = cursor->read_until = UNKNOWN_OFFSET;
    cursor->first_unconfirmed = cursor->committed = UNKNOWN_OFFSET;
    cursor->end = consumer->seeks_ends ? UNKNOWN_OFFSET : INT64_MAX;
    cursor->reset = RESET_EARLIEST;
    cursor->fetch = NULL;
    consumer->may_lack_offsets = true;
}

static bool find_leaders(struct consumer *consumer, const struct metadata_response *metadata,
                         struct err *err) {
    bool must_exist = consumer->options.start_count > 0 && !consumer->config->is_patient;
    const struct metadata_response_topic *topic = NULL;
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        struct cursor *cursor = &consumer->cursors.items[i];
        if (i == 0 || cursor->topic != cursor[-1].topic)
            topic = client_find_topic(metadata, cursor->topic, err);
        cursor->leader = -1;
        if (!topic)
            continue;
        if (cursor->index >= topic->partition_count) {
            if (must_exist)
                return fail(err, INVALID_PARTITIONS,
                            "topic '%s' has no partition %d; expected one from 0 to %d",
                            cursor->topic, cursor->index, topic->partition_count - 1);
            continue;
        }
        const struct metadata_response_partition *partition = &topic->partitions[cursor->index];
        follow_topic_id(consumer, cursor, topic->topic_id);
        if (client_knows_broker(consumer->client, partition->leader_id)) {
            cursor->leader = partition->leader_id;
            cursor->leader_epoch = partition->leader_epoch;
        }
    }
    return true;
}

static struct text_list matching_topics(const struct consumer *consumer,
                                        const struct metadata_response *metadata,
                                        struct arena *arena) {
    struct text_list names = {ARENA_ARRAY(arena, const char *, metadata->topic_count)};
    for (int32_t i = 0; i < metadata->topic_count; i++) {
        const struct metadata_response_topic *topic = &metadata->topics[i];
        if (!topic->is_internal &&
            consumer->options.wants_topic(consumer->options.pattern, topic->name))
            names.items[names.count++] = topic->name;
    }
    return names;
}

bool consumer_match_topics(struct consumer *consumer, struct err *err) {
    ASSERT(consumer->cursors.count == 0);
    struct arena arena = {0};
    struct metadata_response metadata;
    bool ok = client_metadata(consumer->client, NULL, false, &arena, INT64_MAX, &metadata, err);
    if (ok) {
        struct text_list names = matching_topics(consumer, &metadata, &arena);
        arena_free(&consumer->topics_arena);
        consumer->topics = consumer_copy_names(names.items, names.count, &consumer->topics_arena);
    }
    arena_free(&arena);
    return ok;
}

static bool is_same_list(struct text_list a, struct text_list b) {
    for (size_t i = 0; a.count == b.count && i < a.count; i++) {
        if (!text_equal(a.items[i], b.items[i]))
            return false;
    }
    return a.count == b.count;
}

/* A topic that is missing is a failure, though the others are brought up to date. */
static bool apply_metadata(struct consumer *consumer, const struct metadata_response *metadata,
                           struct arena *arena, struct err *err) {
    if (!consumer->participant && consumer->options.start_count == 0)
        take_partitions(consumer, metadata);
    if (!find_leaders(consumer, metadata, err))
        return false;
    if (consumer->options.wants_topic) {
        if (!is_same_list(matching_topics(consumer, metadata, arena), consumer->topics))
            participant_request_join(consumer->participant);
        return true;
    }
    for (size_t i = 0; i < consumer->topics.count; i++) {
        if (!client_find_topic(metadata, consumer->topics.items[i], err))
            return false;
    }
    return true;
}

static bool refresh_metadata(struct consumer *consumer, int64_t deadline_ms, struct err *err) {
    bool is_pattern = consumer->options.wants_topic != NULL;
    struct arena arena = {0};
    struct metadata_response metadata;
    bool ok = client_metadata(consumer->client, is_pattern ? NULL : &consumer->topics,
                              consumer->config->allow_auto_create_topics && !is_pattern, &arena,
                              deadline_ms, &metadata, err) &&
              consumer_watch_group_topics(consumer, deadline_ms, err) &&
              apply_metadata(consumer, &metadata, &arena, err);
    arena_free(&arena);
    return ok;
}

/* A patient consumer goes on with the topics that it has, if it has any. */
static bool put_off(struct consumer *consumer, const struct err *err) {
    if (!kafka_code_is_retriable(err->code) ||
        (consumer->cursors.count == 0 && !consumer->participant))
        return false;
    bool is_new = !consumer->has_metadata;
    consumer->has_metadata = true;
    if (!is_new && consumer->metadata_due_ms > 0)
        consumer_warn(consumer, err);
    consumer->metadata_due_ms = deadline_in(client_backoff_ms(consumer->client, is_new ? 1 : 4));
    return true;
}

bool consumer_update_metadata(struct consumer *consumer, struct err *err) {
    const struct client_config *config = consumer->config;
    struct retry retry = {consumer_call_deadline_ms(consumer, consumer->metadata_timeouts)};
    int64_t missing_until_ms = INT64_MAX;
    consumer->has_news = true;
    while (!refresh_metadata(consumer, retry.deadline_ms, err)) {
        consumer->metadata_problem = *err;
        consumer->metadata_timeouts += clock_now_ms() >= retry.deadline_ms;
        if (config->is_patient)
            return put_off(consumer, err);
        if (err->code == UNKNOWN_TOPIC_OR_PARTITION) {
            int64_t patience_ms = config->allow_auto_create_topics ? AUTO_CREATION_PATIENCE_MS
                                                                   : NEW_TOPIC_PATIENCE_MS;
            missing_until_ms = MIN(missing_until_ms, deadline_in(patience_ms));
            if (clock_now_ms() >= missing_until_ms)
                return false;
        }
        if (!client_retry(consumer->client, &retry, err))
            return false;
    }
    consumer->has_metadata = true;
    consumer->metadata_problem = (struct err){NO_ERROR};
    consumer->metadata_timeouts = 0;
    consumer->metadata_due_ms =
        deadline_in(MAX(config->metadata_max_age_ms, config->retry_backoff_ms));
    return true;
}
