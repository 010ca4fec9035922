#include "message/clients.h"

#include "base/logger.h"
#include "base/text.h"
#include "client/client.h"
#include "client/consumer.h"
#include "protocol/batch_builder.h"
#include "schema/all.h"

#include <klamm/acl.h>
#include <klamm/quota.h>
#include <klamm/user.h>

#define TEXT "text"

/* Beyond this, a caller is taken to loop for ever. */
enum { MAX_EXCHANGES = 1000 };

static void write_records(void *field, struct arena *arena) {
    struct buffer out = {0};
    struct batch_builder builder;
    batch_builder_start(&builder, &out);
    batch_builder_add(&builder, &(struct record){.value = bytes_of_text(TEXT)});
    batch_builder_finish(&builder, (struct compression){0}, NULL);
    struct bytes batch = arena_bytes(arena, buffer_bytes(&out));
    buffer_free(&out);
    *(struct records *)field = (struct records){batch.data, batch.size};
}

void sample_fill(const struct layout *layout, void *message, int32_t count, struct arena *arena) {
    uint8_t *value = message;
    for (int i = 0; i < layout->field_count; i++) {
        const struct field *field = &layout->fields[i];
        size_t size = field_value_size(field);
        int32_t left = field->is_array ? count : 1;
        uint8_t *items = value + field->offset;
        if (field->is_array || field->is_pointer) {
            items = arena_zeroed(arena, (size_t)left, size);
            memcpy(value + field->offset, &items, sizeof(items));
        }
        if (field->is_array)
            memcpy(value + field->count_offset, &left, sizeof(left));
        for (uint8_t *item = items; left > 0; left--, item += size) {
            if (field->kind == FIELD_STRUCT)
                sample_fill(field->layout, item, count, arena);
            else if (field->kind == FIELD_STRING)
                memcpy(item, &(const char *){TEXT}, size);
            else if (field->kind == FIELD_RECORDS)
                write_records(item, arena);
        }
    }
}

/* These four take the place of net/outbound.c. */

static struct {
    const struct message_type *type;
    int version, exchange_count;
    struct bytes body;
} reply;

struct outbound *outbound_new(struct loop *loop, struct pool *pool,
                              const struct outbound_options *options) {
    (void)pool, (void)options;
    return (struct outbound *)loop;
}

void outbound_free(struct outbound *outbound) { (void)outbound; }

void outbound_reset(struct outbound *outbound, const struct err *why) { (void)outbound, (void)why; }

/* Each of these is asked for only if the one before has not found the group. */
static bool is_in_the_way(const struct message_type *type) {
    return type != reply.type &&
           (type == &consumer_group_describe_response_type ||
            type == &describe_groups_response_type || type == &share_group_describe_response_type);
}

void outbound_send(struct outbound *outbound, struct exchange *exchange) {
    (void)outbound;
    const struct message_type *type = exchange->response_type;
    ASSERT(++reply.exchange_count < MAX_EXCHANGES);
    exchange->was_sent = true;
    exchange->has_failed = false;
    struct buffer sample = {0};
    exchange->version = reply.version;
    if (type != reply.type) {
        void *message = layout_new(type->layout, exchange->arena, 1);
        sample_fill(type->layout, message, 1, exchange->arena);
        exchange->version = exchange->versions.max;
        message_encode(type, message, exchange->version, &sample, NULL);
    }
    struct reader reader = reader_of(
        arena_bytes(exchange->arena, type == reply.type ? reply.body : buffer_bytes(&sample)));
    buffer_free(&sample);
    if (version_in(exchange->versions, exchange->version) && !is_in_the_way(type))
        ASSERT(message_decode(type, &reader, exchange->version, exchange->arena, exchange->response,
                              &exchange->err));
    else
        exchange->has_failed = !fail(&exchange->err, UNSUPPORTED_VERSION, "not that version");
    exchange->done(exchange);
}

/* The first pause would outlast a call, so nothing is tried twice. */
static const klamm_property settings[] = {
    {"bootstrap.servers", TEXT ":1"}, {"default.api.timeout.ms", "30000"},
    {"retry.backoff.ms", "60000"},    {"retry.backoff.max.ms", "60000"},
    {"check.crcs", "false"},          {"isolation.level", "read_committed"},
};

static void consume(void) {
    struct properties properties = {0};
    struct arena arena = {0};
    struct client_config config;
    struct err err;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        properties_set(&properties, settings[i].key, settings[i].value);
    ASSERT(client_config_parse(&properties, &arena, &config, &err));
    bool has_start = reply.type != &list_offsets_response_type;
    struct consumer_start start = {TEXT, 0, has_start ? 0 : NO_START_OFFSET};
    struct consumer *consumer =
        consumer_open(&config, &(struct consumer_options){.starts = &start, .start_count = 1});
    struct consumed consumed;
    for (int i = 0; i < 2 && consumer_poll(consumer, 0, &consumed, &err); i++) {
        ASSERT(consumed.count == 0 || text_equal(consumed.topic, TEXT));
        consumer_confirm(consumer, consumed.count);
    }
    consumer_close(consumer);
    arena_free(&arena);
    properties_free(&properties);
}

