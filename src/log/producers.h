/* log/producers.h: what a partition remembers of idempotent and transactional producers, so that a
 * retry is not written twice and an open transaction holds back the last stable offset.
 *
 * N.snapshot holds it as of offset N, in Kafka's format: an int16 version, then
 * schema/record/producer_snapshot.schema, whose CRC-32C covers all that follows it. Kafka writes
 * one entry for each producer. Klamm writes one for each remembered batch, oldest first, so that
 * all five survive a restart; Kafka, reading that, keeps the last. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "log/log.h"

enum { PRODUCER_BATCHES = 5 }; /* The most that a client has in flight. */

struct producer_batch {
    int64_t last_offset, timestamp;
    int32_t last_sequence, offset_delta;
};

struct producer {
    struct table_entry entry;
    struct link open_link;
    int64_t id;
    int64_t last_timestamp;
    int64_t active_ms; /* What expiry goes by: a producer of old records is not itself old. */
    int64_t transaction_start_offset; /* Or -1. */
    int64_t
        marker_offset; /* Of its last marker; -1 if that was before a restart or a truncation. */
    int32_t coordinator_epoch;
    int16_t epoch;
    int16_t batch_count;
    struct producer_batch batches[PRODUCER_BATCHES]; /* Of this epoch, oldest first. */
};

/* A zeroed one is empty. */
struct producers {
    struct table by_id;
    struct list open; /* Those with an open transaction, oldest first. */
};

void producers_free(struct producers *producers);

/* Into an empty one. It leaves `from` empty. */
static inline void producers_move(struct producers *to, struct producers *from) {
    *to = *from;
    *from = (struct producers){0};
}

/* NULL if it is unknown. */
const struct producer *producers_find(const struct producers *producers, int64_t id);
/* Fails with INVALID_PRODUCER_EPOCH for one below the producer's, which may be NULL. */
MUST_USE bool producer_check_epoch(const struct producer *producer, int16_t epoch, struct err *err);
/* The remembered batch of which this one is a retry, or NULL. */
const struct producer_batch *producer_find_original(const struct producer *producer,
                                                    const struct batch *batch);
/* Whether the batch may be appended. `original` is set for a retry, and to NULL otherwise. Of one
 * with NO_SEQUENCE, which only a broker can write, just the epoch is checked. */
MUST_USE bool producers_check(const struct producers *producers, const struct batch *batch,
                              const struct producer_batch **original, struct err *err);

struct ending {
    int64_t first_offset; /* Of the transaction that a marker has ended, or -1. */
    bool is_commit;
};

/* Takes account of a batch that is in the log, having been appended at `active_ms` or so. */
struct ending producers_apply(struct producers *producers, const struct batch *batch,
                              int64_t active_ms);
/* A snapshot does not say when its producers were last active. An unknown id is ignored. */
void producers_set_active(struct producers *producers, int64_t id, int64_t active_ms);
/* Forgets those last active at or before the time, unless they have a transaction open. */
void producers_expire(struct producers *producers, int64_t active_ms);

/* For a snapshot from before the oldest batch that is left: any of its transactions may have ended
 * unseen. One that has not is opened again by its next batch. */
void producers_close_transactions(struct producers *producers);

/* Takes back batches that are being cut off. `firsts` has the header of the first of them for each
 * producer that wrote any, and `earlier` is what a replay up to the cut gave. */
void producers_rewind(struct producers *producers, const struct producers *earlier,
                      const struct batch *firsts, size_t count);

/* Where the oldest open transaction starts, or INT64_MAX. */
int64_t producers_first_open_offset(const struct producers *producers);

static inline const struct producer_batch *producer_last_batch(const struct producer *producer) {
    return producer->batch_count > 0 ? &producer->batches[producer->batch_count - 1] : NULL;
}

void producers_encode(const struct producers *producers, struct buffer *out);
/* Fills an empty one from a snapshot written at `written_ms`. On failure it stays empty. */
MUST_USE bool producers_decode(struct producers *producers, struct bytes snapshot,
                               int64_t written_ms, struct err *err);
