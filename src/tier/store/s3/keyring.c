#include "tier/store/s3/keyring.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/thread.h"

/* An instance has its next keys at least five minutes before the last ones expire. */
#define RENEW_AHEAD_MS (5 * MINUTE_MS)
/* Keys that state no end, such as a profile's, may be changed all the same. */
#define REREAD_MS MINUTE_MS
enum {
    LEAST_PAUSE_MS = 100,
    PAUSE_AFTER_FAILURE_MS = 10 * 1000,
    EARLY_RENEWAL_TIMEOUT_MS = 5 * 1000,
    LOOK_UP_MS = 50,
};

struct keyring {
    const struct key_source *source;
    struct connections *connections;

    pthread_mutex_t mutex;
    pthread_cond_t renewed;
    bool is_renewing;
    struct grant grant; /* Zeroed at first, and so expired. */
    struct arena grant_arena;
    int64_t renew_wall_ms;
};

struct keyring *keyring_new(const struct key_source *source, struct connections *connections) {
    struct keyring *keyring = NEW(struct keyring);
    keyring->source = source;
    keyring->connections = connections;
    mutex_init(&keyring->mutex);
    condition_init(&keyring->renewed);
    return keyring;
}

void keyring_free(struct keyring *keyring) {
    if (!keyring)
        return;
    arena_free(&keyring->grant_arena);
    condition_destroy(&keyring->renewed);
    mutex_destroy(&keyring->mutex);
    free(keyring);
}

static struct aws_keys keys_copy(struct aws_keys keys, struct arena *arena) {
    return (struct aws_keys){arena_text(arena, keys.id), arena_text(arena, keys.secret),
                             arena_text(arena, keys.token)};
}

static int64_t life_ms(const struct keyring *keyring) {
    return keyring->grant.expires_wall_ms - clock_wall_ms();
}

int64_t keyring_pause_ms(int64_t expires_wall_ms, int64_t wall_ms) {
    if (expires_wall_ms == INT64_MAX)
        return REREAD_MS;
    int64_t left_ms = expires_wall_ms - wall_ms;
    /* Keys that come expired may still work: this machine's clock may be ahead. */
    return left_ms > 0 ? left_ms - MIN(RENEW_AHEAD_MS, left_ms / 2) : SECOND_MS;
}

static void keep(struct keyring *keyring, struct grant grant) {
    arena_free(&keyring->grant_arena);
    keyring->grant =
        (struct grant){keys_copy(grant.keys, &keyring->grant_arena), grant.expires_wall_ms};
    int64_t wall_ms = clock_wall_ms();
    keyring->renew_wall_ms = wall_ms + keyring_pause_ms(grant.expires_wall_ms, wall_ms);
}

/* Holds the lock, but not while it asks. A failure counts only once the old keys have expired. */
static bool renew(struct keyring *keyring, struct store_call call, struct err *err) {
    if (life_ms(keyring) > 0) {
        int64_t now_ms = clock_now_ms();
        call.patience_ms = MIN((call.deadline_ms - now_ms) / 2, EARLY_RENEWAL_TIMEOUT_MS);
        call.deadline_ms = now_ms + call.patience_ms;
    }
    keyring->is_renewing = true;
    mutex_unlock(&keyring->mutex);
    struct arena arena = {0};
    struct grant grant;
    bool ok = key_source_ask(keyring->source, keyring->connections, &call, &arena, &grant, err) ||
              err_prefix(err, "getting keys from %s", keyring->source->name);
    mutex_lock(&keyring->mutex);
    keyring->is_renewing = false;
    pthread_cond_broadcast(&keyring->renewed);
    int64_t left_ms = life_ms(keyring);
    if (ok) {
        keep(keyring, grant);
    } else if (left_ms > 0) {
        LOG_WARN("%s; the earlier keys are used meanwhile", err->message);
        keyring->renew_wall_ms =
            clock_wall_ms() + MAX(MIN(PAUSE_AFTER_FAILURE_MS, left_ms / 2), LEAST_PAUSE_MS);
    }
    arena_free(&arena);
    return ok || left_ms > 0;
}

bool keyring_get(struct keyring *keyring, const struct store_call *call, struct arena *arena,
                 struct aws_keys *keys, struct err *err) {
    bool ok = true;
    mutex_lock(&keyring->mutex);
    while (ok && keyring->is_renewing && life_ms(keyring) <= 0) {
        condition_wait(&keyring->renewed, &keyring->mutex, clock_now_ms() + LOOK_UP_MS);
        ok = store_call_check(call, err) ||
             err_prefix(err, "getting keys from %s", keyring->source->name);
    }
    if (ok && !keyring->is_renewing && clock_wall_ms() >= keyring->renew_wall_ms)
        ok = renew(keyring, *call, err);
    *keys = keys_copy(keyring->grant.keys, arena);
    mutex_unlock(&keyring->mutex);
    return ok;
}

void keyring_doubt(struct keyring *keyring, const struct aws_keys *keys) {
    mutex_lock(&keyring->mutex);
    if (text_equal(keys->id, keyring->grant.keys.id))
        keyring->renew_wall_ms = 0;
    mutex_unlock(&keyring->mutex);
}
