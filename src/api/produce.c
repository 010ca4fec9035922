#include "schema/produce.h"

#include "api/handlers.h"
#include "api/leader_hint.h"
#include "api/topic_lookup.h"
#include "api/txn_turn.h"
#include "os/clock.h"
#include "protocol/batch_validate.h"
#include "server/append_run.h"
#include "server/commit_wait.h"
#include "server/limits/inflation.h"
#include "server/limits/throttling.h"
#include "server/monitor/load_sheet.h"
#include "server/peer.h"
#include "server/turnaways.h"
#include "server/txn/enlisting.h"

enum {
    FIRST_VERSION_WITH_LEADER_HINTS = 10,
    FIRST_VERSION_WITH_ABORTABLE = 11,
    FIRST_VERSION_OF_PROTOCOL_2 = 12,
    FIRST_VERSION_WITH_TOPIC_IDS = 13,
    /* Explanations are left out of a reply beyond this, as it has a code for each failure anyway.
     */
    MAX_EXPLAINED_FAILURES = 1000,
};

struct production {
    struct request *req;
    const struct produce_request *in;
    struct produce_response *out;
    int64_t wall_ms;
    struct inflation inflation;
    int32_t failure_count;
    struct err first_failure;
    ARRAY(struct held_write) held;
    bool is_in_run; /* Its one batch, which the run will report on. */
};

struct joined_write {
    struct run_member member;
    struct request *req;
    const struct produce_request *in;
    struct produce_response *out;
    struct uuid topic_id;
};

/* A transaction's first batch for a partition, which waits for the word of its coordinator. */
struct held_write {
    struct txn_partition name;
    struct uuid topic_id;
    struct partition *partition;
    struct txn_guard guard;
    struct batch batch;
    struct produce_response_partition *result;
};

struct held_production {
    struct production production;
    struct enlisting enlisting;
};

