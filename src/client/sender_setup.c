/* What the sender needs before it can send: metadata, and an idempotent producer's id. */
#include "client/deadline.h"
#include "client/sender.h"
#include "schema/init_producer_id.h"

static void apply_metadata(struct sender *sender, struct producer_topic *topic,
                           const struct metadata_response_topic *found) {
    while (topic->queues.count < (size_t)found->partition_count) {
        struct batch_queue *queue = NEW(struct batch_queue);
        *queue = (struct batch_queue){.topic = topic, .index = (int32_t)topic->queues.count};
        ARRAY_PUSH(&topic->queues, queue);
    }
    bool lacks_leader = false;
    for (int32_t i = 0; i < found->partition_count; i++) {
        int32_t leader = found->partitions[i].leader_id;
        topic->queues.items[i]->leader = client_knows_broker(sender->client, leader) ? leader : -1;
        lacks_leader |= topic->queues.items[i]->leader < 0;
    }
    if (lacks_leader)
        client_turn_away(sender->client, ANY_BROKER);
}

static bool refresh_metadata(struct sender *sender, bool is_for_all, struct arena *arena,
                             struct err *err) {
    struct producer *producer = sender->producer;
    size_t capacity = table_count(&producer->topics);
    struct text_list names = {ARENA_ARRAY(arena, const char *, capacity)};
    TABLE_EACH(&producer->topics, struct producer_topic, topic, entry) {
        if ((topic->queues.count > 0 || topic->waiter_count > 0) &&
            (is_for_all || !topic->has_been_looked_up))
            names.items[names.count++] = topic->name;
    }
    producer->wants_metadata = producer->wants_metadata && !is_for_all;
    producer->has_new_topic = false;
    struct metadata_response metadata;
    mutex_unlock(&producer->mutex);
    bool may_create = !sender->config->never_creates_topics;
    bool is_answered =
        client_metadata(sender->client, &names, may_create, arena, INT64_MAX, &metadata, err);
    mutex_lock(&producer->mutex);

    bool ok = is_answered;
    for (size_t i = 0; i < names.count; i++) {
        struct producer_topic *topic =
            TABLE_FIND_TEXT(&producer->topics, names.items[i], struct producer_topic, entry);
        const struct metadata_response_topic *found =
            is_answered ? client_find_topic(&metadata, topic->name, err) : NULL;
        topic->has_been_looked_up = true;
        if (found)
            apply_metadata(sender, topic, found);
        else
            topic->problem = *err;
        ok = ok && found;
    }
    producer->wants_metadata = producer->wants_metadata || !ok;
    if (is_for_all || sender->metadata_expiry_ms == INT64_MAX)
        sender->metadata_expiry_ms = deadline_in(sender->config->metadata_max_age_ms);
    return ok;
}

/* At once and alone, so that a caller with many topics neither backs off nor asks about them all
 * for each. Returns whether there were any. */
static bool look_up_new_topics(struct sender *sender) {
    if (!sender->producer->has_new_topic)
        return false;
    struct arena arena = {0};
    struct err err;
    if (!refresh_metadata(sender, false, &arena, &err))
        sender->next_setup_ms =
            MAX(sender->next_setup_ms, deadline_in(client_backoff_ms(sender->client, 1)));
    arena_free(&arena);
    pthread_cond_broadcast(&sender->producer->progress);
    return true;
}

static bool request_producer_id(struct sender *sender, struct arena *arena, struct err *err) {
    struct init_producer_id_request request = init_producer_id_request_defaults;
    struct init_producer_id_response response;
    request.transactional_id = NULL;
    request.transaction_timeout_ms = INT32_MAX;
    struct exchange exchange = {EXCHANGE(init_producer_id, 0, 4, &request, &response),
                                .arena = arena};
    mutex_unlock(&sender->producer->mutex);
    bool ok = client_call(sender->client, ANY_BROKER, &exchange, INT64_MAX, err) &&
              client_check_code(response.error_code, NULL, err);
    mutex_lock(&sender->producer->mutex);
    if (ok) {
        sender->producer_id = response.producer_id;
        sender->producer_epoch = response.producer_epoch;
        return true;
    }
    err_add_context(err, "getting a producer id");
    if (!kafka_code_is_retriable(err->code))
        sender_stop(sender, err);
    return false;
}

bool sender_set_up(struct sender *sender) {
    struct producer *producer = sender->producer;
    int64_t now_ms = clock_now_ms();
    bool needs_id = sender_lacks_producer_id(sender) && producer->buffered_bytes > 0 &&
                    !sender->config->transactional_id;
    bool needs_metadata =
        producer->wants_metadata || sender_is_due(sender, sender->metadata_expiry_ms, now_ms);
    if (!(needs_metadata && sender_is_due(sender, sender->next_setup_ms, now_ms)) &&
        !(needs_id &&
          (sender->setup_failures == 0 || sender_is_due(sender, sender->next_setup_ms, now_ms))))
        return look_up_new_topics(sender);
    struct arena arena = {0};
    struct err *problem = &sender->setup_problem;
    bool ok = !needs_metadata || refresh_metadata(sender, true, &arena, problem);
    ok = (!needs_id || request_producer_id(sender, &arena, problem)) && ok;
    arena_free(&arena);
    sender->setup_failures = ok ? 0 : sender->setup_failures + 1;
    sender->next_setup_ms = deadline_in(client_backoff_ms(sender->client, sender->setup_failures));
    pthread_cond_broadcast(&producer->progress);
    return true;
}
