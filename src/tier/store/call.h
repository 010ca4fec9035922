/* tier/store/call.h: one call to a store: how long it may take, and whether to try again.
 * Threads: a call has one; an interruption is shared by any. */
#pragma once

#include "base/err.h"

#include <pthread.h>
#include <stdatomic.h>

/* The code of a failure that is worth another try. */
#define STORE_MAY_PASS NETWORK_EXCEPTION

struct interruption {
    atomic_bool has_come;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
};

void interruption_init(struct interruption *interruption);
void interruption_destroy(struct interruption *interruption);
void interruption_raise(struct interruption *interruption);

struct store_call {
    struct interruption *interruption;
    int64_t deadline_ms;
    int64_t patience_ms; /* From its start to its first deadline. */
    int64_t pause_ms;    /* Before the next try. */
};

struct store_call store_call_start(struct interruption *interruption, int64_t deadline_ms);
/* Fails once the call has been interrupted, or with REQUEST_TIMED_OUT after its deadline. */
MUST_USE bool store_call_check(const struct store_call *call, struct err *err);
/* A large put has moved on, and earns as much time as it had at first. */
void store_call_renew(struct store_call *call);
/* After a failure: pauses and returns true if there is to be another try. If only time is lacking,
 * the code becomes REQUEST_TIMED_OUT. */
MUST_USE bool store_call_retry(struct store_call *call, struct err *err);
