#include "connect/setup/reach.h"

#include "base/text.h"

static bool names_file(const char *key) {
    return text_ends_with(key, "ssl.keystore.location") ||
           text_ends_with(key, "ssl.truststore.location") ||
           text_ends_with(key, "java.security.auth.login.config");
}

static bool check_value(const char *key, const char *value, const struct worker_config *worker,
                        struct err *err) {
    if (*value && names_file(key) && !confinement_allows(worker->confinement, value))
        return fail(err, INVALID_CONFIG,
                    "%.150s: %.250s is outside the worker's connector.allowed.paths", key, value);
    if (*value && text_ends_with(key, "sasl.oauthbearer.token.endpoint.url") &&
        !text_list_holds(worker->allowed_token_urls, value))
        return fail(err, INVALID_CONFIG,
                    "%.150s: %.250s is not among the worker's " ALLOWED_URLS_KEY, key, value);
    return true;
}

/* A plug-in sees a value trimmed, and an override reaches its client as it is. */
bool reach_check(const struct properties *connector, const struct worker_config *worker,
                 struct err *err) {
    struct arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < connector->entries.count; i++) {
        const struct property *entry = &connector->entries.items[i];
        const char *trimmed = text_trimmed(entry->value, strlen(entry->value), &arena);
        ok = check_value(entry->key, trimmed, worker, err) &&
             check_value(entry->key, entry->value, worker, err);
    }
    arena_free(&arena);
    return ok;
}
