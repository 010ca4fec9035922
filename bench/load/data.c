#include "data.h"

#include "protocol/batch.h"

#include <inttypes.h>

enum { ACKS_ALL = -1, TIMEOUT_MS = 30 * 1000 };

static void check_produced(const void *context, int32_t connection, int64_t number,
                           const void *reply) {
    (void)connection;
    const struct options *options = context;
    const struct produce_response *response = reply;
    if (response->response_count != 1 ||
        response->responses[0].partition_response_count != options->partitions)
        die("a Produce reply is not for the partitions that were sent");
    for (int32_t i = 0; i < options->partitions; i++) {
        const struct produce_response_partition *result =
            &response->responses[0].partition_responses[i];
        expect_success("Produce", result->error_code);
        if (options->shares_partition ? result->base_offset < number * options->records
                                      : result->base_offset != number * options->records)
            die("batch %" PRId64 " of partition %d was given offset %" PRId64, number,
                result->index, result->base_offset);
    }
}

static void add_produce_requests(struct connection *connection, const struct payload *payload,
                                 int32_t first_partition) {
    const struct options *options = payload->options;
    struct produce_request_topic topic = {
        .topic_id = options->topic_id,
        .partition_data = NEW_ARRAY(struct produce_request_partition, options->partitions),
        .partition_data_count = options->partitions,
    };
    struct produce_request request = {
        .acks = ACKS_ALL, .timeout_ms = TIMEOUT_MS, .topic_data = &topic, .topic_data_count = 1};
    for (int number = 0; number < PAYLOAD_RING_SIZE; number++) {
        for (int32_t i = 0; i < options->partitions; i++) {
            struct bytes batch = payload_batch(payload, first_partition + i, number);
            topic.partition_data[i] = (struct produce_request_partition){
                .index = first_partition + i, .records = {.data = batch.data, .size = batch.size}};
        }
        connection_add_request(connection, &produce_request_type, &request);
    }
    free(topic.partition_data);
}

struct pipeline produce_pipeline(const struct payload *payload) {
    const struct options *options = payload->options;
    struct connection *connections = connections_open(options, options->connections);
    for (int32_t i = 0; i < options->connections; i++)
        add_produce_requests(&connections[i], payload,
                             options->shares_partition ? 0 : i * options->partitions);
    return (struct pipeline){connections, options->connections, &produce_response_type,
                             check_produced, options};
}

const struct fetch_request *fetch_request_for(const struct options *options, int32_t partition,
                                              int64_t offset, int32_t max_bytes,
                                              struct arena *arena) {
    struct fetch_request *request = fetch_request_new(arena);
    request->max_wait_ms = TIMEOUT_MS;
    request->min_bytes = 1;
    request->topic_count = 1;
    struct fetch_request_topic *topic = request->topics = fetch_request_topic_new(arena, 1);
    topic->topic_id = options->topic_id;
    topic->partition_count = 1;
    topic->partitions = fetch_request_partition_new(arena, 1);
    topic->partitions->partition = partition;
    topic->partitions->fetch_offset = offset;
    topic->partitions->partition_max_bytes = max_bytes;
    return request;
}

const struct fetch_response_partition *fetched_partition(const struct fetch_response *reply) {
    expect_success("Fetch", reply->error_code);
    if (reply->response_count != 1 || reply->responses[0].partition_count != 1)
        die("a Fetch reply is not for the one partition that was asked for");
    expect_success("Fetch", reply->responses[0].partitions[0].error_code);
    return &reply->responses[0].partitions[0];
}

/* A broker may change only what comes before the magic byte: the offset and the leader epoch. */
static bool is_same_batch(struct bytes stored, struct bytes sent) {
    return stored.size == sent.size &&
           memcmp(stored.data + BATCH_MAGIC_POSITION, sent.data + BATCH_MAGIC_POSITION,
                  sent.size - BATCH_MAGIC_POSITION) == 0;
}

int64_t check_fetched(const struct payload *payload, int32_t partition, int64_t number,
                      const struct fetch_response *reply) {
    struct records records = fetched_partition(reply)->records;
    struct bytes rest = {records.data, records.size};
    int64_t next = number;
    for (struct batch batch; batch_is_whole(rest); next++) {
        struct err err;
        if (!batch_parse(rest, &batch, &err) ||
            batch.base_offset != next * payload->options->records ||
            !is_same_batch(batch_bytes(&batch), payload_batch(payload, partition, next)))
            die("batch %" PRId64 " of partition %d is not what was sent", next, partition);
        rest = (struct bytes){rest.data + batch.size_bytes, rest.size - (size_t)batch.size_bytes};
    }
    if (next == number)
        die("batch %" PRId64 " of partition %d is missing", number, partition);
    return next - number;
}

void read_back(const struct payload *payload, int64_t batch_count) {
    const struct options *options = payload->options;
    struct connection *connections = connections_open(options, options->connections);
    int32_t count = options->shares_partition ? 1 : options->connections * options->partitions;
    for (int32_t index = 0; index < count; index++) {
        struct connection *connection = &connections[index / options->partitions];
        for (int64_t number = 0; number < batch_count;) {
            struct arena arena = {0};
            connection_send(connection, &fetch_request_type,
                            fetch_request_for(options, index, number * options->records,
                                              options->fetch_bytes, &arena));
            arena_free(&arena);
            const struct fetch_response *reply =
                connection_receive(connection, &fetch_response_type);
            int64_t end_offset = fetched_partition(reply)->high_watermark;
            if (end_offset != batch_count * options->records)
                die("partition %d ends at %" PRId64 ", not %" PRId64, index, end_offset,
                    batch_count * options->records);
            number += check_fetched(payload, index, number, reply);
        }
    }
    connections_close(connections, options->connections);
}
