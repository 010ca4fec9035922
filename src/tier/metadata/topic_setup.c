/* What the admin client is for: finds the topic, or creates it. */
#include "base/logger.h"
#include "os/clock.h"
#include "schema/create_topics.h"
#include "tier/metadata/catalog_state.h"

#include <inttypes.h>

static bool describe(struct client *admin, const struct catalog_settings *settings,
                     int64_t deadline_ms, struct arena *arena, struct uuid *topic_id,
                     struct err *err) {
    const char *name = CATALOG_TOPIC;
    struct metadata_response metadata;
    if (!client_metadata(admin, &(struct text_list){&name, 1}, false, arena, deadline_ms, &metadata,
                         err))
        return false;
    const struct metadata_response_topic *topic = client_find_topic(&metadata, name, err);
    if (!topic)
        return catalog_explain_refusal(settings, ADMIN_CLIENT, "Describe", err);
    *topic_id = topic->topic_id;
    return topic->partition_count == settings->partition_count ||
           fail(err, INVALID_PARTITIONS,
                "topic '%s' has %d partitions but %s" PARTITION_COUNT_KEY
                " is %d; the two must be the same",
                name, topic->partition_count, settings->prefix, settings->partition_count);
}

static bool create(struct client *admin, const struct catalog_settings *settings,
                   int64_t deadline_ms, struct arena *arena, struct err *err) {
    struct create_topics_request_config configs[] = {
        {"cleanup.policy", "delete"},
        {"remote.storage.enable", "false"},
        {"retention.ms", arena_printf(arena, "%" PRId64, settings->retention_ms)},
        {"retention.bytes", "-1"}, /* A broker's default for it would lose segments. */
        {"min.insync.replicas",
         arena_printf(arena, "%d", MIN(settings->min_isr, settings->replication_factor))},
    };
    struct create_topics_request_topic topic = {
        .name = CATALOG_TOPIC,
        .num_partitions = settings->partition_count,
        .replication_factor = settings->replication_factor,
        .configs = configs,
        .config_count = COUNT_OF(configs),
    };
    int64_t left_ms = clock_until_ms(deadline_ms, 1);
    int64_t timeout_ms = MIN(settings->clients[ADMIN_CLIENT].config.request_timeout_ms, left_ms);
    struct create_topics_request request = {
        .topics = &topic, .topic_count = 1, .timeout_ms = (int32_t)timeout_ms};
    struct create_topics_response response;
    struct exchange exchange = {EXCHANGE(create_topics, 2, 7, &request, &response), .arena = arena};
    if (!client_call(admin, ANY_BROKER, &exchange, deadline_ms, err))
        return false;
    if (response.topic_count != 1)
        return fail(err, UNKNOWN_SERVER_ERROR, "the broker's answer says nothing of it");
    int code = response.topics[0].error_code;
    if (code == NO_ERROR)
        LOG_INFO("created topic '%s' with %d partitions", topic.name, topic.num_partitions);
    if (code == TOPIC_ALREADY_EXISTS ||
        client_check_code(code, response.topics[0].error_message, err))
        return true;
    if (code == INVALID_REPLICATION_FACTOR)
        err_set(err, code, "%s; start more brokers, or lower %s" REPLICATION_FACTOR_KEY,
                err->message, settings->prefix);
    return catalog_explain_refusal(settings, ADMIN_CLIENT, "Create", err);
}

bool catalog_topic_set_up(struct client *admin, const struct catalog_settings *settings,
                          int64_t deadline_ms, struct uuid *topic_id, struct err *err) {
    struct arena arena = {0};
    bool ok = describe(admin, settings, deadline_ms, &arena, topic_id, err);
    if (!ok && err->code == UNKNOWN_TOPIC_OR_PARTITION)
        ok = (create(admin, settings, deadline_ms, &arena, err) ||
              err_prefix(err, "creating topic '" CATALOG_TOPIC "'")) &&
             describe(admin, settings, deadline_ms, &arena, topic_id, err);
    arena_free(&arena);
    return ok;
}
