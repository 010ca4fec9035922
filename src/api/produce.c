#include "schema/produce.h"

#include "api/handlers.h"
#include "api/production.h"
#include "api/topic_lookup.h"
#include "os/clock.h"
#include "server/append_run.h"
#include "server/limits/throttling.h"
#include "server/monitor/load_sheet.h"

enum { FIRST_VERSION_WITH_TOPIC_IDS = 13 };

struct joined_write {
    struct run_member member;
    struct request *req;
    const struct produce_request *in;
    struct produce_response *out;
    struct uuid topic_id;
};

static struct batch_rules rules_of(const struct topic_config *config) {
    struct batch_rules rules = {
        .max_message_bytes = config->max_message_bytes,
        .max_decompressed_message_bytes = config->max_decompressed_message_bytes,
        .requires_key = config->cleanup_policy & CLEANUP_COMPACT,
        .log_append_time = config->message_timestamp_type == TOPIC_LOG_APPEND_TIME,
        .timestamp_before_max_ms = config->message_timestamp_before_max_ms,
        .timestamp_after_max_ms = config->message_timestamp_after_max_ms,
        .forces_codec = config->compression_type != TOPIC_COMPRESSION_PRODUCER,
    };
    const int32_t levels[] = {[CODEC_GZIP] = config->compression_gzip_level,
                              [CODEC_LZ4] = config->compression_lz4_level,
                              [CODEC_ZSTD] = config->compression_zstd_level};
    if (rules.forces_codec)
        rules.compression = (struct compression){(enum codec)config->compression_type,
                                                 levels[config->compression_type]};
    return rules;
}

static void run_finished(struct run_member *member, struct partition *partition,
                         const struct partition_appended *appended, struct err *failure) {
    const struct joined_write *write = CONTAINER_OF(member, struct joined_write, member);
    struct production production = {write->req, write->in, write->out};
    struct produce_response_partition *result = write->out->responses->partition_responses;
    if (failure)
        production_refuse(&production, write->topic_id, failure, NULL, result);
    else
        production_accept(&production, write->topic_id, partition, appended, result);
    production_finish(&production);
}

/* Batches of a request for several partitions could share writes only by overtaking one another.
 * One that was compressed anew lies in the workspace, where the next would overwrite it. */
static bool may_join_run(const struct produce_request *in, const struct batch *batch) {
    return in->topic_data_count == 1 && in->topic_data->partition_data_count == 1 &&
           batch->data == in->topic_data->partition_data->records.data &&
           !batch_has(batch, BATCH_TRANSACTIONAL);
}

static void join_run(struct production *production, struct uuid topic_id,
                     struct partition *partition, const struct batch *batch) {
    struct request *req = production->req;
    struct joined_write *write = ARENA_NEW(req->arena, struct joined_write);
    *write = (struct joined_write){{run_finished}, req, production->in, production->out, topic_id};
    append_run_add(req->shard->run, partition, production->in->acks == -1, batch,
                   production->wall_ms, &write->member);
    production->is_in_run = true;
}

static bool append(struct production *production, const struct hosted_topic *topic,
                   const struct batch_rules *rules, const struct produce_request_partition *data,
                   struct produce_response_partition *result, struct record_errors *errors,
                   struct err *err) {
    struct request *req = production->req;
    struct partition *partition = hosted_topic_partition(topic, data->index, err);
    struct batch batch;
    bool is_valid =
        partition &&
        batch_validate((struct bytes){data->records.data, data->records.size}, rules, req->version,
                       production->wall_ms, req->shard->workspace, &batch, errors, err);
    if (is_valid && may_join_run(production->in, &batch)) {
        join_run(production, topic->state->id, partition, &batch);
        return true;
    }
    append_run_finish(req->shard->run);
    if (!is_valid)
        return false;
    if (batch_has(&batch, BATCH_TRANSACTIONAL))
        return production_append_or_hold(production,
                                         (struct held_write){{topic->state->name, data->index},
                                                             topic->state->id,
                                                             partition,
                                                             .batch = batch,
                                                             .result = result},
                                         err);
    struct partition_appended appended;
    if (!partition_append(partition, NO_EPOCH, production->in->acks == -1, &batch,
                          production->wall_ms, &appended, err))
        return false;
    production_accept(production, topic->state->id, partition, &appended, result);
    return true;
}

