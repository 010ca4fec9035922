/* The consumer's dealings with its group: the "consumer" protocol, and committed offsets. */
#include "client/consumer_state.h"
#include "client/range_assignor.h"
#include "schema/offset_commit.h"
#include "schema/offset_fetch.h"

/* Each message starts with its version. Later ones only add fields, and we need none of those. */
enum { PROTOCOL_VERSION = 0 };

static bool decode(const struct message_type *type, struct bytes bytes, struct arena *arena,
                   void *message, struct err *err) {
    struct reader reader = reader_of(bytes);
    read_i16(&reader);
    return message_decode(type, &reader, PROTOCOL_VERSION, arena, message, err);
}

static void remember_group_topics(struct consumer *consumer, const struct range_member *members,
                                  int32_t count) {
    size_t total = 0;
    for (int32_t i = 0; i < count; i++)
        total += (size_t)members[i].subscription.topic_count;
    const char **names = NEW_ARRAY(const char *, total);
    total = 0;
    for (int32_t i = 0; i < count; i++) {
        for (int32_t j = 0; j < members[i].subscription.topic_count; j++)
            names[total++] = members[i].subscription.topics[j];
    }
    arena_free(&consumer->group_arena);
    consumer->group_topics = consumer_copy_names(names, total, &consumer->group_arena);
    free((void *)names);
}

static int64_t count_partitions(const struct metadata_response *metadata) {
    int64_t count = 0;
    for (int32_t i = 0; i < metadata->topic_count; i++)
        count += metadata->topics[i].partition_count;
    return count;
}

static bool assign(void *context, const struct join_group_response_member *joined, int32_t count,
                   struct sync_group_request_assignment *assignments, struct arena *arena,
                   struct err *err) {
    struct consumer *consumer = context;
    struct range_member *members = ARENA_ARRAY(arena, struct range_member, count);
    for (int32_t i = 0; i < count; i++) {
        members[i] = (struct range_member){joined[i].member_id, joined[i].group_instance_id};
        if (!decode(&consumer_protocol_subscription_type, joined[i].metadata, arena,
                    &members[i].subscription, err))
            return err_prefix(err, "the subscription of member %s", joined[i].member_id);
    }
    remember_group_topics(consumer, members, count);
    struct metadata_response metadata;
    if (!client_metadata(consumer->client, &consumer->group_topics, false, arena, INT64_MAX,
                         &metadata, err))
        return false;
    consumer->group_partition_count = count_partitions(&metadata);

    struct range_topic *topics = ARENA_ARRAY(arena, struct range_topic, metadata.topic_count);
    for (int32_t i = 0; i < metadata.topic_count; i++)
        topics[i] =
            (struct range_topic){metadata.topics[i].name, metadata.topics[i].partition_count};
    range_assign(members, count, topics, metadata.topic_count, arena);
    for (int32_t i = 0; i < count; i++) {
        assignments[i].member_id = members[i].member_id;
        assignments[i].assignment = message_encode_embedded(
            &consumer_protocol_assignment_type, &members[i].assignment, PROTOCOL_VERSION, arena);
    }
    return true;
}

bool consumer_watch_group_topics(struct consumer *consumer, int64_t deadline_ms, struct err *err) {
    if (consumer->group_topics.count == 0)
        return true;
    struct arena arena = {0};
    struct metadata_response metadata;
    bool ok = client_metadata(consumer->client, &consumer->group_topics, false, &arena, deadline_ms,
                              &metadata, err);
    if (ok && count_partitions(&metadata) != consumer->group_partition_count)
        participant_request_join(consumer->participant);
    arena_free(&arena);
    return ok;
}

static bool take_assignment(struct consumer *consumer, struct bytes bytes, struct arena *arena,
                            struct err *err) {
    struct consumer_protocol_assignment assignment = consumer_protocol_assignment_defaults;
    if (bytes.size > 0 &&
        !decode(&consumer_protocol_assignment_type, bytes, arena, &assignment, err))
        return err_prefix(err, "the assignment from the leader of group '%s'",
                          consumer->config->group_id);
    for (int32_t i = 0; i < assignment.assigned_partition_count; i++) {
        const struct consumer_protocol_assignment_assigned_partition *run =
            &assignment.assigned_partitions[i];
        for (int32_t j = 0; j < run->partition_count; j++) {
            if (run->partitions[j] >= 0)
                consumer_add_cursor(consumer, run->topic, run->partitions[j]);
        }
    }
    consumer_sort_cursors(consumer);
    return true;
}

bool consumer_rebalance(struct consumer *consumer, struct err *err) {
    consumer->cursors.count = 0;
    consumer->group_topics.count = 0;
    if (consumer->options.wants_topic && !consumer_match_topics(consumer, err))
        return false;
    struct arena arena = {0};
    struct consumer_protocol_subscription subscription = consumer_protocol_subscription_defaults;
    subscription.topics = consumer->topics.items;
    subscription.topic_count = (int32_t)consumer->topics.count;
    struct group_protocol protocol = {
        .type = "consumer",
        .name = "range",
        .metadata = message_encode_embedded(&consumer_protocol_subscription_type, &subscription,
                                            PROTOCOL_VERSION, &arena),
        .assign = assign,
        .context = consumer,
    };
    struct bytes assignment;
    bool ok = participant_join(consumer->participant, &protocol, &arena, &assignment, err) &&
              take_assignment(consumer, assignment, &arena, err);
    arena_free(&arena);
    return ok;
}

