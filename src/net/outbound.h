/* net/outbound.h: a connection to one broker. It connects when it has something to send, agrees on
 * versions, logs in, and again before its session ends, and pipelines requests. Any failure ends
 * every exchange on it, and the next one connects again; retrying is the caller's business.
 * Threads: its loop's. */
#pragma once

#include "net/credentials.h"
#include "net/socket.h"
#include "os/pool.h"
#include "protocol/message.h"

struct outbound;

struct outbound_options {
    const char *host, *client_id; /* Both are copied. */
    int port;
    int64_t connect_timeout_ms; /* For the name lookup, and for each address that it gives. */
    int32_t max_response_bytes;
    struct socket_options socket;
    const struct credentials *credentials; /* NULL for plaintext. It takes a reference. */
    /* After a reply with a throttle_time_ms, nothing is sent until that has passed (KIP-219). */
    bool obeys_throttles;
    bool is_mute; /* It sends nothing, and so shows only whether something listens. */
};

/* A request and its response. It and all that it points to must last until `done` is called. */
struct exchange {
    const struct message_type *request_type, *response_type; /* No response type: no reply comes. */
    struct version_range versions; /* The newest of these that the broker has is used. */
    const void *request;
    void *response;
    struct arena *arena; /* Gets everything that the response points to. */
    bool borrows_reply;  /* But for bytes and records, which then last only until `done` returns. */
    int64_t timeout_ms;  /* It does not run while the broker throttles the connection. */
    int64_t deadline_ms; /* Unless it is 0, it ends that wait too. */
    /* Never called from inside outbound_send(). It may send again, but not free the outbound. */
    void (*done)(struct exchange *exchange);

    /* The outcome. The codes are NETWORK_EXCEPTION, REQUEST_TIMED_OUT and UNSUPPORTED_VERSION;
     * SASL_AUTHENTICATION_FAILED if either end does not accept the other, by TLS too; and
     * THROTTLING_QUOTA_EXCEEDED if it was held back until its deadline. */
    bool has_failed;
    bool was_sent;    /* If so and it failed, the broker may have acted on it. */
    bool was_refused; /* Nothing listens at the address. */
    struct err err;

    /* The rest is the outbound's. */
    struct outbound *outbound;
    struct link link;
    struct timer timer;
    int64_t due_ms;
    int version;
    int32_t correlation_id;
};

/* The members that name an API, for an initializer: {EXCHANGE(heartbeat, 0, 4, &in, &out), ...}. */
#define EXCHANGE(api, min_version, max_version, request_pointer, response_pointer)                 \
    .request_type = &api##_request_type, .response_type = &api##_response_type,                    \
    .versions = {min_version, max_version},                                                        \
    .request = _Generic(request_pointer, struct api##_request *: (request_pointer)),               \
    .response = _Generic(response_pointer, struct api##_response *: (response_pointer))

/* Names are looked up on the pool. */
struct outbound *outbound_new(struct loop *loop, struct pool *pool,
                              const struct outbound_options *options);
/* Fails the exchanges that are left. Takes NULL. A lookup under way is released on the loop, once
 * the pool has finished it. */
void outbound_free(struct outbound *outbound);

void outbound_send(struct outbound *outbound, struct exchange *exchange);
/* Closes the connection and fails every exchange on it with `why`, before it returns. */
void outbound_reset(struct outbound *outbound, const struct err *why);
