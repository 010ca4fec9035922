#include "connection.h"

#include <poll.h>

enum { IN_FLIGHT = 5, RECEIVE_BYTES = 16 * 1024 };
#define CLIENT_ID "bench"

struct connection *connections_open(const struct options *options, int32_t count) {
    struct connection *connections = NEW_ARRAY(struct connection, count);
    for (int32_t i = 0; i < count; i++)
        connections[i].stream =
            stream_open(options->ports.items[(size_t)i % options->ports.count], options->has_tls);
    return connections;
}

void connections_close(struct connection *connections, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        stream_close(connections[i].stream);
        buffer_free(&connections[i].received);
        buffer_free(&connections[i].requests);
        arena_free(&connections[i].reply_arena);
        ARRAY_FREE(&connections[i].request_ends);
    }
    free(connections);
}

void connection_add_request(struct connection *connection, const struct message_type *type,
                            const void *request) {
    frame_encode_request(type, request, type->versions.max, (int32_t)connection->request_ends.count,
                         CLIENT_ID, &connection->requests);
    ARRAY_PUSH(&connection->request_ends, connection->requests.size);
}

/* Sends requests until `limit` have gone in all, or the socket is full. Those that are due together
 * go in one call, so that the generator's own system calls are not what is measured. */
static void send_up_to(struct connection *connection, int64_t limit) {
    size_t ring_size = connection->request_ends.count;
    const size_t *ends = connection->request_ends.items;
    while (connection->sent_count < limit) {
        size_t next = (size_t)connection->sent_count % ring_size;
        size_t last = MIN(next + (size_t)(limit - connection->sent_count), ring_size) - 1;
        size_t *position = &connection->send_position;
        *position += stream_send(connection->stream, connection->requests.data + *position,
                                 ends[last] - *position);
        for (; next <= last && ends[next] <= *position; next++)
            connection->sent_count++;
        if (next <= last)
            return;
        if (next == ring_size)
            *position = 0;
    }
}

void connection_send_next(struct connection *connection) {
    for (int64_t limit = connection->sent_count + 1; connection->sent_count < limit;)
        send_up_to(connection, limit);
}

void connection_send(struct connection *connection, const struct message_type *type,
                     const void *request) {
    struct buffer frame = {0};
    frame_encode_request(type, request, type->versions.max, 0, CLIENT_ID, &frame);
    for (size_t sent = 0; sent < frame.size;)
        sent += stream_send(connection->stream, frame.data + sent, frame.size - sent);
    buffer_free(&frame);
}

/* Of the next reply, size included; or of that size while it is incomplete. */
static size_t next_reply_bytes(const struct connection *connection) {
    if (connection->received.size - connection->consumed < FRAME_SIZE_BYTES)
        return FRAME_SIZE_BYTES;
    return FRAME_SIZE_BYTES + (uint32_t)load_i32(connection->received.data + connection->consumed);
}

static bool has_reply(const struct connection *connection) {
    return connection->received.size - connection->consumed >= next_reply_bytes(connection);
}

/* A large reply is read only to its end, so that little is left over to be moved. */
static void receive_some(struct connection *connection, bool may_wait) {
    struct buffer *received = &connection->received;
    if (connection->consumed > 0)
        buffer_drop_front(received, connection->consumed);
    connection->consumed = 0;
    size_t reply_bytes = next_reply_bytes(connection);
    size_t wanted = reply_bytes > RECEIVE_BYTES ? reply_bytes - received->size : RECEIVE_BYTES;
    stream_receive(connection->stream, received, wanted, may_wait);
}

static const void *take_reply(struct connection *connection, const struct message_type *type,
                              int32_t *correlation_id) {
    size_t size = next_reply_bytes(connection);
    const uint8_t *frame = connection->received.data + connection->consumed;
    connection->consumed += size;
    struct reader reader =
        reader_of((struct bytes){frame + FRAME_SIZE_BYTES, size - FRAME_SIZE_BYTES});
    arena_free(&connection->reply_arena);
    void *reply = layout_new(type->layout, &connection->reply_arena, 1);
    struct err err;
    if (!frame_decode_response_header(type, &reader, type->versions.max, correlation_id, &err) ||
        !message_decode(type, &reader, type->versions.max, &connection->reply_arena, reply, &err))
        die("decoding a reply: %s", err.message);
    return reply;
}

const void *connection_receive(struct connection *connection, const struct message_type *type) {
    while (!has_reply(connection))
        receive_some(connection, true);
    int32_t correlation_id;
    return take_reply(connection, type, &correlation_id);
}

static void check_replies(const struct pipeline *pipeline, int32_t index) {
    struct connection *connection = &pipeline->connections[index];
    for (; has_reply(connection); connection->answered_count++) {
        int32_t correlation_id;
        const void *reply = take_reply(connection, pipeline->reply_type, &correlation_id);
        if (correlation_id != connection->answered_count % (int64_t)connection->request_ends.count)
            die("a reply came out of order");
        pipeline->check(pipeline->context, index, connection->answered_count, reply);
    }
}

void pipeline_run(const struct pipeline *pipeline, int64_t count) {
    struct pollfd *polls = NEW_ARRAY(struct pollfd, pipeline->connection_count);
    int64_t goal = pipeline->connections[0].answered_count + count;
    for (;;) {
        bool is_done = true;
        for (int32_t i = 0; i < pipeline->connection_count; i++) {
            struct connection *connection = &pipeline->connections[i];
            if (polls[i].revents & ~POLLOUT) {
                receive_some(connection, false);
                check_replies(pipeline, i);
            }
            int64_t limit = MIN(connection->answered_count + IN_FLIGHT, goal);
            if (polls[i].revents != 0 || polls[i].events == 0)
                send_up_to(connection, limit);
            polls[i].fd = connection->stream.fd;
            polls[i].events = connection->sent_count < limit ? POLLIN | POLLOUT : POLLIN;
            is_done &= connection->answered_count == goal;
        }
        if (is_done)
            break;
        if (poll(polls, (nfds_t)pipeline->connection_count, PATIENCE_S * 1000) <= 0)
            die("the broker has been silent for %d s", PATIENCE_S);
    }
    free(polls);
}