/* Calls a function whose last arguments are options and the place for a result. */
#define CALL(result, function, ...)                                                                \
    do {                                                                                           \
        klamm_##result *got;                                                                       \
        klamm_error *error = klamm_admin_##function(__VA_ARGS__, NULL, &got);                      \
        ASSERT(!error == (got != NULL));                                                           \
        klamm_error_free(error);                                                                   \
        klamm_##result##_free(got);                                                                \
    } while (0)

static const char *const names[] = {TEXT};
static const klamm_offset offsets[] = {{TEXT}};
static const klamm_topic_partition partitions[] = {{TEXT}};

static void ask_of_cluster(klamm_admin *admin) {
    CALL(cluster, describe_cluster, admin);
    CALL(folder_list, describe_folders, admin, 0);
    CALL(setting_list, describe_settings, admin, KLAMM_RESOURCE_TOPIC, TEXT);
}

static void ask_of_topics(klamm_admin *admin) {
    CALL(topic_list, list_topics, admin);
    CALL(outcome_list, list_offsets, admin, offsets, 1);
    consume();
}

static void ask_of_replicas(klamm_admin *admin) {
    CALL(reassignment_list, list_reassignments, admin);
    CALL(outcome_list, reassign, admin, &(klamm_assignment){TEXT}, 1);
    CALL(outcome_list, elect_leaders, admin, KLAMM_ELECTION_PREFERRED, partitions, 1);
}

static void ask_of_groups(klamm_admin *admin) {
    CALL(group_list, list_groups, admin);
    CALL(group_list, describe_groups, admin, names, 1);
    CALL(outcome_list, delete_groups, admin, names, 1);
}

static void ask_of_offsets(klamm_admin *admin) {
    CALL(outcome_list, list_group_offsets, admin, TEXT);
    CALL(outcome_list, alter_group_offsets, admin, TEXT, offsets, 1);
    CALL(outcome_list, delete_group_offsets, admin, TEXT, partitions, 1);
}

static void ask_of_shares(klamm_admin *admin) {
    CALL(outcome_list, list_share_offsets, admin, TEXT);
    CALL(outcome_list, alter_share_offsets, admin, TEXT, offsets, 1);
    CALL(outcome_list, delete_share_offsets, admin, TEXT, names, 1);
}

static void ask_of_access(klamm_admin *admin) {
    CALL(acl_list, list_acls, admin, NULL);
    CALL(acl_list, delete_acls, admin, &(klamm_acl){0}, 1);
    CALL(credential_list, list_credentials, admin, NULL);
    CALL(quota_list, list_quotas, admin, NULL);
}

enum { MAX_TYPES = 8 };

static const struct {
    void (*ask)(klamm_admin *admin);
    const struct message_type *types[MAX_TYPES];
} callers[] = {
    {ask_of_cluster,
     {&describe_cluster_response_type, &describe_quorum_response_type,
      &describe_log_dirs_response_type, &describe_configs_response_type}},
    {ask_of_topics, {&metadata_response_type, &list_offsets_response_type, &fetch_response_type}},
    {ask_of_replicas,
     {&list_partition_reassignments_response_type, &alter_partition_reassignments_response_type,
      &elect_leaders_response_type}},
    {ask_of_groups,
     {&find_coordinator_response_type, &list_groups_response_type, &describe_groups_response_type,
      &consumer_group_describe_response_type, &share_group_describe_response_type,
      &streams_group_describe_response_type, &delete_groups_response_type}},
    {ask_of_offsets,
     {&offset_fetch_response_type, &offset_commit_response_type, &offset_delete_response_type}},
    {ask_of_shares,
     {&describe_share_group_offsets_response_type, &alter_share_group_offsets_response_type,
      &delete_share_group_offsets_response_type}},
    {ask_of_access,
     {&describe_acls_response_type, &delete_acls_response_type,
      &describe_user_scram_credentials_response_type, &describe_client_quotas_response_type}},
};

void clients_hear(const struct message_type *type, int version, struct bytes body) {
    logger_set_level(LOGGER_ERROR);
    for (size_t i = 0; i < COUNT_OF(callers) * MAX_TYPES; i++) {
        if (callers[i / MAX_TYPES].types[i % MAX_TYPES] != type)
            continue;
        reply.type = type;
        reply.version = version;
        reply.body = body;
        reply.exchange_count = 0;
        klamm_admin_options options = KLAMM_ADMIN_OPTIONS_INIT;
        options.properties = settings;
        options.property_count = COUNT_OF(settings);
        klamm_admin *admin;
        ASSERT(!klamm_admin_open(&options, &admin));
        callers[i / MAX_TYPES].ask(admin);
        klamm_admin_close(admin);
    }
}
