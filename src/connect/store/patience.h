/* connect/store/patience.h: how long to wait: until the deadline, or until the flag, if there is
 * one, is set. */
#pragma once

#include "client/deadline.h"
#include "client/producer.h"

#include <stdatomic.h>

struct patience {
    int64_t deadline_ms;
    const atomic_bool *is_cancelled;
};

static inline bool patience_has_run_out(struct patience patience) {
    return clock_now_ms() >= patience.deadline_ms ||
           (patience.is_cancelled && atomic_load(patience.is_cancelled));
}

/* The deadline for one part of a wait, after which the flag is looked at again. */
static inline int64_t patience_next_check_ms(struct patience patience) {
    enum { CANCEL_CHECK_MS = 50 };
    return MIN(patience.deadline_ms, deadline_in(CANCEL_CHECK_MS));
}

/* For producer_flush(), or a step of a transaction. */
MUST_USE static inline bool patience_await(struct patience patience,
                                           bool (*step)(struct producer *, int64_t, struct err *),
                                           struct producer *producer, struct err *err) {
    while (!step(producer, patience_next_check_ms(patience), err)) {
        if (err->code != REQUEST_TIMED_OUT || !producer_check(producer, err) ||
            patience_has_run_out(patience))
            return false;
    }
    return true;
}
