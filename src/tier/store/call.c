#include "tier/store/call.h"

#include "os/clock.h"
#include "os/thread.h"

enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 5000 };

void interruption_init(struct interruption *interruption) {
    atomic_init(&interruption->has_come, false);
    mutex_init(&interruption->mutex);
    condition_init(&interruption->changed);
}

void interruption_destroy(struct interruption *interruption) {
    condition_destroy(&interruption->changed);
    mutex_destroy(&interruption->mutex);
}

void interruption_raise(struct interruption *interruption) {
    mutex_lock(&interruption->mutex);
    interruption->has_come = true;
    pthread_cond_broadcast(&interruption->changed);
    mutex_unlock(&interruption->mutex);
}

struct store_call store_call_start(struct interruption *interruption, int64_t deadline_ms) {
    return (struct store_call){interruption, deadline_ms,
                               add_saturating(deadline_ms, -clock_now_ms()), FIRST_PAUSE_MS};
}

bool store_call_check(const struct store_call *call, struct err *err) {
    if (call->interruption->has_come)
        return fail(err, KAFKA_STORAGE_ERROR, "interrupted, since the broker is stopping");
    if (clock_now_ms() >= call->deadline_ms)
        return fail(err, REQUEST_TIMED_OUT, "timed out");
    return true;
}

void store_call_renew(struct store_call *call) {
    call->deadline_ms = add_saturating(clock_now_ms(), call->patience_ms);
    call->pause_ms = FIRST_PAUSE_MS;
}

bool store_call_retry(struct store_call *call, struct err *err) {
    if (err->code != STORE_MAY_PASS)
        return false;
    /* The microseconds are random enough to keep callers that failed together apart. */
    int64_t until_ms = clock_now_ms() + call->pause_ms - clock_now_us() % (call->pause_ms / 2);
    call->pause_ms = MIN(call->pause_ms * 2, LONGEST_PAUSE_MS);
    if (until_ms >= call->deadline_ms) {
        err->code = REQUEST_TIMED_OUT;
        return err_prefix(err, "out of time for another try");
    }
    struct interruption *interruption = call->interruption;
    mutex_lock(&interruption->mutex);
    while (!interruption->has_come &&
           condition_wait(&interruption->changed, &interruption->mutex, until_ms))
        continue;
    mutex_unlock(&interruption->mutex);
    return !interruption->has_come || store_call_check(call, err);
}
