#include "connect/rest/call.h"

#include "admin/operation.h"
#include "base/text.h"
#include "client/deadline.h"
#include "connect/topic_creation.h"

#include <ctype.h>
#include <strings.h>

enum { STANDALONE_PATIENCE_MS = 3000 };

void reply_take(struct rest_call *call, int status, json_t *body) {
    struct http_response *response = call->response;
    response->status = status;
    response->body.size = 0;
    if (!body)
        return;
    properties_set(&response->headers, "Content-Type", "application/json");
    json_append(&response->body, body, 0);
    json_decref(body);
}

void reply_error(struct rest_call *call, int status, const char *format, ...) {
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    reply_take(
        call, status,
        json_pack("{si so}", "error_code", status, "message", json_of_text(buffer_text(&message))));
    buffer_free(&message);
}

bool refuse_for(struct rest_call *call, const struct err *err) {
    return refuse(call, 500, "%s%s", err->code == REQUEST_TIMED_OUT ? "Request timed out: " : "",
                  err->message);
}

void reply_locate(struct rest_call *call, const char *name) {
    const char *host = properties_get(&call->request->headers, "host");
    struct buffer url = {0};
    buffer_printf(&url, "%s://%s/connectors/", rest_scheme(call->listener->is_https),
                  host ? host : call->services->worker_id);
    for (const unsigned char *next = (const unsigned char *)name; *next; next++) {
        if (isalnum(*next) || strchr("-._~", *next))
            buffer_append(&url, next, 1);
        else
            buffer_printf(&url, "%%%02X", *next);
    }
    properties_set(&call->response->headers, "Location", buffer_text(&url));
    buffer_free(&url);
}

const char *url_decode(const char *text, size_t length, struct arena *arena) {
    char *decoded = arena_text_n(arena, text, length), *end = decoded;
    for (const char *next = decoded; *next; next++, end++) {
        if (*next != '%') {
            *end = *next;
            continue;
        }
        if (!isxdigit((unsigned char)next[1]) || !isxdigit((unsigned char)next[2]))
            return NULL;
        char digits[] = {next[1], next[2], '\0'};
        if (!(*end = (char)strtol(digits, NULL, 16)))
            return NULL;
        next += 2;
    }
    *end = '\0';
    return decoded;
}

bool call_has_parameter(struct rest_call *call, const char *name, const char *value) {
    size_t name_length = strlen(name);
    for (const char *next = strchr(call->request->target, '?'); next; next = strchr(next, '&')) {
        next++;
        const char *pair = url_decode(next, strcspn(next, "&"), &call->arena);
        if (pair && text_starts_with(pair, name) && pair[name_length] == '=' &&
            (!value || strcasecmp(pair + name_length + 1, value) == 0))
            return true;
    }
    return false;
}

bool call_check_members(struct rest_call *call, const json_t *object, const char *const *known) {
    struct text_list list = {(const char **)known};
    while (known[list.count])
        list.count++;
    const char *expected = text_list_join(list, &call->arena);
    if (!json_is_object(object))
        return refuse(call, 400, "Expected a JSON object with the members %s", expected);
    const char *key;
    const json_t *member;
    json_object_foreach((json_t *)object, key, member) {
        if (!text_list_holds(list, key))
            return refuse(call, 400, "Unrecognized field \"%s\"; expected only %s", key, expected);
    }
    return true;
}

const struct connector *call_connector(struct rest_call *call, const char *prefix,
                                       const char *suffix) {
    const struct connector *connector = config_view_find(&call->view, call->name);
    if (!connector)
        reply_error(call, 404, "%s%s%s", prefix, call->name, suffix);
    return connector;
}

klamm_admin *call_open_admin(void *context, const struct properties *properties, struct err *err) {
    struct rest_call *call = context;
    ASSERT(!call->admin);
    if (!(call->admin = admin_of_properties(properties, err)))
        return NULL;
    mutex_lock(&call->rest->admins_mutex);
    list_append(&call->rest->admin_calls, &call->link);
    if (*call->subjects->is_stopping)
        admin_interrupt(call->admin);
    mutex_unlock(&call->rest->admins_mutex);
    return call->admin;
}

void call_end_change(struct rest_call *call, const char *connector) {
    if (call->has_turn)
        mutex_unlock(&call->rest->turn);
    call->has_turn = false;
    if (!call->subjects->seat)
        herder_await_connector(call->subjects->herder, connector,
                               deadline_in(STANDALONE_PATIENCE_MS));
    config_view_free(&call->view);
    call->view = config_store_view(call->services->configs);
}
