/* Connection N commits offsets of partition N for the group "bench-N", whose coordinator must be
 * ready. */
#include "rounds.h"
#include "schema/offset_commit.h"
#include "schema/offset_fetch.h"

#include <inttypes.h>

enum { RING_SIZE = 251 }; /* Each request commits its index in the ring. */

static const char *group_id(int32_t index, struct arena *arena) {
    return arena_printf(arena, "bench-%d", index);
}

static void add_requests(const struct options *options, struct connection *connection,
                         int32_t index) {
    struct arena arena = {0};
    struct offset_commit_request_partition partition = {.partition_index = index,
                                                        .committed_metadata = ""};
    struct offset_commit_request_topic topic = {
        .topic_id = options->topic_id, .partitions = &partition, .partition_count = 1};
    struct offset_commit_request request = offset_commit_request_defaults;
    request.group_id = group_id(index, &arena);
    request.topics = &topic;
    request.topic_count = 1;
    for (; partition.committed_offset < RING_SIZE; partition.committed_offset++)
        connection_add_request(connection, &offset_commit_request_type, &request);
    arena_free(&arena);
}

static void check(const void *context, int32_t connection, int64_t number, const void *reply) {
    (void)context, (void)connection, (void)number;
    const struct offset_commit_response *response = reply;
    if (response->topic_count != 1 || response->topics[0].partition_count != 1)
        die("an OffsetCommit reply is not for the one partition that was sent");
    expect_success("OffsetCommit", response->topics[0].partitions[0].error_code);
}

static void read_back(struct connection *connection, int32_t index) {
    struct arena arena = {0};
    struct offset_fetch_request_group group = {
        .group_id = group_id(index, &arena), .member_epoch = -1, .topic_count = -1};
    struct offset_fetch_request request = {.groups = &group, .group_count = 1};
    connection_send(connection, &offset_fetch_request_type, &request);
    const struct offset_fetch_response *reply =
        connection_receive(connection, &offset_fetch_response_type);
    int64_t expected = (connection->answered_count - 1) % RING_SIZE;
    if (reply->group_count != 1 || reply->groups[0].topic_count != 1 ||
        reply->groups[0].topics[0].partition_count != 1 ||
        reply->groups[0].topics[0].partitions[0].committed_offset != expected)
        die("group %s does not hold just its last commit, %" PRId64, group.group_id, expected);
    arena_free(&arena);
}

void run_commit(const struct options *options) {
    struct connection *connections = connections_open(options, options->connections);
    for (int32_t i = 0; i < options->connections; i++)
        add_requests(options, &connections[i], i);
    struct pipeline pipeline = {connections, options->connections, &offset_commit_response_type,
                                check, NULL};
    run_rounds(options, &pipeline, 0);
    for (int32_t i = 0; i < options->connections; i++)
        read_back(&connections[i], i);
    connections_close(connections, options->connections);
}
