#include "group/classic/subscriptions.h"

#include "group/classic/members.h"
#include "schema/consumer_protocol.h"

struct subscribed_topic {
    struct table_entry entry;
    char name[];
};

static void subscribe(struct classic_group *classic, const char *name) {
    size_t length = strlen(name);
    if (table_find(&classic->subscribed_topics, name, length))
        return;
    struct subscribed_topic *topic = memory_zeroed(1, sizeof(*topic) + length + 1);
    memcpy(topic->name, name, length + 1);
    table_add(&classic->subscribed_topics, &topic->entry, topic->name, length);
}

/* Every version starts as version 0 does, so those yet to come can be read too. */
static bool read_subscription(struct classic_group *classic, struct bytes metadata) {
    struct reader reader = reader_of(metadata);
    read_i16(&reader);
    struct arena arena = {0};
    struct consumer_protocol_subscription subscription;
    struct err err;
    bool ok = !reader.failed &&
              consumer_protocol_subscription_decode(&reader, 0, &arena, &subscription, &err);
    for (int32_t i = 0; ok && i < subscription.topic_count; i++)
        subscribe(classic, subscription.topics[i]);
    arena_free(&arena);
    return ok;
}

void subscriptions_update(struct classic_group *classic) {
    subscriptions_free(classic);
    if (!classic_is_of_consumers(classic))
        return;
    TABLE_EACH(&classic->members, struct member, member, entry) {
        if (!read_subscription(classic, member_metadata(member))) {
            subscriptions_free(classic);
            return;
        }
    }
    classic->knows_subscriptions = true;
}

void subscriptions_free(struct classic_group *classic) {
    classic->knows_subscriptions = false;
    TABLE_EACH(&classic->subscribed_topics, struct subscribed_topic, topic, entry) {
        table_remove(&classic->subscribed_topics, &topic->entry);
        free(topic);
    }
}

bool classic_is_subscribed(const struct classic_group *classic, const char *topic) {
    if (!classic->knows_subscriptions)
        return classic_is_of_consumers(classic);
    return table_find(&classic->subscribed_topics, topic, strlen(topic)) != NULL;
}

bool classic_lets_offsets_expire(const struct classic_group *classic) {
    return classic_is_empty(classic) ||
           (classic->state == CLASSIC_STABLE && classic->knows_subscriptions);
}

int64_t classic_retention_start_ms(const struct classic_group *classic,
                                   int64_t commit_timestamp_ms) {
    bool has_emptied = classic_is_empty(classic) && classic->protocol_type[0];
    return has_emptied && classic->state_since_ms != -1 ? classic->state_since_ms
                                                        : commit_timestamp_ms;
}
