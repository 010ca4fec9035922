/* group/share/window.h: what has become of each record of one partition, for one share group. All
 * before the start offset are finished, and all after the last run have yet to be delivered.
 *
 *   available -> acquired       a fetch, which counts as a delivery
 *   acquired -> acknowledged    accepted
 *   acquired -> available       released, or its lock ran out
 *   acquired -> archived        rejected, or released after its last delivery
 *
 * Each change takes time linear in the runs. A zeroed window is empty, at offset 0.
 * Threads: one at a time. */
#pragma once

#include "base/array.h"
#include "base/err.h"

/* Both are numbered as in Kafka's messages. */
enum record_state { RECORD_AVAILABLE, RECORD_ACQUIRED, RECORD_ACKNOWLEDGED, RECORD_ARCHIVED = 4 };
enum acknowledge_type { ACK_GAP, ACK_ACCEPT, ACK_RELEASE, ACK_REJECT, ACK_RENEW };

struct offset_span {
    int64_t first, last;
};

struct run {
    struct offset_span span;
    enum record_state state;
    int16_t delivery_count;
    uint64_t holder; /* These two are 0 unless it is acquired. */
    int64_t locked_until_ms;
};

typedef ARRAY(struct run) run_array;

struct window {
    int64_t start_offset;
    run_array runs;  /* End to end from the start offset. The first is not finished. */
    int64_t version; /* It rises with each change that should outlast this leader. */
};

/* Who acts, when, and under which of the group's settings. */
struct lock_terms {
    uint64_t holder;
    int64_t now_ms;
    int32_t lock_ms, delivery_limit, max_locks;
    bool may_renew;
};

void window_free(struct window *window);
/* For loading, in order of offsets. What lies between runs is available. */
void window_restore(struct window *window, struct offset_span span, int state,
                    int16_t delivery_count);
/* A run as it should be stored: locks are not, nor is the delivery that is under way. */
struct run run_as_stored(struct run run);

/* The first offset that could be acquired, or -1 while too many are unfinished. */
int64_t window_next_offset(const struct window *window, int32_t max_locks);
/* INT64_MAX if there is no lock. */
int64_t window_next_expiry_ms(const struct window *window);

struct claim {
    int64_t read_offset; /* Where the read began: what is not in a batch from here on is gone. */
    /* The offsets of the next batch that was read. */
    bool (*next_batch)(void *context, struct offset_span *span);
    void *context;
    int32_t max_records;
    bool is_exact; /* Otherwise it takes whole batches, even past `max_records`. */
};

/* Appends what it acquired to `acquired`, and returns how many offsets that is. A record on its
 * last delivery goes alone, if the limit is over 2, so that it takes no others with it if it is
 * what makes consumers fail.
 */
int64_t window_acquire(struct window *window, const struct claim *claim,
                       const struct lock_terms *terms, run_array *acquired);

struct acknowledgement {
    struct offset_span span;
    const int8_t *types; /* One for each offset, or one for all. */
    int32_t type_count;
};

/* All or none. Fails with INVALID_REQUEST or INVALID_RECORD_STATE. */
MUST_USE bool window_acknowledge(struct window *window, const struct acknowledgement *acks,
                                 int32_t count, const struct lock_terms *terms, struct err *err);
/* Releases the locks that have run out, and all of the holder's, unless that is 0. */
void window_release(struct window *window, const struct lock_terms *terms);
/* Gives up the available records below the log's start. */
void window_skip_to(struct window *window, int64_t offset);
