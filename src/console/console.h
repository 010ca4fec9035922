/* console/console.h: the web console, which answers at a node's http.listener.
 *
 * It is a client of the cluster like any other, and only reads. Pages are drawn here, and have no
 * script. It has a thread only while someone has a session, and connections only while it draws a
 * page or follows a group.
 * Threads: one to open, start, stop and close it; any number in console_handle(). */
#pragma once

#include "config/broker_config.h"
#include "net/http_service.h"

struct console;

/* One of the node's listeners for brokers and clients, as it is advertised. */
struct console_endpoint {
    const struct listener_config *listener;
    const char *host;
    int port;
};

/* The config is borrowed. */
struct console *console_new(const struct broker_config *config);
/* Once the node serves; until then pages say that it is starting. Returns why the console will
 * show nothing, or NULL. */
const char *console_start(struct console *console, const struct address *http,
                          const struct console_endpoint *endpoints, size_t endpoint_count);
/* An http_handler. */
void console_handle(void *context, const struct http_request *request,
                    struct http_response *response);
/* Cuts short the pages that are being drawn, and refuses more. */
void console_stop(struct console *console);
/* No request may be under way. */
void console_free(struct console *console);
