#include "store/etcd/gateway.h"

#include "base/buffer.h"
#include "base/text.h"
#include "net/curl_library.h"
#include "os/clock.h"

#include <stdatomic.h>

/* A write that etcd forwarded to a leader that has just died is lost, and etcd says so only after
 * five seconds. So an attempt is soon given up and made again; patience grows while that fails, so
 * that a slow etcd still gets its answers through. */
enum {
    MIN_PATIENCE_MS = 200,
    MAX_PATIENCE_MS = 4000,
    CALL_MS = 1000, /* No attempt starts later than this. */
    PAUSE_MS = 25,  /* After one that failed at once. */
    BYTES_PER_MS = 512,
    MAX_REPLY_BYTES = 32 * 1024 * 1024,
    GRPC_OUT_OF_RANGE = 11,
    HTTP_OK = 200,
};

struct gateway {
    struct gateway_options options;
    const struct curl_library *curl;
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    size_t current; /* Of the URLs. */
    int64_t patience_ms;
    atomic_bool is_interrupted;
    struct buffer reply;
    char problem[CURL_ERROR_SIZE];
};

#define SET(gateway, option, value)                                                                \
    ASSERT((gateway)->curl->easy_setopt((gateway)->easy, option, value) == CURLE_OK)

static size_t receive(char *data, size_t size, size_t count, void *context) {
    struct buffer *reply = context;
    if (reply->size + size * count > MAX_REPLY_BYTES)
        return 0;
    buffer_append(reply, data, size * count);
    return size * count;
}

