#include "net/sasl/token_judge.h"

#include "base/logger.h"
#include "base/shared.h"
#include "base/text.h"
#include "net/sasl/jwt.h"
#include "net/sasl/login_options.h"
#include "os/clock.h"
#include "os/thread.h"

#define PREFIX "sasl.oauthbearer."
#define URL_KEY PREFIX "jwks.endpoint.url"

/* However many tokens name an unknown key, the issuer is not asked more often than this. */
enum { SHORTEST_PAUSE_MS = 1000, PAUSE_AFTER_FAILURE_MS = 5000 };

struct token_judge {
    struct arena arena;
    const char *url, *trust_file, *issuer, *user_claim;
    struct text_list audiences;
    int64_t skew_ms, refresh_ms;

    int64_t due_ms, allowed_ms;
    bool is_failing;
    atomic_bool wants_keys;
    pthread_mutex_t mutex;
    struct jwks *keys; /* NULL until they have come. */
};

static bool read_keys(struct token_judge *judge, const atomic_bool *is_cancelled, struct err *err) {
    struct buffer body = {0};
    struct login_fetch fetch = {judge->url, .trust_file = judge->trust_file,
                                .is_cancelled = is_cancelled};
    struct jwks *keys =
        login_fetch(&fetch, &body, err) ? jwks_parse(buffer_bytes(&body), err) : NULL;
    buffer_free(&body);
    int64_t now_ms = clock_now_ms();
    judge->allowed_ms = now_ms + SHORTEST_PAUSE_MS;
    judge->due_ms = add_saturating(now_ms, keys ? judge->refresh_ms : PAUSE_AFTER_FAILURE_MS);
    if (!keys)
        return false;
    mutex_lock(&judge->mutex);
    struct jwks *old = judge->keys;
    judge->keys = keys;
    mutex_unlock(&judge->mutex);
    shared_unref(old);
    return true;
}

void token_judge_tend(struct token_judge *judge, const atomic_bool *is_cancelled) {
    int64_t now_ms = clock_now_ms();
    if (now_ms < judge->allowed_ms ||
        !(atomic_exchange(&judge->wants_keys, false) || now_ms >= judge->due_ms))
        return;
    struct err err;
    bool ok = read_keys(judge, is_cancelled, &err);
    if (!ok && !judge->is_failing)
        LOG_WARN("cannot read the keys at " URL_KEY ": %s; %s", err.message,
                 judge->keys ? "the last ones stay in use"
                             : "no token is accepted until they come");
    judge->is_failing = !ok;
}

static bool check_expects(const struct properties *settings, const char *key, const char *waiver,
                          struct err *err) {
    return security_text(settings, key) || security_flag(settings, waiver) ||
           security_reject(settings, key, err, "OAUTHBEARER needs it, unless %s is true", waiver);
}

struct token_judge *token_judge_open(const struct properties *settings,
                                     const struct properties *options, struct err *err) {
    if (!login_check_url(settings, URL_KEY, err) ||
        !check_expects(settings, PREFIX "expected.audience", PREFIX "allow.unverified.audience",
                       err) ||
        !check_expects(settings, PREFIX "expected.issuer", PREFIX "allow.unverified.issuer", err))
        return NULL;
    struct token_judge *judge = NEW(struct token_judge);
    struct arena *arena = &judge->arena;
    mutex_init(&judge->mutex);
    judge->url = arena_text(arena, security_text(settings, URL_KEY));
    judge->trust_file = arena_text(arena, properties_get(options, "ssl.truststore.location"));
    judge->issuer = arena_text(arena, security_text(settings, PREFIX "expected.issuer"));
    const char *claim = security_text(settings, PREFIX "sub.claim.name");
    judge->user_claim = arena_text(arena, claim ? claim : "sub");
    judge->audiences = text_list_split(security_text(settings, PREFIX "expected.audience"), arena);
    judge->skew_ms = security_number(settings, PREFIX "clock.skew.seconds") * SECOND_MS;
    judge->refresh_ms = security_number(settings, PREFIX "jwks.endpoint.refresh.ms");
    if (!text_starts_with(judge->url, "file:")) {
        token_judge_tend(judge, NULL);
    } else if (!read_keys(judge, NULL, err)) {
        security_set_error(settings, URL_KEY, err, "%s", err->message);
        token_judge_close(judge);
        return NULL;
    }
    return judge;
}

