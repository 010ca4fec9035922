#include "net/http_service.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signal_stack.h"
#include "os/thread.h"

#include <ctype.h>
#include <microhttpd.h>

struct http_service {
    struct MHD_Daemon *daemon;
    http_handler *handler;
    void *context;
    const struct basic_auth *auth;
    bool is_tls;
    struct tls_front *front;

    pthread_mutex_t mutex; /* These three cut short the delay after a failed login. */
    pthread_cond_t closing;
    bool is_closing;
};

/* A request that is coming in. */
struct upload {
    char *target;
    struct buffer body;
    bool has_headers, is_too_large;
    enum login_verdict login;
};

bool http_target_is(const char *target, const char *path) {
    return text_starts_with(target, path) && strcspn(target, "?") == strlen(path);
}

void http_reply_text(struct http_response *response, int status, const char *format, ...) {
    response->status = status;
    properties_set(&response->headers, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain");
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&response->body, format, arguments);
    va_end(arguments);
}

void http_response_free(struct http_response *response) {
    properties_free(&response->headers);
    buffer_free(&response->body);
}

/* This is the one callback that sees the target before its escapes are undone. */
static void *begin_request(void *context, const char *target, struct MHD_Connection *connection) {
    (void)context, (void)connection;
    signal_stack_ensure(); /* The library started this thread. */
    struct upload *upload = NEW(struct upload);
    upload->target = text_copy(target ? target : "");
    return upload;
}

static void end_request(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode code) {
    (void)context, (void)connection, (void)code;
    struct upload *upload = *state;
    if (upload) {
        buffer_free(&upload->body);
        free(upload->target);
    }
    free(upload);
    *state = NULL;
}

static enum MHD_Result take_header(void *headers, enum MHD_ValueKind kind, const char *name,
                                   const char *value) {
    (void)kind;
    char *key = text_copy(name);
    for (char *next = key; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    properties_set(headers, key, value ? value : "");
    free(key);
    return MHD_YES;
}

static enum MHD_Result send_response(struct MHD_Connection *connection,
                                     const struct http_response *ours) {
    struct MHD_Response *theirs =
        MHD_create_response_from_buffer(ours->body.size, ours->body.data, MHD_RESPMEM_MUST_COPY);
    if (!theirs)
        return MHD_NO;
    for (size_t i = 0; i < ours->headers.entries.count; i++)
        MHD_add_response_header(theirs, ours->headers.entries.items[i].key,
                                ours->headers.entries.items[i].value);
    enum MHD_Result result = MHD_queue_response(connection, (unsigned)ours->status, theirs);
    MHD_destroy_response(theirs);
    return result;
}

static bool promises_too_much(struct MHD_Connection *connection) {
    const char *length =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);
    int64_t size_bytes;
    /* A little too much is read and dropped, since a client may not look for an answer sooner. */
    return length && text_to_i64(length, &size_bytes) &&
           size_bytes > 16 * (int64_t)HTTP_MAX_BODY_BYTES;
}

static enum login_verdict judge_login(struct http_service *service,
                                      struct MHD_Connection *connection) {
    enum login_verdict verdict = basic_auth_judge(
        service->auth,
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION),
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    if (verdict != LOGIN_FAILED)
        return verdict;
    int64_t until_ms = clock_now_ms() + service->auth->failure_delay_ms;
    mutex_lock(&service->mutex);
    while (!service->is_closing && condition_wait(&service->closing, &service->mutex, until_ms))
        continue;
    mutex_unlock(&service->mutex);
    return verdict;
}

static void ask_for_login(struct http_response *response) {
    http_reply_text(response, MHD_HTTP_UNAUTHORIZED, BASIC_AUTH_REFUSAL);
    properties_set(&response->headers, MHD_HTTP_HEADER_WWW_AUTHENTICATE, BASIC_AUTH_CHALLENGE);
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **state) {
    (void)path, (void)version;
    struct http_service *service = context;
    struct upload *upload = *state;
    if (!upload->has_headers) {
        upload->has_headers = true;
        bool is_probe =
            http_target_is(upload->target, "/healthz") || http_target_is(upload->target, "/readyz");
        upload->login = is_probe ? LOGIN_ACCEPTED : judge_login(service, connection);
        if (!(upload->is_too_large = promises_too_much(connection)))
            return MHD_YES;
    } else if (*size > 0) {
        upload->is_too_large |= upload->body.size + *size > HTTP_MAX_BODY_BYTES;
        if (!upload->is_too_large && upload->login == LOGIN_ACCEPTED)
            buffer_append(&upload->body, data, *size);
        *size = 0;
        return MHD_YES;
    }
    struct http_request request = {
        .method = method,
        .target = upload->target,
        .body = upload->is_too_large ? EMPTY_BYTES : buffer_bytes(&upload->body),
        .is_body_too_large = upload->is_too_large,
        .is_tls = service->is_tls,
    };
    MHD_get_connection_values(connection, MHD_HEADER_KIND, take_header, &request.headers);
    struct http_response response = {0};
    if (upload->login == LOGIN_ACCEPTED)
        service->handler(service->context, &request, &response);
    else
        ask_for_login(&response);
    enum MHD_Result result = send_response(connection, &response);
    http_response_free(&response);
    properties_free(&request.headers);
    return result;
}

/* The library closes the descriptor if it has no room. */
static void take_connection(void *service, int fd, const struct address *peer) {
    MHD_add_connection(((struct http_service *)service)->daemon, fd, &peer->any, peer->size);
}

struct http_service *http_service_open(int listening_fd, struct http_guard guard,
                                       http_handler *handler, void *context, struct err *err) {
    struct http_service *service = NEW(struct http_service);
    *service = (struct http_service){NULL, handler, context, guard.auth, guard.tls != NULL};
    mutex_init(&service->mutex);
    condition_init(&service->closing);
    struct MHD_OptionItem own_socket[] = {{MHD_OPTION_LISTEN_SOCKET, listening_fd},
                                          {MHD_OPTION_END}};
    service->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
            (guard.tls ? MHD_USE_NO_LISTEN_SOCKET : 0),
        0, NULL, NULL, handle, service, MHD_OPTION_ARRAY, &own_socket[guard.tls != NULL],
        MHD_OPTION_URI_LOG_CALLBACK, begin_request, NULL, MHD_OPTION_NOTIFY_COMPLETED, end_request,
        NULL, MHD_OPTION_CONNECTION_LIMIT, (unsigned)guard.max_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)guard.idle_timeout_seconds, MHD_OPTION_END);
    if (!service->daemon) {
        fail_errno(err, NETWORK_EXCEPTION, "cannot start the HTTP server");
        file_close(guard.tls ? listening_fd : -1);
    } else if (!guard.tls ||
               (service->front = tls_front_open(listening_fd, guard.tls, guard.max_connections,
                                                take_connection, service, err))) {
        return service;
    }
    http_service_close(service);
    return NULL;
}

void http_service_close(struct http_service *service) {
    if (!service)
        return;
    mutex_lock(&service->mutex);
    service->is_closing = true;
    pthread_cond_broadcast(&service->closing);
    mutex_unlock(&service->mutex);
    tls_front_close(service->front);
    if (service->daemon)
        MHD_stop_daemon(service->daemon);
    condition_destroy(&service->closing);
    mutex_destroy(&service->mutex);
    free(service);
}
