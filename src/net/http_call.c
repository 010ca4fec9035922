#include "net/http_call.h"

#include "base/text.h"
#include "net/curl_library.h"

enum { MAX_REPLY_BYTES = 64 * 1024 * 1024, CONNECT_TIMEOUT_MS = 10000 };

static size_t take_reply(char *data, size_t size, size_t count, void *context) {
    struct buffer *body = context;
    if (body->size + size * count > MAX_REPLY_BYTES)
        return 0;
    buffer_append(body, data, size * count);
    return size * count;
}

static int should_abort(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    (void)a, (void)b, (void)c, (void)d;
    const atomic_bool *is_cancelled = ((const struct http_call *)context)->is_cancelled;
    return is_cancelled && atomic_load(is_cancelled);
}

static struct curl_slist *add_header(const struct curl_library *curl, struct curl_slist *headers,
                                     const char *name, const char *value) {
    char *line = text_printf("%s:%s%s", name, *value ? " " : "", value);
    headers = curl->slist_append(headers, line);
    ASSERT(headers);
    free(line);
    return headers;
}

static CURLcode lend_tls(CURL *easy, void *context, void *source) {
    (void)easy;
    return tls_source_lend(source, context) ? CURLE_OK : CURLE_SSL_CERTPROBLEM;
}

/* The callback is given whatever kind of context libcurl's own TLS library has. */
static bool check_backend(const struct curl_library *curl, struct err *err) {
    const char *backend = curl->version_info(CURLVERSION_NOW)->ssl_version;
    return (backend && text_starts_with(backend, "OpenSSL/3")) ||
           fail(err, INVALID_CONFIG, "this needs a libcurl that is built on OpenSSL 3, not on %s",
                backend ? backend : "no TLS");
}

static void use_tls(const struct curl_library *curl, CURL *easy, struct tls_source *source) {
    curl->easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl->easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl->easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, tls_source_checks_host(source) ? 2L : 0L);
    curl->easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, lend_tls);
    curl->easy_setopt(easy, CURLOPT_SSL_CTX_DATA, source);
}

bool http_call(const struct http_call *call, struct http_response *response, struct err *err) {
    const struct curl_library *curl = curl_library_load(err);
    if (!curl || (call->tls && !check_backend(curl, err)))
        return false;
    CURL *easy = curl->easy_init();
    ASSERT(easy);
    struct curl_slist *headers = add_header(curl, NULL, "Expect", "");
    add_header(curl, headers, "Content-Type",
               call->content_type ? call->content_type : "application/json");
    if (call->authorization)
        add_header(curl, headers, "Authorization", call->authorization);
    char reason[CURL_ERROR_SIZE] = "";
    curl->easy_setopt(easy, CURLOPT_URL, call->url);
    curl->easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl->easy_setopt(easy, CURLOPT_PROXY, "");
    curl->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    curl->easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    if (!text_equal(call->method, "GET")) {
        curl->easy_setopt(easy, CURLOPT_POSTFIELDS,
                          call->body.data ? call->body.data : EMPTY_BYTES.data);
        curl->easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)call->body.size);
    }
    if (call->trust_file) {
        curl->easy_setopt(easy, CURLOPT_CAINFO, call->trust_file);
        curl->easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (call->tls)
        use_tls(curl, easy, call->tls);
    curl->easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl->easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)MAX(call->timeout_ms, 1));
    curl->easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_reply);
    curl->easy_setopt(easy, CURLOPT_WRITEDATA, &response->body);
    curl->easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, should_abort);
    curl->easy_setopt(easy, CURLOPT_XFERINFODATA, call);
    curl->easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    curl->easy_setopt(easy, CURLOPT_ERRORBUFFER, reason);
    CURLcode code = curl->easy_perform(easy);
    long status = 0;
    curl->easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    response->status = (int)status;
    curl->easy_cleanup(easy);
    curl->slist_free_all(headers);
    return code == CURLE_OK ||
           fail(err, NETWORK_EXCEPTION, "%s", *reason ? reason : curl->easy_strerror(code));
}