void token_judge_close(struct token_judge *judge) {
    if (!judge)
        return;
    shared_unref(judge->keys);
    mutex_destroy(&judge->mutex);
    arena_free(&judge->arena);
    free(judge);
}

static bool check_signature(struct token_judge *judge, const struct jwt *jwt, struct err *err) {
    mutex_lock(&judge->mutex);
    const struct jwks *keys = shared_ref(judge->keys);
    mutex_unlock(&judge->mutex);
    bool lacks_key = true;
    bool ok = keys ? jwks_verify(keys, jwt, &lacks_key, err)
                   : fail(err, SASL_AUTHENTICATION_FAILED, "the issuer's keys have not come yet");
    shared_unref(keys);
    if (lacks_key)
        atomic_store(&judge->wants_keys, true);
    return ok;
}

static bool is_expected_audience(const struct token_judge *judge, const json_t *value) {
    return json_is_string(value) &&
           text_list_holds(judge->audiences, jansson()->string_value(value));
}

static bool check_audience(const struct token_judge *judge, const json_t *audience,
                           struct err *err) {
    bool ok = judge->audiences.count == 0 || is_expected_audience(judge, audience);
    for (size_t i = 0; i < jansson()->array_size(audience); i++)
        ok |= is_expected_audience(judge, jansson()->array_get(audience, i));
    return ok || fail(err, SASL_AUTHENTICATION_FAILED, "the token is not for an expected audience");
}

static bool check_times(const struct token_judge *judge, const struct jwt *jwt, int64_t wall_ms,
                        int64_t *expires_wall_ms, struct err *err) {
    int64_t start_ms;
    if (!jwt_read_time(jwt, "exp", expires_wall_ms) || !jwt_read_time(jwt, "iat", &start_ms))
        return fail(err, SASL_AUTHENTICATION_FAILED, "the token lacks the claim exp or iat");
    if (wall_ms - judge->skew_ms >= *expires_wall_ms)
        return fail(err, SASL_AUTHENTICATION_FAILED, "the token has expired");
    if (jansson()->object_get(jwt->claims, "nbf") &&
        (!jwt_read_time(jwt, "nbf", &start_ms) || wall_ms + judge->skew_ms < start_ms))
        return fail(err, SASL_AUTHENTICATION_FAILED, "the token is not valid yet");
    return true;
}

const char *token_judge_admit(struct token_judge *judge, const char *token, int64_t wall_ms,
                              struct arena *arena, int64_t *expires_wall_ms, struct err *err) {
    struct jwt jwt;
    if (!jwt_parse(token, arena, &jwt, err) || !check_signature(judge, &jwt, err) ||
        !check_times(judge, &jwt, wall_ms, expires_wall_ms, err) ||
        !check_audience(judge, jansson()->object_get(jwt.claims, "aud"), err))
        return NULL;
    const char *issuer = jansson()->string_value(jansson()->object_get(jwt.claims, "iss"));
    const char *user =
        jansson()->string_value(jansson()->object_get(jwt.claims, judge->user_claim));
    if (judge->issuer && !text_equal(issuer, judge->issuer))
        fail(err, SASL_AUTHENTICATION_FAILED, "the token is not from the expected issuer");
    else if (!user || !*user)
        fail(err, SASL_AUTHENTICATION_FAILED, "the token has no text in its claim %s",
             judge->user_claim);
    else
        return user;
    return NULL;
}
