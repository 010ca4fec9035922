#include "tier/store/s3/transfer.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/thread.h"
#include "tier/store/s3/libraries.h"

#include <inttypes.h>
#include <strings.h>

enum {
    BUFFER_BYTES = 256 * 1024,
    MAX_REPLY_BYTES = 16 * 1024 * 1024, /* A page of a listing is at most a quarter of that. */
    MAX_HEADER_BYTES = 256 * 1024,
    LOOK_UP_MS = 50, /* How soon an interruption is noticed. */
};

/* Libcurl keeps a connection in the multi handle. There are as many as were ever in use at once. */
struct line {
    CURLM *multi;
    CURL *easy;
};

struct connections {
    char *ca_file;
    int64_t stall_ms;
    pthread_mutex_t mutex;
    ARRAY(struct line) idle;
};

struct connections *connections_new(const char *ca_file, int64_t stall_ms) {
    struct connections *connections = NEW(struct connections);
    connections->ca_file = text_copy(ca_file);
    connections->stall_ms = stall_ms;
    mutex_init(&connections->mutex);
    return connections;
}

void connections_free(struct connections *connections) {
    if (!connections)
        return;
    for (size_t i = 0; i < connections->idle.count; i++) {
        s3_libraries()->curl->easy_cleanup(connections->idle.items[i].easy);
        s3_libraries()->curl->multi_cleanup(connections->idle.items[i].multi);
    }
    ARRAY_FREE(&connections->idle);
    mutex_destroy(&connections->mutex);
    free(connections->ca_file);
    free(connections);
}

static bool line_take(struct connections *connections, struct line *line, struct err *err) {
    const struct curl_library *curl = s3_libraries()->curl;
    mutex_lock(&connections->mutex);
    *line = connections->idle.count > 0 ? connections->idle.items[--connections->idle.count]
                                        : (struct line){0};
    mutex_unlock(&connections->mutex);
    if (line->multi || ((line->multi = curl->multi_init()) && (line->easy = curl->easy_init())))
        return true;
    curl->multi_cleanup(line->multi);
    return fail(err, STORE_MAY_PASS, "libcurl is out of memory or file descriptors");
}

static void line_give_back(struct connections *connections, struct line line) {
    s3_libraries()->curl->easy_reset(line.easy);
    mutex_lock(&connections->mutex);
    ARRAY_PUSH(&connections->idle, line);
    mutex_unlock(&connections->mutex);
}

/* What libcurl calls */

struct exchange {
    const struct transfer *transfer;
    struct line line;
    struct arena *arena;
    struct reply *reply;
    struct buffer body;
    size_t header_bytes;
    int64_t sent_bytes, moved_ms;
    struct err *err;
    bool has_failed; /* A callback has filled in `err`. */
    char problem[CURL_ERROR_SIZE];
};

static size_t on_send(char *into, size_t one, size_t room, void *context) {
    struct exchange *exchange = context;
    const struct object_source *body = exchange->transfer->body;
    size_t size = MIN(one * room, (size_t)(body->size_bytes - exchange->sent_bytes));
    exchange->has_failed = !source_read(body, exchange->sent_bytes, into, size, exchange->err);
    exchange->sent_bytes += (int64_t)size;
    exchange->moved_ms = clock_now_ms();
    return exchange->has_failed ? CURL_READFUNC_ABORT : size;
}

/* Libcurl starts over when a connection that it kept turns out to be closed. */
static int on_seek(void *context, curl_off_t position, int origin) {
    ((struct exchange *)context)->sent_bytes = 0;
    return position == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

static size_t refuse(struct exchange *exchange, const char *why) {
    exchange->has_failed = true;
    err_set(exchange->err, KAFKA_STORAGE_ERROR, "%s", why);
    return 0;
}

static size_t on_header(char *line, size_t one, size_t count, void *context) {
    struct exchange *exchange = context;
    struct reply *reply = exchange->reply;
    const struct {
        const char *name, **value;
    } wanted[] = {{"etag:", &reply->etag},
                  {"content-range:", &reply->content_range},
                  {"x-amz-bucket-region:", &reply->bucket_region}};
    size_t size = one * count;
    if ((exchange->header_bytes += size) > MAX_HEADER_BYTES)
        return refuse(exchange, "the reply's headers are longer than 256 KiB");
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        size_t length = strlen(wanted[i].name);
        if (size > length && strncasecmp(line, wanted[i].name, length) == 0)
            *wanted[i].value = text_trimmed(line + length, size - length, exchange->arena);
    }
    long status = 0;
    s3_libraries()->curl->easy_getinfo(exchange->line.easy, CURLINFO_RESPONSE_CODE, &status);
    reply->status = (int)status;
    exchange->moved_ms = clock_now_ms();
    return size;
}

static size_t on_receive(char *data, size_t one, size_t count, void *context) {
    struct exchange *exchange = context;
    struct object_range *range = exchange->transfer->range;
    size_t size = one * count;
    exchange->moved_ms = clock_now_ms();
    if (range && status_is_success(exchange->reply->status)) {
        if (size > range->size_bytes - range->filled_bytes)
            return refuse(exchange, "the server sent more than the range that was asked for");
        memcpy(range->into + range->filled_bytes, data, size);
        range->filled_bytes += size;
    } else {
        if (exchange->body.size + size > MAX_REPLY_BYTES)
            return refuse(exchange, "the reply is longer than 16 MiB");
        buffer_append(&exchange->body, data, size);
    }
    return size;
}

