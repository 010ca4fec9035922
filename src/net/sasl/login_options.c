#include "net/sasl/login_options.h"

#include "base/text.h"
#include "config/jaas.h"
#include "net/http_call.h"
#include "os/file.h"

#define SETTING_KEY "sasl.jaas.config"
#define FILE_KEY "java.security.auth.login.config"

enum { MAX_FILE_BYTES = 4 * 1024 * 1024, FETCH_TIMEOUT_MS = 10000 };

static bool read_sections(const char *text, const char *listener, enum sasl_mechanism mechanism,
                          struct properties *options, struct err *err) {
    bool has_section;
    char *own = listener ? text_printf("%s.KafkaServer", listener) : text_copy("KafkaClient");
    bool ok = jaas_read_file(text, own, mechanism, options, &has_section, err) &&
              (has_section || !listener ||
               jaas_read_file(text, "KafkaServer", mechanism, options, &has_section, err));
    free(own);
    return ok;
}

bool login_read_jaas_file(const char *path, struct buffer *text, struct err *err) {
    struct buffer contents = {0};
    bool ok = file_read_all(path, MAX_FILE_BYTES, &contents, err);
    text_decode(buffer_bytes(&contents), text);
    buffer_free(&contents);
    return ok;
}

bool login_options_read(const struct properties *settings, const char *listener,
                        enum sasl_mechanism mechanism, struct properties *options,
                        struct err *err) {
    const char *text = security_text(settings, SETTING_KEY),
               *path = security_text(settings, FILE_KEY);
    if (text)
        return jaas_read_setting(text, mechanism, options, err) ||
               security_reject(settings, SETTING_KEY, err, "%s", err->message);
    struct buffer decoded = {0};
    bool ok = !path || login_read_jaas_file(path, &decoded, err);
    ok = ok && (read_sections(buffer_text(&decoded), listener, mechanism, options, err) ||
                err_prefix(err, "%s", path));
    buffer_free(&decoded);
    return ok || security_reject(settings, FILE_KEY, err, "%s", err->message);
}

bool login_check_url(const struct properties *settings, const char *key, struct err *err) {
    const char *url = security_text(settings, key);
    return (url && (text_starts_with(url, "https://") || text_starts_with(url, "http://") ||
                    text_starts_with(url, "file:"))) ||
           security_reject(
               settings, key, err,
               "OAUTHBEARER needs an https, http or file: URL here; tokens that are not "
               "signed are not supported");
}

static bool read_file(const char *url, struct buffer *body, struct err *err) {
    const char *path = url + strlen(text_starts_with(url, "file://") ? "file://" : "file:");
    return file_read_all(path, MAX_FILE_BYTES, body, err) ||
           fail(err, NETWORK_EXCEPTION, "%s", err->message);
}

bool login_fetch(const struct login_fetch *fetch, struct buffer *body, struct err *err) {
    if (text_starts_with(fetch->url, "file:"))
        return read_file(fetch->url, body, err);
    struct http_call call = {
        .method = fetch->form ? "POST" : "GET",
        .url = fetch->url,
        .body = fetch->form ? bytes_of_text(fetch->form) : NULL_BYTES,
        .content_type = "application/x-www-form-urlencoded",
        .authorization = fetch->authorization,
        .trust_file = fetch->trust_file,
        .timeout_ms = FETCH_TIMEOUT_MS,
        .is_cancelled = fetch->is_cancelled,
    };
    struct http_response response = {0};
    bool ok = http_call(&call, &response, err);
    *body = response.body;
    bool is_refusal = response.status == 400 || response.status == 401 || response.status == 403;
    return ok && (response.status == 200 ||
                  fail(err, is_refusal ? SASL_AUTHENTICATION_FAILED : NETWORK_EXCEPTION,
                       "it answered with HTTP status %d", response.status));
}
