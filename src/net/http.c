#include "net/http.h"

#include "base/text.h"

#include <microhttpd.h>

enum { MAX_CONNECTIONS = 128, IDLE_TIMEOUT_SECONDS = 30 };

struct http_server {
    struct loop *loop;
    struct MHD_Daemon *daemon;
    struct watch *watch;
    struct timer timer;
    struct http_route *routes;
    size_t route_count;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
                               const char *content_type, struct bytes body) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request_state) {
    (void)version, (void)upload, (void)upload_size, (void)request_state;
    const struct http_server *server = context;
    for (size_t i = 0; i < server->route_count; i++) {
        const struct http_route *route = &server->routes[i];
        if (!text_equal(path, route->path))
            continue;
        if (!text_equal(method, MHD_HTTP_METHOD_GET) && !text_equal(method, MHD_HTTP_METHOD_HEAD))
            return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "text/plain",
                           bytes_of_text("This page can only be read.\n"));
        struct buffer body = {0};
        route->write_body(route->context, &body);
        enum MHD_Result result =
            respond(connection, MHD_HTTP_OK, route->content_type, buffer_bytes(&body));
        buffer_free(&body);
        return result;
    }
    return respond(connection, MHD_HTTP_NOT_FOUND, "text/plain",
                   bytes_of_text("There is no such page.\n"));
}

static void timer_fired(struct timer *timer);

/* The library's sockets are edge-triggered, so its timeout must be obeyed even when it is zero. */
static void run_daemon(void *context, int events) {
    (void)events;
    struct http_server *server = context;
    MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(server->daemon, &timeout_ms) == MHD_YES)
        timer_start(server->loop, &server->timer, (int64_t)MIN(timeout_ms, INT32_MAX), timer_fired);
}

static void timer_fired(struct timer *timer) {
    run_daemon(CONTAINER_OF(timer, struct http_server, timer), 0);
}

struct http_server *http_server_open(struct loop *loop, int listening_fd,
                                     const struct http_route *routes, size_t route_count,
                                     struct err *err) {
    struct http_server *server = NEW(struct http_server);
    server->loop = loop;
    server->routes = memory_copy(routes, route_count * sizeof(*routes));
    server->route_count = route_count;
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, handle, server, MHD_OPTION_LISTEN_SOCKET, listening_fd,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_TIMEOUT_SECONDS, MHD_OPTION_END);
    if (!server->daemon) {
        fail_errno(err, NETWORK_EXCEPTION, "cannot start the HTTP server");
        http_server_close(server);
        return NULL;
    }
    int epoll_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    server->watch = watch_new(loop, epoll_fd, run_daemon, server);
    watch_set(server->watch, WATCH_READ);
    return server;
}

void http_server_close(struct http_server *server) {
    if (!server)
        return;
    timer_stop(server->loop, &server->timer);
    watch_free(server->watch);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    free(server->routes);
    free(server);
}
