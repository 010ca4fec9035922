/* net/http_service.h: an HTTP server whose handler may block, since each connection has a thread.
 * It is for APIs that see little traffic; http.h is for pages served from an event loop. */
#pragma once

#include "config/properties.h"
#include "net/http_guard.h"

enum { HTTP_MAX_BODY_BYTES = 4 * 1024 * 1024 };

struct http_request {
    const char *method;
    const char *target;        /* The path and query as they were sent, escapes and all. */
    struct properties headers; /* Names are in lower case. */
    struct bytes body;
    bool is_body_too_large; /* It has been dropped. */
};

/* A zeroed one is empty. */
struct http_response {
    int status;
    struct properties headers;
    struct buffer body;
};

void http_response_free(struct http_response *response);

struct http_service;
typedef void http_handler(void *context, const struct http_request *request,
                          struct http_response *response);

/* Takes the listening descriptor, also on failure. The handler gets only what the guard lets in. */
MUST_USE struct http_service *http_service_open(int listening_fd, struct http_guard guard,
                                                http_handler *handler, void *context,
                                                struct err *err);
/* Waits for the handlers that are running. Takes NULL. */
void http_service_close(struct http_service *service);
