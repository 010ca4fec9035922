#include "admin/operation.h"
#include "base/logger.h"
#include "base/text.h"
#include "client/deadline.h"
#include "connect/rest/call.h"
#include "net/socket.h"

enum {
    BACKLOG = 128,
    MAX_CONNECTIONS = 256,
    IDLE_TIMEOUT_SECONDS = 120,
    REQUEST_TIMEOUT_MS = 90000
};

static void answer(struct rest *rest, const struct rest_listener *listener,
                   const struct http_request *request, struct http_response *response) {
    struct rest_call call = {
        .rest = rest,
        .listener = listener,
        .request = request,
        .response = response,
        .patience = {deadline_in(REQUEST_TIMEOUT_MS)},
        .task = NO_TASK,
    };
    if (rest->is_serving) {
        call.subjects = &rest->subjects;
        call.services = rest->subjects.services;
        call.patience.is_cancelled = rest->subjects.is_stopping;
    }
    call_dispatch(&call);
    if (call.has_turn)
        mutex_unlock(&rest->turn);
    if (call.admin) {
        mutex_lock(&rest->admins_mutex);
        list_remove(&rest->admin_calls, &call.link);
        mutex_unlock(&rest->admins_mutex);
        klamm_admin_close(call.admin);
    }
    config_view_free(&call.view);
    json_decref(call.body);
    arena_free(&call.arena);
}

static void handle(void *context, const struct http_request *request,
                   struct http_response *response) {
    const struct rest_door *door = context;
    answer(door->rest, &door->listener, request, response);
}

static void name_worker(struct rest *rest, const struct address *bound) {
    const struct worker_config *config = rest->config;
    const struct rest_listener *listener = &config->listeners[config->advertised_listener];
    const char *host = listener->address.host;
    bool is_wildcard = !*host || text_equal(host, "0.0.0.0") || text_equal(host, "::");
    int port = address_port(bound);
    rest->local_url = text_printf("%s://%s", rest_scheme(listener->is_https),
                                  host_and_port(is_wildcard ? "localhost" : host, port).text);
    struct address_text own_name;
    if (config->advertised_host && *config->advertised_host) {
        host = config->advertised_host;
    } else if (is_wildcard) {
        own_name = address_own_name();
        host = own_name.text;
    }
    rest->worker_id = text_copy(
        host_and_port(host, config->advertised_port ? config->advertised_port : port).text);
    if (worker_is_distributed(config) && host_is_loopback(listener->address.host) && !is_wildcard &&
        !host_is_loopback(config->client.bootstrap_addresses[0].host))
        LOG_WARN("the REST API listens on loopback, where workers on other machines cannot forward "
                 "requests to it; if the group has any, set `listeners`");
}

static bool open_door(struct rest_door *door, struct address *bound, struct err *err) {
    const struct rest_listener *listener = &door->listener;
    struct http_guard guard = {.auth = door->rest->auth,
                               .max_connections = MAX_CONNECTIONS,
                               .idle_timeout_seconds = IDLE_TIMEOUT_SECONDS};
    if (!guard_open_tls(door->rest->config, listener, &guard.tls, err))
        return false;
    int fd = socket_listen(listener->address.host, listener->address.port, BACKLOG,
                           (struct socket_options){0}, bound, err);
    door->service = fd < 0 ? NULL : http_service_open(fd, guard, handle, door, err);
    shared_unref(guard.tls);
    return door->service != NULL;
}

static const char *key_of(const struct rest_listener *listener) {
    return listener->serves_connectors ? "listeners" : "admin.listeners";
}

struct rest *rest_open(const struct worker_config *config, struct err *err) {
    struct rest *rest = NEW(struct rest);
    rest->config = config;
    mutex_init(&rest->turn);
    mutex_init(&rest->admins_mutex);
    mutex_init(&rest->tls_mutex);
    if (!guard_open_auth(config, &rest->auth, err)) {
        rest_close(rest);
        return NULL;
    }
    for (size_t i = 0; i < config->listener_count; i++) {
        struct rest_door *door = &rest->doors[i];
        *door = (struct rest_door){rest, config->listeners[i]};
        struct address bound;
        if (!open_door(door, &bound, err)) {
            err_add_context(err, "%s", key_of(&door->listener));
            rest_close(rest);
            return NULL;
        }
        if (i == config->advertised_listener)
            name_worker(rest, &bound);
    }
    return rest;
}

bool rest_check(const struct worker_config *config, struct err *err) {
    struct basic_auth *auth;
    bool ok = guard_open_auth(config, &auth, err);
    basic_auth_close(auth);
    for (size_t i = 0; ok && i < config->listener_count; i++) {
        struct tls_source *tls;
        ok = guard_open_tls(config, &config->listeners[i], &tls, err) ||
             err_prefix(err, "%s", key_of(&config->listeners[i]));
        shared_unref(tls);
    }
    return ok;
}

const char *rest_worker_id(const struct rest *rest) { return rest->worker_id; }

const char *rest_local_url(const struct rest *rest) { return rest->local_url; }

void rest_serve(struct rest *rest, struct rest_subjects subjects) {
    rest->subjects = subjects;
    rest->is_serving = true;
}

bool rest_create_connector(struct rest *rest, const json_t *body, struct err *err) {
    struct buffer text = {0};
    json_append(&text, body, 0);
    struct http_request request = {"POST", "/connectors", .body = buffer_bytes(&text)};
    properties_set(&request.headers, "content-type", "application/json");
    if (rest->auth) { /* For the leader, if that is another worker. */
        char *login = basic_auth_own_header(rest->auth);
        properties_set(&request.headers, "authorization", login);
        free(login);
    }
    struct http_response response = {0};
    answer(rest, &rest->config->listeners[0], &request, &response);
    json_t *reply = json_of_bytes(buffer_bytes(&response.body));
    const char *message = json_string_value(json_object_get(reply, "message"));
    bool is_taken = response.status == 409 && message && text_ends_with(message, "already exists");
    bool ok = response.status == 201 || fail(err, is_taken ? TOPIC_ALREADY_EXISTS : INVALID_CONFIG,
                                             "%s", message ? message : "refused");
    json_decref(reply);
    http_response_free(&response);
    properties_free(&request.headers);
    buffer_free(&text);
    return ok;
}

void rest_close(struct rest *rest) {
    if (!rest)
        return;
    mutex_lock(&rest->admins_mutex);
    LIST_EACH(&rest->admin_calls, struct rest_call, call, link)
        admin_interrupt(call->admin);
    mutex_unlock(&rest->admins_mutex);
    for (size_t i = 0; i < COUNT_OF(rest->doors); i++)
        http_service_close(rest->doors[i].service);
    mutex_destroy(&rest->turn);
    mutex_destroy(&rest->admins_mutex);
    mutex_destroy(&rest->tls_mutex);
    shared_unref(rest->tls_to_workers);
    basic_auth_close(rest->auth);
    free(rest->worker_id);
    free(rest->local_url);
    free(rest);
}