static bool fetch_commits(struct consumer *consumer, struct arena *arena, int64_t deadline_ms,
                          struct err *err) {
    struct offset_fetch_request request = offset_fetch_request_defaults;
    request.group_id = consumer->config->group_id;
    request.require_stable = true;
    request.topics = offset_fetch_request_topic_new(arena, (int32_t)consumer->topics.count);
    request.topic_count = 0;
    int32_t *next = ARENA_ARRAY(arena, int32_t, consumer->cursors.count);
    struct offset_fetch_request_topic *topic = NULL;
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        const struct cursor *cursor = &consumer->cursors.items[i];
        if (!topic || topic->name != cursor->topic) {
            topic = &request.topics[request.topic_count++];
            topic->name = cursor->topic;
            topic->partition_indexes = next;
        }
        topic->partition_index_count++;
        *next++ = cursor->index;
    }

    struct offset_fetch_response response;
    struct exchange exchange = {EXCHANGE(offset_fetch, 3, 7, &request, &response), .arena = arena};
    if (!group_route_call(&consumer->route, &exchange, deadline_ms, err) ||
        !group_route_check(&consumer->route, response.error_code, err))
        return false;
    for (int32_t i = 0; i < response.topic_count; i++) {
        for (int32_t j = 0; j < response.topics[i].partition_count; j++) {
            const struct offset_fetch_response_partition *result =
                &response.topics[i].partitions[j];
            struct cursor *cursor =
                consumer_find_cursor(consumer, response.topics[i].name, result->partition_index);
            if (!group_route_check(&consumer->route, result->error_code, err))
                return false;
            if (cursor && cursor->position == UNKNOWN_OFFSET && result->committed_offset >= 0)
                cursor->position = cursor->committed = result->committed_offset;
        }
    }
    return true;
}

static int64_t confirmed_offset(const struct cursor *cursor) {
    return cursor->first_unconfirmed == UNKNOWN_OFFSET ? cursor->position
                                                       : cursor->first_unconfirmed;
}

static bool send_commits(struct consumer *consumer, struct arena *arena, int64_t deadline_ms,
                         struct err *err) {
    struct offset_commit_request request = offset_commit_request_defaults;
    request.group_id = consumer->config->group_id;
    if (consumer->participant) {
        struct member_identity identity = participant_identity(consumer->participant);
        request.member_id = identity.member_id;
        request.generation_id_or_member_epoch = identity.generation;
        request.group_instance_id = consumer->config->group_instance_id;
    }
    request.topics = offset_commit_request_topic_new(arena, (int32_t)consumer->topics.count);
    struct offset_commit_request_partition *next =
        offset_commit_request_partition_new(arena, (int32_t)consumer->cursors.count);
    struct offset_commit_request_topic *topic = NULL;
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        const struct cursor *cursor = &consumer->cursors.items[i];
        if (confirmed_offset(cursor) == UNKNOWN_OFFSET ||
            confirmed_offset(cursor) == cursor->committed)
            continue;
        if (!topic || topic->name != cursor->topic) {
            topic = &request.topics[request.topic_count++];
            topic->name = cursor->topic;
            topic->partitions = next;
        }
        topic->partition_count++;
        next->partition_index = cursor->index;
        (next++)->committed_offset = confirmed_offset(cursor);
    }
    if (!topic)
        return true;

    struct offset_commit_response response;
    struct exchange exchange = {EXCHANGE(offset_commit, 7, 9, &request, &response), .arena = arena};
    if (!group_route_call(&consumer->route, &exchange, deadline_ms, err))
        return false;
    for (int32_t i = 0; i < response.topic_count; i++) {
        for (int32_t j = 0; j < response.topics[i].partition_count; j++) {
            const struct offset_commit_response_partition *result =
                &response.topics[i].partitions[j];
            struct cursor *cursor =
                consumer_find_cursor(consumer, response.topics[i].name, result->partition_index);
            bool is_gone = result->error_code == UNKNOWN_TOPIC_OR_PARTITION;
            if (!(is_gone && consumer->config->is_patient) &&
                !group_route_check(&consumer->route, result->error_code, err))
                return false;
            if (cursor)
                cursor->committed = confirmed_offset(cursor);
        }
    }
    return true;
}

static bool persist(struct consumer *consumer, const char *what,
                    bool (*attempt)(struct consumer *, struct arena *, int64_t, struct err *),
                    int64_t deadline_ms, struct err *err) {
    struct retry retry = {deadline_ms};
    while (consumer->config->group_id && consumer->cursors.count > 0) {
        struct arena arena = {0};
        bool ok = attempt(consumer, &arena, retry.deadline_ms, err);
        arena_free(&arena);
        if (ok)
            break;
        /* A deleted topic's offsets have gone with it; waiting will not bring it back. */
        if (err->code == UNKNOWN_TOPIC_OR_PARTITION || !client_retry(consumer->client, &retry, err))
            return err_prefix(err, "%s the offsets of group '%s'", what,
                              consumer->config->group_id);
    }
    return true;
}

bool consumer_load_commits(struct consumer *consumer, struct err *err) {
    return persist(consumer, "fetching", fetch_commits,
                   deadline_in(consumer->config->default_api_timeout_ms), err);
}

bool consumer_commit(struct consumer *consumer, int64_t deadline_ms, struct err *err) {
    return persist(consumer, "committing", send_commits, deadline_ms, err);
}

bool consumer_is_overtaken(struct consumer *consumer, const struct err *err) {
    bool is_overtaken = err->code == REBALANCE_IN_PROGRESS || err->code == ILLEGAL_GENERATION ||
                        err->code == UNKNOWN_MEMBER_ID;
    if (!is_overtaken || !consumer->participant)
        return false;
    participant_request_join(consumer->participant);
    return true;
}