struct pending_write {
    struct commit_wait wait;
    struct request *req;
    struct produce_response *out;
    struct uuid topic_id;
    struct produce_response_partition *result;
    int32_t timeout_ms;
    struct pending_write *next;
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

static void set_failure(struct produce_response_partition *result, enum kafka_code code) {
    result->error_code = (int16_t)code;
    result->base_offset = result->log_append_time_ms = -1;
}

static void report_failure(struct production *production, const struct err *err,
                           const struct record_errors *errors,
                           struct produce_response_partition *result) {
    struct arena *arena = production->req->arena;
    set_failure(result, err->code);
    if (production->failure_count++ == 0)
        production->first_failure = *err;
    if (production->failure_count > MAX_EXPLAINED_FAILURES)
        return;
    result->error_message = arena_text(arena, err->message);
    result->record_error_count = errors ? errors->count : 0;
    result->record_errors = produce_response_record_error_new(arena, result->record_error_count);
    for (int32_t i = 0; i < result->record_error_count; i++)
        result->record_errors[i] = (struct produce_response_record_error){
            errors->items[i].batch_index, arena_text(arena, errors->items[i].message)};
}

/* The reply may outlast the view, and the brokers that it had. */
static void hint_at_leader(struct request *req, struct uuid topic_id,
                           struct produce_response_partition *result,
                           struct produce_response *out) {
    struct leader_hint hint;
    if (req->version < FIRST_VERSION_WITH_LEADER_HINTS ||
        !request_find_leader_hint(req, (enum kafka_code)result->error_code, topic_id, result->index,
                                  &hint))
        return;
    result->current_leader.leader_id = hint.leader_id;
    result->current_leader.leader_epoch = hint.leader_epoch;
    int32_t count = out->node_endpoint_count;
    for (int32_t i = 0; i < count; i++)
        if (out->node_endpoints[i].node_id == hint.leader_id)
            return;
    struct produce_response_node_endpoint *endpoints =
        produce_response_node_endpoint_new(req->arena, count + 1);
    for (int32_t i = 0; i < count; i++)
        endpoints[i] = out->node_endpoints[i];
    endpoints[count] =
        (struct produce_response_node_endpoint){hint.leader_id, arena_text(req->arena, hint.host),
                                                hint.port, arena_text(req->arena, hint.rack)};
    out->node_endpoints = endpoints;
    out->node_endpoint_count++;
}

/* For a partition of a topic that exists. */
static void report_refusal(struct production *production, struct uuid topic_id, struct err *err,
                           const struct record_errors *errors,
                           struct produce_response_partition *result) {
    turnaways_review(peer_turnaways(production->req->peer), topic_id, result->index, err);
    report_failure(production, err, errors, result);
    hint_at_leader(production->req, topic_id, result, production->out);
}

static void write_committed(struct commit_wait *wait, const struct err *failure) {
    struct pending_write *write = CONTAINER_OF(wait, struct pending_write, wait);
    if (failure) {
        set_failure(write->result, failure->code);
        hint_at_leader(write->req, write->topic_id, write->result, write->out);
    }
    request_finish_part(write->req);
}

/* Without a limit, each retry of a client that gives up on a stalled disk would leave a connection.
 */
static void hurry(void *context, bool may_hear) {
    for (struct pending_write *write = context; write; write = write->next)
        commit_wait_limit(&write->wait, may_hear ? write->timeout_ms : 0);
}

static void await_commit(struct production *production, struct uuid topic_id,
                         struct partition *partition, struct replica_write written,
                         struct produce_response_partition *result) {
    struct request *req = production->req;
    struct pending_write *write = ARENA_NEW(req->arena, struct pending_write);
    *write = (struct pending_write){
        .wait = {.partition = partition, .write = written, .done = write_committed},
        .req = req,
        .out = production->out,
        .topic_id = topic_id,
        .result = result,
        .timeout_ms = production->in->timeout_ms,
        .next = req->hurry_context,
    };
    req->hurry = hurry;
    req->hurry_context = write;
    request_add_part(req);
    /* With acks=1 it is only this broker's disk that is awaited, to which no timeout applies. */
    commit_wait_start(&write->wait, req->shard->loop,
                      production->in->acks == 1 ? INT64_MAX : production->in->timeout_ms);
}

static void report_append(struct production *production, struct uuid topic_id,
                          struct partition *partition, const struct partition_appended *appended,
                          struct produce_response_partition *result) {
    turnaways_review(peer_turnaways(production->req->peer), topic_id, result->index, NULL);
    result->base_offset = appended->base_offset;
    result->log_append_time_ms = appended->log_append_time_ms;
    result->log_start_offset = appended->log_start_offset;
    if (!appended->is_acknowledged && production->in->acks != 0)
        await_commit(production, topic_id, partition, appended->write, result);
}

static int16_t protocol_of(const struct request *req) {
    return req->version >= FIRST_VERSION_OF_PROTOCOL_2 ? TXN_PROTOCOL_2 : TXN_PROTOCOL_OLD;
}

static bool append_guarded(struct production *production, struct held_write *write,
                           struct err *err) {
    struct partition_appended appended;
    if (!partition_append_guarded(write->partition, &write->guard, production->in->acks == -1,
                                  &write->batch, production->wall_ms, &appended, err))
        return false;
    report_append(production, write->topic_id, write->partition, &appended, write->result);
    return true;
}

static bool check_writer(const struct production *production, const struct batch *batch,
                         struct err *err) {
    const char *transactional_id = production->in->transactional_id;
    if (!transactional_id)
        return fail(err, TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                    "the batch is transactional but the request has no transactional id");
    enum kafka_code code =
        request_check_writer(production->req, transactional_id,
                             (struct txn_producer){batch->producer_id, batch->producer_epoch});
    if (code != NO_ERROR)
        return fail(err, code, "this producer cannot write as '%s'", transactional_id);
    const struct batch *other = production->held.count > 0 ? &production->held.items->batch : batch;
    return (batch->producer_id == other->producer_id &&
            batch->producer_epoch == other->producer_epoch) ||
           fail(err, INVALID_PRODUCER_ID_MAPPING,
                "the request has transactional batches of more than one producer or epoch");
}

static bool append_or_hold(struct production *production, struct held_write write,
                           struct err *err) {
    struct request *req = production->req;
    bool is_open;
    write.guard.is_version_2 = protocol_of(req) == TXN_PROTOCOL_2;
    if (!check_writer(production, &write.batch, err) ||
        !partition_check_transaction(write.partition, &write.batch, &is_open, &write.guard, err))
        return false;
    if (is_open || !enlisting_is_needed(request_view(req)->config, protocol_of(req)))
        return append_guarded(production, &write, err);
    write.batch.data = arena_copy(req->arena, write.batch.data, (size_t)write.batch.size_bytes);
    ARRAY_PUSH(&production->held, write);
    return true;
}

static void finish(const struct production *production) {
    struct request *req = production->req;
    if (production->in->acks != 0)
        request_reply_when_done(req, production->out);
    else if (production->failure_count == 0)
        request_end_silently(req);
    else /* The only way to tell such a client, which then refreshes its metadata. */
        request_close_connection(req, "a Produce with acks=0 failed: %s",
                                 production->first_failure.message);
}

static void run_finished(struct run_member *member, struct partition *partition,
                         const struct partition_appended *appended, struct err *failure) {
    const struct joined_write *write = CONTAINER_OF(member, struct joined_write, member);
    struct production production = {write->req, write->in, write->out};
    struct produce_response_partition *result = write->out->responses->partition_responses;
    if (failure)
        report_refusal(&production, write->topic_id, failure, NULL, result);
    else
        report_append(&production, write->topic_id, partition, appended, result);
    finish(&production);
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
        return append_or_hold(production,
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
    report_append(production, topic->state->id, partition, &appended, result);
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
            report_failure(production, &err, NULL, result);
        else if (!append(production, topic, &rules, &data->partition_data[i], result, &errors,
                         &err))
            report_refusal(production, topic->state->id, &err, &errors, result);
    }
}

/* Clients retry a Produce after NOT_ENOUGH_REPLICAS, but give up at a coordinator's errors. */
static bool check_enlisted(const struct request *req, enum kafka_code code, struct err *err) {
    if (code == COORDINATOR_NOT_AVAILABLE || txn_is_stopped(req->shard) ||
        (code == CONCURRENT_TRANSACTIONS && protocol_of(req) < TXN_PROTOCOL_2))
        return fail(err, NOT_ENOUGH_REPLICAS,
                    "the transaction's coordinator cannot tell yet whether the partition is in it");
    if (code == TRANSACTION_ABORTABLE)
        return fail(err,
                    enlisting_code_for_writer(code, req->version >= FIRST_VERSION_WITH_ABORTABLE),
                    "the partition was not added to the transaction");
    return code == NO_ERROR ||
           fail(err, enlisting_code_for_writer(code, true),
                "the transaction's coordinator answered %s", kafka_code_name(code));
}

static void enlisted(struct enlisting *enlisting) {
    struct production *production =
        &CONTAINER_OF(enlisting, struct held_production, enlisting)->production;
    struct request *req = production->req;
    for (size_t i = 0; i < production->held.count; i++) {
        struct held_write *write = &production->held.items[i];
        struct err err;
        if (!check_enlisted(req, enlisting->what.codes[i], &err) ||
            !append_guarded(production, write, &err))
            report_refusal(production, write->topic_id, &err, NULL, write->result);
    }
    ARRAY_FREE(&production->held);
    request_let_pass(req);
    finish(production);
}

static void enlist(const struct production *production) {
    struct request *req = production->req;
    int32_t count = (int32_t)production->held.count;
    struct txn_partition *names = ARENA_ARRAY(req->arena, struct txn_partition, count);
    for (int32_t i = 0; i < count; i++)
        names[i] = production->held.items[i].name;
    const struct batch *batch = &production->held.items->batch;
    struct held_production *held = ARENA_NEW(req->arena, struct held_production);
    held->production = *production;
    held->enlisting = (struct enlisting){
        .what = {production->in->transactional_id,
                 {batch->producer_id, batch->producer_epoch},
                 protocol_of(req),
                 protocol_of(req) < TXN_PROTOCOL_2,
                 names,
                 count},
        .arena = req->arena,
        .done = enlisted,
    };
    request_hold_view(req);
    req->bars_way = true; /* The producer's next batches must not overtake these. */
    enlisting_start(req->shard, &held->enlisting);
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
        enlist(&production);
    else if (!production.is_in_run)
        finish(&production);
}