struct gateway *gateway_new(const struct gateway_options *options, struct err *err) {
    const struct curl_library *curl = curl_library_load(err);
    if (!curl) {
        err_add_context(err, "reaching etcd");
        return NULL;
    }
    struct gateway *gateway = NEW(struct gateway);
    gateway->options = *options;
    gateway->curl = curl;
    gateway->patience_ms = MIN_PATIENCE_MS;
    gateway->multi = curl->multi_init();
    gateway->easy = curl->easy_init();
    gateway->headers =
        curl->slist_append(curl->slist_append(NULL, "Content-Type: application/json"), "Expect:");
    ASSERT(gateway->multi && gateway->easy && gateway->headers);
    SET(gateway, CURLOPT_PROXY, ""); /* Else it takes one from the environment. */
    SET(gateway, CURLOPT_NOSIGNAL, 1L);
    SET(gateway, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(gateway, CURLOPT_HTTPHEADER, gateway->headers);
    SET(gateway, CURLOPT_WRITEFUNCTION, receive);
    SET(gateway, CURLOPT_WRITEDATA, &gateway->reply);
    SET(gateway, CURLOPT_ERRORBUFFER, gateway->problem);
    SET(gateway, CURLOPT_UNIX_SOCKET_PATH, options->socket_path);
    return gateway;
}

void gateway_free(struct gateway *gateway) {
    if (!gateway)
        return;
    gateway->curl->easy_cleanup(gateway->easy);
    gateway->curl->multi_cleanup(gateway->multi);
    gateway->curl->slist_free_all(gateway->headers);
    free(gateway);
}

void gateway_interrupt(struct gateway *gateway) {
    gateway->is_interrupted = true;
    gateway->curl->multi_wakeup(gateway->multi);
}

static CURLcode transfer(struct gateway *gateway) {
    const struct curl_library *curl = gateway->curl;
    CURLcode code = CURLE_FAILED_INIT;
    if (curl->multi_add_handle(gateway->multi, gateway->easy) != CURLM_OK)
        return code;
    int count = 0;
    while (curl->multi_perform(gateway->multi, &count) == CURLM_OK && count > 0 &&
           !gateway->is_interrupted)
        curl->multi_poll(gateway->multi, NULL, 0, MAX_PATIENCE_MS, NULL);
    const CURLMsg *message = curl->multi_info_read(gateway->multi, &count);
    code = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl->multi_remove_handle(gateway->multi, gateway->easy);
    return code;
}

static json_t *parse_reply(struct gateway *gateway, struct err *err) {
    long status = 0;
    gateway->curl->easy_getinfo(gateway->easy, CURLINFO_RESPONSE_CODE, &status);
    json_t *reply = json_loadb(buffer_text(&gateway->reply), gateway->reply.size, 0, NULL);
    if (status == HTTP_OK && json_is_object(json_object_get(reply, "header")))
        return reply;
    const char *message = json_string_value(json_object_get(reply, "message"));
    bool is_compacted = json_integer_value(json_object_get(reply, "code")) == GRPC_OUT_OF_RANGE;
    if (message)
        fail(err, is_compacted ? OFFSET_OUT_OF_RANGE : REQUEST_TIMED_OUT, "%.200s", message);
    else
        fail(err, REQUEST_TIMED_OUT,
             "it answered with HTTP status %ld, and not as the JSON gateway of etcd 3.4 or later",
             status);
    json_decref(reply);
    return NULL;
}

static json_t *attempt(struct gateway *gateway, const char *method, const char *body,
                       int64_t timeout_ms, struct err *err) {
    const struct gateway_options *options = &gateway->options;
    const char *base = options->socket_path ? "http://localhost" : options->urls[gateway->current];
    char *url = text_printf("%s%sv3/%s", base, text_ends_with(base, "/") ? "" : "/", method);
    SET(gateway, CURLOPT_URL, url);
    SET(gateway, CURLOPT_POSTFIELDS, body);
    SET(gateway, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    gateway->problem[0] = '\0';
    CURLcode code = gateway->is_interrupted ? CURLE_ABORTED_BY_CALLBACK : transfer(gateway);
    free(url);

    json_t *reply = NULL;
    if (code == CURLE_OK)
        reply = parse_reply(gateway, err);
    else if (code == CURLE_ABORTED_BY_CALLBACK)
        fail(err, REQUEST_TIMED_OUT, "this node is stopping");
    else if (code == CURLE_OPERATION_TIMEDOUT)
        fail(err, REQUEST_TIMED_OUT, "no answer in time, as when it lacks a majority of members");
    else if (code == CURLE_COULDNT_CONNECT)
        fail(err, REQUEST_TIMED_OUT, "it does not accept connections");
    else
        fail(err, REQUEST_TIMED_OUT, "%s",
             gateway->problem[0] ? gateway->problem : gateway->curl->easy_strerror(code));
    buffer_free(&gateway->reply);
    if (reply)
        return reply;
    if (options->socket_path) {
        err_add_context(err, "this voter's etcd");
    } else {
        err_add_context(err, "etcd at %s", base);
        gateway->current = (gateway->current + 1) % options->url_count;
    }
    return NULL;
}

static char *serialize_take(json_t *request) {
    char *body = json_dumps(request, JSON_COMPACT);
    ASSERT(body);
    json_decref(request);
    return body;
}

json_t *gateway_call_take(struct gateway *gateway, const char *method, json_t *request,
                          size_t size_bytes, struct err *err) {
    char *body = serialize_take(request);
    int64_t transfer_ms = (int64_t)(size_bytes / BYTES_PER_MS);
    int64_t last_start_ms = clock_now_ms() + CALL_MS;
    json_t *reply;
    for (int count = 1;; count++) {
        int64_t start_ms = clock_now_ms();
        reply = attempt(gateway, method, body, gateway->patience_ms + transfer_ms, err);
        int64_t now_ms = clock_now_ms(), taken_ms = now_ms - start_ms;
        if (reply)
            gateway->patience_ms = MIN(MAX(3 * taken_ms, MIN_PATIENCE_MS), MAX_PATIENCE_MS);
        else if (taken_ms >= gateway->patience_ms && (count > 1 || now_ms >= last_start_ms))
            gateway->patience_ms = MIN(2 * gateway->patience_ms, MAX_PATIENCE_MS);
        if (reply || err->code != REQUEST_TIMED_OUT || now_ms >= last_start_ms ||
            gateway->is_interrupted)
            break;
        if (taken_ms < PAUSE_MS)
            gateway->curl->multi_poll(gateway->multi, NULL, 0, PAUSE_MS, NULL);
    }
    free(body);
    return reply;
}

json_t *gateway_call_once_take(struct gateway *gateway, const char *method, json_t *request,
                               struct err *err) {
    char *body = serialize_take(request);
    json_t *reply = attempt(gateway, method, body, MAX_PATIENCE_MS, err);
    free(body);
    return reply;
}
