/* net/http.h: a small HTTP server on an event loop, over libmicrohttpd. Threads: its loop's. */
#pragma once

#include "base/buffer.h"
#include "base/err.h"
#include "net/http_guard.h"
#include "os/loop.h"

struct http_server;

/* Answers GET and HEAD of one path. */
struct http_route {
    const char *path;
    const char *content_type;
    void (*write_body)(void *context, struct buffer *body);
    void *context;
};

/* Takes the listening descriptor, also on failure, and copies the routes. */
MUST_USE struct http_server *http_server_open(struct loop *loop, int listening_fd,
                                              struct http_guard guard,
                                              const struct http_route *routes, size_t route_count,
                                              struct err *err);
/* Takes NULL. */
void http_server_close(struct http_server *server);
