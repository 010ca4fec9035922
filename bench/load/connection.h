/* A connection to the broker, used one request at a time or as a pipeline of prebuilt ones. Every
 * API is spoken at its newest version, as a current client would. */
#pragma once

#include "load.h"
#include "protocol/frame.h"
#include "stream.h"

struct connection {
    struct stream stream;
    struct buffer received;
    size_t consumed; /* Of `received`. */
    struct arena reply_arena;

    /* The prebuilt requests, which are sent in a ring. Each has its index as its correlation id. */
    struct buffer requests;
    ARRAY(size_t) request_ends;
    int64_t sent_count, answered_count;
    size_t send_position;
};

/* To each of the options' ports in turn. */
struct connection *connections_open(const struct options *options, int32_t count);
void connections_close(struct connection *connections, int32_t count);

void connection_add_request(struct connection *connection, const struct message_type *type,
                            const void *request);
/* Sends the next of the prebuilt requests. */
void connection_send_next(struct connection *connection);
/* Sends a request that is not one of them. */
void connection_send(struct connection *connection, const struct message_type *type,
                     const void *request);
/* Waits for the reply to either, which lasts until the next. */
const void *connection_receive(struct connection *connection, const struct message_type *type);

struct pipeline {
    struct connection *connections;
    int32_t connection_count;
    const struct message_type *reply_type;
    /* `number` counts that connection's requests since it was opened. */
    void (*check)(const void *context, int32_t connection, int64_t number, const void *reply);
    const void *context;
};

/* Has `count` more requests answered on each connection, with five in flight on each. */
void pipeline_run(const struct pipeline *pipeline, int64_t count);