static bool is_transactional(const struct produce_request_topic *data) {
    for (int32_t i = 0; i < data->partition_data_count; i++) {
        const struct records *records = &data->partition_data[i].records;
        struct batch batch;
        struct err err;
        if (batch_parse((struct bytes){records->data, records->size}, &batch, &err) &&
            batch_has(&batch, BATCH_TRANSACTIONAL))
            return true;
    }
    return false;
}

/* As in Kafka, this comes before anything is asked about the topic. */
static bool may_use_transactional_id(const struct production *production,
                                     const struct produce_request_topic *data, struct err *err) {
    const char *id = production->in->transactional_id;
    return !id || request_is_allowed(production->req, ACL_WRITE, TRANSACTIONAL_ID_RESOURCE(id)) ||
           !is_transactional(data) ||
           request_authorize(production->req, ACL_WRITE, TRANSACTIONAL_ID_RESOURCE(id), err);
}

static const struct hosted_topic *find_writable(const struct production *production,
                                                const struct produce_request_topic *data,
                                                struct err *err) {
    const struct request *req = production->req;
    int acks = production->in->acks;
    if (!may_use_transactional_id(production, data, err))
        return NULL;
    const struct hosted_topic *topic = request_find_topic(
        req, ACL_WRITE, req->version < FIRST_VERSION_WITH_TOPIC_IDS ? data->name : NULL,
        data->topic_id, err);
    if (topic && (acks < -1 || acks > 1))
        fail(err, INVALID_REQUIRED_ACKS, "acks is %d but must be -1, 0 or 1", acks);
    else if (topic && topic->is_internal)
        fail(err, INVALID_TOPIC_EXCEPTION, "only the broker writes to '%s'", topic->state->name);
    else
        return topic;
    return NULL;
}

static void produce_to_topic(struct production *production,
                             const struct produce_request_topic *data,
                             struct produce_response_topic *out) {
    *out = (struct produce_response_topic){
        data->name, data->topic_id,
        produce_response_partition_new(production->req->arena, data->partition_data_count),
        data->partition_data_count};
    struct err err;
    const struct hosted_topic *topic = find_writable(production, data, &err);
    struct batch_rules rules = topic ? rules_of(&topic->config) : (struct batch_rules){0};
    for (int32_t i = 0; i < data->partition_data_count; i++) {
        struct produce_response_partition *result = &out->partition_responses[i];
        struct record_errors errors;
        errors.count = 0;
        result->index = data->partition_data[i].index;
        rules.max_plain_bytes = inflation_room_bytes(&production->inflation);
        if (topic)
            load_sheets_add_topic(&production->req->shard->load_sheets, topic->state->name,
                                  (int64_t)data->partition_data[i].records.size, 0);
        if (!topic)
            production_fail(production, &err, NULL, result);
        else if (!append(production, topic, &rules, &data->partition_data[i], result, &errors,
                         &err))
            production_refuse(production, topic->state->id, &err, &errors, result);
    }
}

void handle_produce(struct request *req, const struct produce_request *in) {
    struct produce_response *out = produce_response_new(req->arena);
    struct production production = {.req = req,
                                    .in = in,
                                    .out = out,
                                    .wall_ms = clock_wall_ms(),
                                    .inflation = inflation_begin(req)};
    request_charge(req, QUOTA_PRODUCE, req->size_bytes);
    out->responses = produce_response_topic_new(req->arena, in->topic_data_count);
    out->response_count = in->topic_data_count;
    for (int32_t i = 0; i < in->topic_data_count; i++)
        produce_to_topic(&production, &in->topic_data[i], &out->responses[i]);
    inflation_end(&production.inflation);
    if (production.held.count > 0)
        production_enlist(&production);
    else if (!production.is_in_run)
        production_finish(&production);
}
