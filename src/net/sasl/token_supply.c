#include "net/sasl/token_supply.h"

#include "base/text.h"
#include "net/sasl/jwt.h"
#include "net/sasl/login_options.h"
#include "net/sasl/scram.h"
#include "os/clock.h"
#include "os/thread.h"

#include <ctype.h>

#define PREFIX "sasl.oauthbearer."
#define URL_KEY PREFIX "token.endpoint.url"

struct token_supply {
    struct arena arena;
    struct login_fetch fetch;

    pthread_mutex_t mutex; /* It is held during a fetch, so that many connections share one. */
    char *token;
    int64_t renew_wall_ms, expires_wall_ms;
};

static const char *value_of(const struct properties *settings, const char *key,
                            const struct properties *options, const char *option) {
    const char *value = security_text(settings, key);
    return value ? value : properties_get(options, option);
}

static const char *form_of(const char *scope, struct arena *arena) {
    struct buffer form = {0};
    buffer_printf(&form, "grant_type=client_credentials%s", scope ? "&scope=" : "");
    for (; scope && *scope; scope++)
        buffer_printf(&form, isalnum((unsigned char)*scope) ? "%c" : "%%%02X",
                      (unsigned char)*scope);
    const char *text = arena_text(arena, buffer_text(&form));
    buffer_free(&form);
    return text;
}

struct token_supply *token_supply_open(const struct properties *settings,
                                       const struct properties *options, struct err *err) {
    if (!login_check_url(settings, URL_KEY, err))
        return NULL;
    const char *url = security_text(settings, URL_KEY);
    const char *id = value_of(settings, PREFIX "client.credentials.client.id", options, "clientId");
    const char *secret =
        value_of(settings, PREFIX "client.credentials.client.secret", options, "clientSecret");
    bool is_file = text_starts_with(url, "file:");
    if (!is_file && !(id && secret)) {
        security_set_error(settings, URL_KEY, err,
                           "it needs " PREFIX
                           "client.credentials.client.id and .secret, or the JAAS "
                           "options clientId and clientSecret");
        return NULL;
    }
    struct token_supply *supply = NEW(struct token_supply);
    struct arena *arena = &supply->arena;
    mutex_init(&supply->mutex);
    supply->fetch = (struct login_fetch){arena_text(arena, url)};
    if (is_file)
        return supply;
    supply->fetch.form = form_of(value_of(settings, PREFIX "scope", options, "scope"), arena);
    supply->fetch.authorization = arena_printf(
        arena, "Basic %s",
        sasl_to_base64(bytes_of_text(arena_printf(arena, "%s:%s", id, secret)), arena));
    supply->fetch.trust_file =
        arena_text(arena, properties_get(options, "ssl.truststore.location"));
    return supply;
}

void token_supply_close(struct token_supply *supply) {
    if (!supply)
        return;
    mutex_destroy(&supply->mutex);
    arena_free(&supply->arena);
    free(supply->token);
    free(supply);
}

static const char *token_in(const struct token_supply *supply, struct buffer *body,
                            struct arena *arena) {
    struct buffer text = {0};
    text_decode(buffer_bytes(body), &text);
    json_t *reply =
        supply->fetch.form ? jansson()->loadb(buffer_text(&text), text.size, 0, NULL) : NULL;
    const char *token =
        supply->fetch.form
            ? arena_text(arena,
                         jansson()->string_value(jansson()->object_get(reply, "access_token")))
            : text_trimmed(buffer_text(&text), text.size, arena);
    jansson()->delete(reply);
    buffer_free(&text);
    return token;
}

/* Only what has the form of a token is sent on, whatever file the settings may name. A token from
 * an endpoint is kept for half of its life, so that a session that begins with it has time to run.
 */
static bool renew(struct token_supply *supply, int64_t wall_ms, struct err *err) {
    struct arena arena = {0};
    struct buffer body = {0};
    struct jwt jwt;
    bool ok = jansson_load(err) && login_fetch(&supply->fetch, &body, err);
    const char *token = ok ? token_in(supply, &body, &arena) : NULL;
    ok = ok && (token ? jwt_parse(token, &arena, &jwt, err)
                      : fail(err, SASL_AUTHENTICATION_FAILED, "its answer has no access_token"));
    if (ok) {
        text_replace(&supply->token, token);
        bool is_kept = jwt_read_time(&jwt, "exp", &supply->expires_wall_ms) && supply->fetch.form;
        supply->renew_wall_ms = is_kept ? wall_ms + (supply->expires_wall_ms - wall_ms) / 2 : 0;
    }
    buffer_free(&body);
    arena_free(&arena);
    return ok || err_prefix(err, "cannot get a token from " URL_KEY);
}

char *token_supply_get(struct token_supply *supply, struct err *err) {
    mutex_lock(&supply->mutex);
    int64_t wall_ms = clock_wall_ms();
    bool ok = wall_ms < supply->renew_wall_ms || renew(supply, wall_ms, err) ||
              clock_wall_ms() < supply->expires_wall_ms;
    char *token = ok ? text_copy(supply->token) : NULL;
    mutex_unlock(&supply->mutex);
    return token;
}
