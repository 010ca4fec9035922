#include "api/auto_create.h"

#include "base/logger.h"
#include "base/text.h"
#include "controller/topics.h"
#include "metadata/levels.h"
#include "metadata/topic_name.h"
#include "server/dispatch.h"

#define FAILURE_LOG_INTERVAL_MS (10 * SECOND_MS)
/* With no controller, the client's other requests must not wait long behind this one. */
#define CREATION_WAIT_MS (1 * SECOND_MS)

struct creation {
    void (*done)(struct request *req, void *context);
    void *context;
};

static struct create_topics_request_topic offsets_topic(const struct broker_config *config,
                                                        struct arena *arena) {
    const struct create_topics_request_config settings[] = {
        {"cleanup.policy", "compact"},
        {"compression.type", "producer"},
        {"segment.bytes", arena_printf(arena, "%d", config->offsets_topic_segment_bytes)},
    };
    return (struct create_topics_request_topic){
        .name = OFFSETS_TOPIC,
        .num_partitions = config->offsets_topic_num_partitions,
        .replication_factor = config->offsets_topic_replication_factor,
        .configs = arena_copy(arena, settings, sizeof(settings)),
        .config_count = COUNT_OF(settings),
    };
}

static struct create_topics_request_topic share_state_topic(const struct broker_config *config,
                                                            struct arena *arena) {
    const struct create_topics_request_config settings[] = {
        {"cleanup.policy", "compact"},
        {"compression.type", "producer"},
        {"segment.bytes", arena_printf(arena, "%d", config->share_state_topic_segment_bytes)},
        {"min.insync.replicas", arena_printf(arena, "%d", config->share_state_topic_min_isr)},
    };
    return (struct create_topics_request_topic){
        .name = SHARE_STATE_TOPIC,
        .num_partitions = config->share_state_topic_num_partitions,
        .replication_factor = config->share_state_topic_replication_factor,
        .configs = arena_copy(arena, settings, sizeof(settings)),
        .config_count = COUNT_OF(settings),
    };
}

static struct create_topics_request_topic transactions_topic(const struct broker_config *config,
                                                             struct arena *arena) {
    const struct create_topics_request_config settings[] = {
        {"cleanup.policy", "compact"},
        {"compression.type", "uncompressed"},
        {"segment.bytes", arena_printf(arena, "%d", config->transaction_state_log_segment_bytes)},
        {"min.insync.replicas", arena_printf(arena, "%d", config->transaction_state_log_min_isr)},
        {"unclean.leader.election.enable", "false"},
    };
    return (struct create_topics_request_topic){
        .name = TRANSACTIONS_TOPIC,
        .num_partitions = config->transaction_state_log_num_partitions,
        .replication_factor = config->transaction_state_log_replication_factor,
        .configs = arena_copy(arena, settings, sizeof(settings)),
        .config_count = COUNT_OF(settings),
    };
}

static const char *replication_setting(const char *topic) {
    if (text_equal(topic, TRANSACTIONS_TOPIC))
        return "transaction.state.log.replication.factor";
    if (text_equal(topic, SHARE_STATE_TOPIC))
        return "share.coordinator.state.topic.replication.factor";
    return text_equal(topic, OFFSETS_TOPIC) ? "offsets.topic.replication.factor"
                                            : "default.replication.factor";
}

/* Clients ask again and again, so one line stands for a while of failures. */
static void log_failure(struct shard *shard, const struct create_topics_response_topic *topic) {
    int64_t now_ms = loop_now_ms(shard->loop);
    if (now_ms < shard->next_creation_warning_ms)
        return;
    shard->next_creation_warning_ms = now_ms + FAILURE_LOG_INTERVAL_MS;
    bool blames_setting = topic->error_code == INVALID_REPLICATION_FACTOR;
    LOG_WARN("cannot create the topic '%s' on first use: %s%s%s", topic->name, topic->error_message,
             blames_setting ? "; lower " : "",
             blames_setting ? replication_setting(topic->name) : "");
}

static void controller_answered(struct request *req, void *response, void *context) {
    const struct create_topics_response *out = response;
    const struct creation *creation = context;
    for (int32_t i = 0; i < out->topic_count; i++)
        if (out->topics[i].error_code != NO_ERROR &&
            out->topics[i].error_code != TOPIC_ALREADY_EXISTS)
            log_failure(req->shard, &out->topics[i]);
    creation->done(req, creation->context);
}

static void create_as(struct request *req, struct principal principal,
                      const struct create_topics_request_topic *topics, int32_t count,
                      void (*done)(struct request *req, void *response, void *context),
                      void *context) {
    struct create_topics_request *in = create_topics_request_new(req->arena);
    in->topics = (struct create_topics_request_topic *)topics;
    for (int64_t partition_count = 0; in->topic_count < count; in->topic_count++) {
        partition_count += topics[in->topic_count].num_partitions;
        if (partition_count > MAX_PARTITIONS_PER_REQUEST && in->topic_count > 0)
            break; /* The client will ask for the rest again. */
    }
    /* The oldest version, since its reply does not describe the topics' settings. */
    const struct api *api = req->shard->broker->apis->by_key[API_KEY_CREATE_TOPICS];
    request_ask_controller(req, principal, api, api->versions.min, in, CREATION_WAIT_MS, done,
                           context);
}

void auto_create_as_given(struct request *req, const struct create_topics_request_topic *topics,
                          int32_t count,
                          void (*done)(struct request *req, void *response, void *context),
                          void *context) {
    create_as(req, req->principal, topics, count, done, context);
}

static void create_by_name(struct request *req, struct principal principal,
                           const char *const *names, int32_t count,
                           void (*done)(struct request *req, void *context), void *context) {
    const struct broker_config *config = request_view(req)->config;
    struct create_topics_request_topic *topics =
        create_topics_request_topic_new(req->arena, MIN(count, MAX_PARTITIONS_PER_REQUEST));
    int32_t topic_count = 0;
    for (int32_t i = 0; i < count && topic_count < MAX_PARTITIONS_PER_REQUEST; i++) {
        struct create_topics_request_topic topic = {names[i], config->num_partitions, -1};
        if (text_equal(names[i], OFFSETS_TOPIC))
            topic = offsets_topic(config, req->arena);
        else if (text_equal(names[i], SHARE_STATE_TOPIC))
            topic = share_state_topic(config, req->arena);
        else if (text_equal(names[i], TRANSACTIONS_TOPIC))
            topic = transactions_topic(config, req->arena);
        if (text_equal(names[i], TRANSACTIONS_TOPIC) &&
            request_view(req)->image.level < TRANSACTIONS_LEVEL)
            continue;
        topics[topic_count++] = topic;
    }
    struct creation *creation = ARENA_NEW(req->arena, struct creation);
    *creation = (struct creation){done, context};
    create_as(req, principal, topics, topic_count, controller_answered, creation);
}

void auto_create_topics(struct request *req, const char *const *names, int32_t count,
                        void (*done)(struct request *req, void *context), void *context) {
    create_by_name(req, req->principal, names, count, done, context);
}

void auto_create_if_missing(struct request *req, const char *name,
                            void (*done)(struct request *req, void *context), void *context) {
    if (image_find_topic(&request_view(req)->image, name))
        done(req, context);
    else
        create_by_name(req, NODE_PRINCIPAL, &name, 1, done, context);
}
