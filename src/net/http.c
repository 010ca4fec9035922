#include "net/http.h"

#include "base/list.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <unistd.h>

enum { MAX_CONNECTIONS = 128, IDLE_TIMEOUT_SECONDS = 30 };

struct http_server {
    struct loop *loop;
    struct MHD_Daemon *daemon;
    struct watch *watch;
    struct timer timer;
    struct http_route *routes;
    size_t route_count;
    const struct basic_auth *auth;
    struct list delays;
    struct tls_front *front;
    int arrival_fds[2]; /* A pipe, by which connections come from the front's thread. */
    struct watch *arrival_watch;
};

struct arrival {
    int fd;
    struct address peer;
};

/* A connection that is suspended after a failed login. */
struct delay {
    struct link link;
    struct timer timer;
    struct http_server *server;
    struct MHD_Connection *connection;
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
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, BASIC_AUTH_CHALLENGE);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static void run_daemon(void *context, int events);

static void end_delay(struct delay *delay) {
    timer_stop(delay->server->loop, &delay->timer);
    list_remove(&delay->server->delays, &delay->link);
    MHD_resume_connection(delay->connection);
    free(delay);
}

static void delay_fired(struct timer *timer) {
    struct delay *delay = CONTAINER_OF(timer, struct delay, timer);
    struct http_server *server = delay->server;
    end_delay(delay);
    run_daemon(server, 0);
}

static void begin_delay(struct http_server *server, struct MHD_Connection *connection) {
    struct delay *delay = NEW(struct delay);
    *delay = (struct delay){.server = server, .connection = connection};
    list_append(&server->delays, &delay->link);
    timer_start(server->loop, &delay->timer, server->auth->failure_delay_ms, delay_fired);
    MHD_suspend_connection(connection);
}

/* A request has a state only once its login has failed. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request_state) {
    (void)version, (void)upload, (void)upload_size;
    struct http_server *server = context;
    const char *header =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    enum login_verdict login =
        *request_state ? LOGIN_MISSING : basic_auth_judge(server->auth, header, peer);
    if (login == LOGIN_FAILED) {
        *request_state = server;
        begin_delay(server, connection);
        return MHD_YES;
    }
    if (login != LOGIN_ACCEPTED)
        return respond(connection, MHD_HTTP_UNAUTHORIZED, "text/plain",
                       bytes_of_text(BASIC_AUTH_REFUSAL));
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

static void send_arrival(void *context, int fd, const struct address *peer) {
    const struct http_server *server = context;
    struct arrival arrival = {fd, *peer};
    if (write(server->arrival_fds[1], &arrival, sizeof(arrival)) != sizeof(arrival))
        file_close(fd);
}

static bool receive_arrival(const struct http_server *server, struct arrival *arrival) {
    return read(server->arrival_fds[0], arrival, sizeof(*arrival)) == sizeof(*arrival);
}

/* The library closes the descriptor if it has no room. */
static void take_arrival(void *context, int events) {
    struct http_server *server = context;
    struct arrival arrival;
    if (receive_arrival(server, &arrival))
        MHD_add_connection(server->daemon, arrival.fd, &arrival.peer.any, arrival.peer.size);
    run_daemon(server, events);
}

/* Takes the descriptor. */
static bool open_front(struct http_server *server, int listening_fd, struct tls_source *tls,
                       struct err *err) {
    if (pipe2(server->arrival_fds, O_NONBLOCK | O_CLOEXEC) != 0) {
        fail_errno(err, NETWORK_EXCEPTION, "cannot start the HTTP server");
        file_close(listening_fd);
        return false;
    }
    server->arrival_watch = watch_new(server->loop, server->arrival_fds[0], take_arrival, server);
    watch_set(server->arrival_watch, WATCH_READ);
    server->front = tls_front_open(listening_fd, tls, MAX_CONNECTIONS, send_arrival, server, err);
    return server->front != NULL;
}

static bool start_daemon(struct http_server *server, int listening_fd, struct err *err) {
    struct MHD_OptionItem own_socket[] = {{MHD_OPTION_LISTEN_SOCKET, listening_fd},
                                          {MHD_OPTION_END}};
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (server->front ? MHD_USE_NO_LISTEN_SOCKET : 0),
        0, NULL, NULL, handle, server, MHD_OPTION_ARRAY, &own_socket[server->front != NULL],
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_TIMEOUT_SECONDS, MHD_OPTION_END);
    if (!server->daemon)
        return fail_errno(err, NETWORK_EXCEPTION, "cannot start the HTTP server");
    int epoll_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    server->watch = watch_new(server->loop, epoll_fd, run_daemon, server);
    watch_set(server->watch, WATCH_READ);
    return true;
}

struct http_server *http_server_open(struct loop *loop, int listening_fd, struct http_guard guard,
                                     const struct http_route *routes, size_t route_count,
                                     struct err *err) {
    struct http_server *server = NEW(struct http_server);
    *server = (struct http_server){
        .loop = loop,
        .routes = memory_copy(routes, route_count * sizeof(*routes)),
        .route_count = route_count,
        .auth = guard.auth,
        .arrival_fds = {-1, -1},
    };
    if ((!guard.tls || open_front(server, listening_fd, guard.tls, err)) &&
        start_daemon(server, listening_fd, err))
        return server;
    http_server_close(server);
    return NULL;
}

void http_server_close(struct http_server *server) {
    if (!server)
        return;
    tls_front_close(server->front);
    for (struct arrival arrival; server->arrival_watch && receive_arrival(server, &arrival);)
        file_close(arrival.fd);
    watch_free(server->arrival_watch);
    file_close(server->arrival_fds[0]);
    file_close(server->arrival_fds[1]);
    LIST_EACH(&server->delays, struct delay, delay, link)
        end_delay(delay); /* The library will not stop with a connection suspended. */
    timer_stop(server->loop, &server->timer);
    watch_free(server->watch);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    free(server->routes);
    free(server);
}
