/* base/decision.h: one step of a coordinator's state machine: the world going in, the effects
 * coming out. Whoever runs the machine then replays the records at once, appends them, and holds
 * the answers until they are committed. Threads: one at a time. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/heap.h"
#include "base/list.h"
#include "base/rng.h"

/* A question put to a machine. It lives inside the asker's data. */
struct call {
    struct arena arena; /* For the answer, which must not point into the machine. */
    struct link link;
};

struct decision {
    int64_t now_ms, wall_ms;
    struct rng *rng;
    size_t max_batch_bytes;

    struct buffer records; /* Each is two 32-bit sizes (-1 for null), a key and a value. */
    size_t settled_bytes;  /* Of those: what the machine has already replayed, to go on from. */
    struct list answered;  /* Calls that the machine had kept waiting. */
    struct buffer notes;   /* C strings for the operator, end to end. */
};

void decision_free(struct decision *decision);

/* To add a record: begin it, append the key to `records`, end the key, and unless it is a
 * tombstone, append the value and end that. `record` is what the first call returned. */
size_t decision_begin_record(struct decision *decision);
void decision_end_key(struct decision *decision, size_t record);
void decision_end_value(struct decision *decision, size_t record);
/* Visits the records in order. `*position` starts at 0. */
bool decision_next_record(const struct decision *decision, size_t *position, struct bytes *key,
                          struct bytes *value);
/* Records that fit one batch survive a crash together or not at all. Others are split. */
bool decision_fits_one_batch(const struct decision *decision);

/* The size of the largest record from that position on. */
size_t decision_largest_record_bytes(const struct decision *decision, size_t position);
/* Whether a record of that size fits a batch of its own. */
bool decision_fits_alone(const struct decision *decision, size_t size_bytes);

/* Those that are not settled. */
static inline void decision_drop_records(struct decision *decision) {
    decision->records.size = decision->settled_bytes;
}

/* For whoever runs the machine, once the records have been taken. */
static inline void decision_clear_records(struct decision *decision) {
    decision->records.size = decision->settled_bytes = 0;
}

static inline void decision_answer(struct decision *decision, struct call *call) {
    list_append(&decision->answered, &call->link);
}

/* Soft state: it is not recorded, and is set afresh after loading. A zeroed one is not set. */
struct deadline {
    struct heap_node node;
    void (*expire)(struct deadline *deadline, struct decision *decision);
};

void deadline_set(struct heap *deadlines, struct deadline *deadline, int64_t at_ms,
                  void (*expire)(struct deadline *deadline, struct decision *decision));
void deadline_clear(struct heap *deadlines, struct deadline *deadline);
/* Expires the earliest deadline if its time has come, which makes one decision. */
bool deadline_expire_next(struct heap *deadlines, struct decision *decision);
