/* From a request to its handler, through all that HTTP and the route's flags ask for. */
#include "base/text.h"
#include "connect/rest/call.h"
#include "net/address.h"

#include <strings.h>

enum route_flag { BODY = 1, CHANGE = 2, ADMIN = 4, WHILE_STARTING = 8, TEXT = 16 };

static const struct route {
    const char *method, *path;
    void (*handle)(struct rest_call *call);
    int flags;
} routes[] = {
#define ROUTE(method, path, handler, flags) {method, path, rest_##handler, flags},
#include "connect/rest/routes.def"
};

/* The path is split before its escapes are undone, so that a name may hold a slash. */
static bool match_path(struct rest_call *call, const char *pattern, const char *path) {
    call->task = NO_TASK;
    for (;; pattern++, path++) {
        size_t wanted = strcspn(pattern, "/"), length = strcspn(path, "/");
        const char *segment = url_decode(path, length, &call->arena);
        if (!segment)
            return false;
        if (*pattern == '*' && length > 0)
            call->name = segment;
        else if (*pattern == '#'
                     ? !text_to_i32(segment, &call->task)
                     : strlen(segment) != wanted || strncmp(segment, pattern, wanted) != 0)
            return false;
        pattern += wanted;
        path += length;
        if (!*pattern || !*path)
            return !*pattern && !*path;
    }
}

static void allow_origin(struct rest_call *call) {
    const struct worker_config *config = call->rest->config;
    const char *origin = properties_get(&call->request->headers, "origin");
    if (!origin || !(text_list_holds(config->allowed_origins, origin) ||
                     text_list_holds(config->allowed_origins, "*")))
        return;
    struct properties *headers = &call->response->headers;
    properties_set(headers, "Access-Control-Allow-Origin", origin);
    properties_set(headers, "Access-Control-Allow-Methods",
                   *config->allowed_methods ? config->allowed_methods : "GET,POST,HEAD");
    properties_set(headers, "Access-Control-Allow-Headers",
                   "X-Requested-With,Content-Type,Accept,Origin");
    properties_set(headers, "Vary", "Origin");
}

static const struct route *find_route(struct rest_call *call) {
    const struct rest_listener *listener = call->listener;
    const char *target = call->request->target, *method = call->request->method;
    size_t length = strcspn(target, "?");
    if (*target != '/' || !url_decode(target, length, &call->arena)) {
        reply_error(call, 400, "The path is malformed");
        return NULL;
    }
    const char *path = arena_text_n(&call->arena, target + 1,
                                    length - 1 - (length > 1 && target[length - 1] == '/'));
    const char *allowed = "";
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        bool is_served =
            route->flags & ADMIN ? listener->serves_admin : listener->serves_connectors;
        if (!is_served || !match_path(call, route->path, path))
            continue;
        bool is_get = text_equal(route->method, "GET");
        if (text_equal(route->method, method) || (is_get && text_equal(method, "HEAD")))
            return route;
        allowed =
            arena_printf(&call->arena, "%s%s%s, ", allowed, is_get ? "HEAD, " : "", route->method);
    }
    if (!*allowed) {
        reply_error(call, 404, "HTTP 404 Not Found");
        return NULL;
    }
    allowed = arena_printf(&call->arena, "%sOPTIONS", allowed);
    char *compact = arena_text(&call->arena, allowed), *end = compact;
    for (const char *next = allowed; (*end = *next); next++)
        end += *next != ' ';
    properties_set(&call->response->headers, "Allow", compact);
    if (!text_equal(method, "OPTIONS")) {
        reply_error(call, 405, "HTTP 405 Method Not Allowed");
        return NULL;
    }
    call->response->status = 200;
    properties_set(&call->response->headers, "Content-Type", "text/plain");
    buffer_printf(&call->response->body, "%s", allowed);
    return NULL;
}

/* A web page can point a name of its own at 127.0.0.1, and then use a worker that its owner takes
 * for private. Whoever sets `listeners` may have a proxy, so this is for the default alone. */
static bool check_host(struct rest_call *call) {
    const char *host = properties_get(&call->request->headers, "host");
    if (!host || properties_find(&call->rest->config->properties, "listeners"))
        return true;
    struct host_port address;
    if (!host_port_parse(host, &call->arena, &address))
        address.host = host;
    return host_is_loopback(address.host) ||
           refuse(call, 403, "This worker answers only to localhost, since `listeners` is not set");
}

static bool check_media_types(struct rest_call *call, const struct route *route) {
    static const char json[] = "application/json";
    const char *accept = properties_get(&call->request->headers, "accept");
    if (accept && *accept && !strcasestr(accept, json) && !strstr(accept, "*/*") &&
        !strcasestr(accept, "application/*"))
        return refuse(call, 406, "HTTP 406 Not Acceptable");
    const char *type = properties_get(&call->request->headers, "content-type");
    bool is_json =
        type && strncasecmp(type, json, strlen(json)) == 0 && strchr("; ", type[strlen(json)]);
    bool matters = route->flags & BODY || (type && !text_equal(route->method, "GET"));
    return is_json || !matters || refuse(call, 415, "HTTP 415 Unsupported Media Type");
}

static bool read_body(struct rest_call *call) {
    if (call->request->is_body_too_large)
        return refuse(call, 413, "The body is over the limit of %d bytes", HTTP_MAX_BODY_BYTES);
    struct err err;
    call->body = json_read(call->request->body, &err);
    return call->body || refuse(call, 400, "The body is not JSON: %s", err.message);
}

/* False if the request has been answered, by the leader or with a refusal. */
static bool take_turn(struct rest_call *call) {
    struct standing standing;
    if (call->subjects->seat && !call_await_group(call, 0, &standing))
        return false;
    if (call->subjects->seat && !standing.roster) {
        call_forward(call, standing.leader, true);
        return false;
    }
    mutex_lock(&call->rest->turn);
    call->has_turn = true;
    struct err err;
    return config_store_catch_up(call->services->configs, call->patience, &err) ||
           refuse_for(call, &err);
}

void call_dispatch(struct rest_call *call) {
    allow_origin(call);
    const struct route *route = check_host(call) ? find_route(call) : NULL;
    if (!route || !(route->flags & TEXT || check_media_types(call, route)))
        return;
    if (!call->services) {
        if (route->flags & WHILE_STARTING)
            route->handle(call);
        else
            reply_error(call, 503, "Worker is still starting up.");
        return;
    }
    if ((route->flags & BODY && !read_body(call)) || (route->flags & CHANGE && !take_turn(call)))
        return;
    call->view = config_store_view(call->services->configs);
    route->handle(call);
}