/* Running */

static void configure(struct exchange *exchange, const char *ca_file, struct curl_slist *headers) {
    const struct transfer *transfer = exchange->transfer;
#define SET(option, value) s3_libraries()->curl->easy_setopt(exchange->line.easy, option, value)
    SET(CURLOPT_URL, transfer->url);
    SET(CURLOPT_PATH_AS_IS, 1L);
    SET(CURLOPT_CUSTOMREQUEST, transfer->method);
    SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(CURLOPT_HTTPHEADER, headers);
    SET(CURLOPT_USERAGENT, "klamm/" KLAMM_VERSION);
    SET(CURLOPT_NOSIGNAL, 1L);
    SET(CURLOPT_ERRORBUFFER, exchange->problem);
    SET(CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    SET(CURLOPT_HEADERFUNCTION, on_header);
    SET(CURLOPT_HEADERDATA, exchange);
    SET(CURLOPT_WRITEFUNCTION, on_receive);
    SET(CURLOPT_WRITEDATA, exchange);
    if (ca_file)
        SET(CURLOPT_CAINFO, ca_file);
    if (transfer->avoids_proxy)
        SET(CURLOPT_PROXY, "");
    if (transfer->body) {
        SET(CURLOPT_UPLOAD, 1L);
        SET(CURLOPT_INFILESIZE_LARGE, (curl_off_t)transfer->body->size_bytes);
        SET(CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_BYTES);
        SET(CURLOPT_READFUNCTION, on_send);
        SET(CURLOPT_READDATA, exchange);
        SET(CURLOPT_SEEKFUNCTION, on_seek);
        SET(CURLOPT_SEEKDATA, exchange);
    }
#undef SET
}

static bool conclude(struct exchange *exchange, CURLcode result) {
    /* A server that refuses an upload may hang up before it has all of it. */
    if (exchange->has_failed || result == CURLE_OK ||
        (result == CURLE_SEND_ERROR && exchange->reply->status >= 300))
        return !exchange->has_failed;
    bool lasts = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    return fail(exchange->err, lasts ? KAFKA_STORAGE_ERROR : STORE_MAY_PASS, "%s%s",
                exchange->problem[0] ? exchange->problem
                                     : s3_libraries()->curl->easy_strerror(result),
                lasts ? "; AWS_CA_BUNDLE may name a file of authorities to trust" : "");
}

static bool drive(struct exchange *exchange, struct store_call call, int64_t stall_ms) {
    const struct curl_library *curl = s3_libraries()->curl;
    CURLM *multi = exchange->line.multi;
    for (int count; curl->multi_perform(multi, &count) == CURLM_OK;) {
        const CURLMsg *done = curl->multi_info_read(multi, &count);
        if (done)
            return conclude(exchange, done->data.result);
        if (exchange->sent_bytes > 0)
            call.deadline_ms = add_saturating(exchange->moved_ms, call.patience_ms);
        if (!store_call_check(&call, exchange->err))
            return false;
        if (!exchange->transfer->may_be_slow && clock_now_ms() - exchange->moved_ms > stall_ms)
            return fail(exchange->err, STORE_MAY_PASS, "the server was silent for %" PRId64 " ms",
                        stall_ms);
        if (curl->multi_poll(multi, NULL, 0, LOOK_UP_MS, NULL) != CURLM_OK)
            break;
    }
    return fail(exchange->err, STORE_MAY_PASS, "libcurl failed");
}

bool transfer_run(struct connections *connections, const struct transfer *transfer,
                  const struct store_call *call, struct arena *arena, struct reply *reply,
                  struct err *err) {
    const struct curl_library *curl = s3_libraries()->curl;
    struct exchange exchange = {transfer, .arena = arena, .reply = reply,
                                .moved_ms = clock_now_ms(), .err = err};
    *reply = (struct reply){0, EMPTY_BYTES, "", "", ""};
    if (transfer->range)
        transfer->range->filled_bytes = 0;
    if (!store_call_check(call, err) || !line_take(connections, &exchange.line, err))
        return false;
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < transfer->header_count; i++) {
        struct field header = transfer->headers[i];
        headers =
            curl->slist_append(headers, arena_printf(arena, "%s: %s", header.name, header.value));
        ASSERT(headers);
    }
    configure(&exchange, connections->ca_file, headers);
    ASSERT(curl->multi_add_handle(exchange.line.multi, exchange.line.easy) == CURLM_OK);
    bool ok = drive(&exchange, *call, connections->stall_ms);
    curl->multi_remove_handle(exchange.line.multi, exchange.line.easy);
    line_give_back(connections, exchange.line);
    curl->slist_free_all(headers);
    reply->body = arena_bytes(arena, buffer_bytes(&exchange.body));
    buffer_free(&exchange.body);
    return ok;
}
