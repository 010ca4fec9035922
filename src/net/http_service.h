/* net/http_service.h: an HTTP server whose handler may block, since each connection has a thread.
 * It is for pages and APIs that see little traffic. */
#pragma once

#include "config/properties.h"
#include "net/basic_auth.h"
#include "net/tls_front.h"

enum { HTTP_MAX_BODY_BYTES = 4 * 1024 * 1024 };

struct http_request {
    const char *method;
    const char *target;        /* The path and query as they were sent, escapes and all. */
    struct properties headers; /* Names are in lower case. */
    struct bytes body;
    bool is_body_too_large; /* It has been dropped. */
    bool is_tls;
};

/* Whether the target is this path, with or without a query. */
bool http_target_is(const char *target, const char *path);

/* A zeroed one is empty. */
struct http_response {
    int status;
    struct properties headers;
    struct buffer body;
};

void http_response_free(struct http_response *response);

/* Sets the status, and adds plain text to the body. */
PRINTF_LIKE(3, 4)
void http_reply_text(struct http_response *response, int status, const char *format, ...);

/* What stands before the handler. */
struct http_guard {
    struct tls_source *tls;        /* May be null. The service holds it. */
    const struct basic_auth *auth; /* May be null. It is borrowed until the service is closed. */
    int max_connections, idle_timeout_seconds;
};

struct http_service;
typedef void http_handler(void *context, const struct http_request *request,
                          struct http_response *response);

/* Takes the listening descriptor, also on failure. The handler gets only what the guard lets in,
 * which is also /healthz and /readyz without a login, since a probe has none. */
MUST_USE struct http_service *http_service_open(int listening_fd, struct http_guard guard,
                                                http_handler *handler, void *context,
                                                struct err *err);
/* Waits for the handlers that are running. Takes NULL. */
void http_service_close(struct http_service *service);
