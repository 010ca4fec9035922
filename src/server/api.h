/* server/api.h: what the server needs to know about an API. The rows are in api/table.def. */
#pragma once

#include "protocol/frame.h"

enum api_listeners { ON_BROKER = 1, ON_CONTROLLER = 2 };

struct request;
struct controller_call;

struct api {
    const char *name; /* As Kafka spells it. */
    const struct message_type *request_type, *response_type;
    struct version_range versions;
    bool advertises_from_zero; /* Although the versions below `versions` are refused. */
    unsigned listeners;
    /* The handler is done with the request's bytes and records when it returns, so the frame is not
     * copied; and such a request may start while others of its API are still parked. */
    bool streams;
    bool (*needs_placer)(const void *in); /* NULL if no request does. */
    /* May be null. It sees a request for the controller first, and ends it or calls
     * request_relay(). */
    void (*screen)(struct request *req, const void *in);
    const char *doc;
    /* One of the two: on the connection's loop, or on the controller's. */
    void (*handle)(struct request *req, const void *in);
    void *(*decide)(struct controller_call *call, const void *in);
};

struct api_table {
    const struct api *by_key[API_KEY_LIMIT];
};
