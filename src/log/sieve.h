/* log/sieve.h: decides what one pass of compaction keeps of each batch. It does no I/O.
 *
 * It is shown the log three times, each in order: every transactional batch, to learn which were
 * aborted; the dirty batches, to learn each key's latest offset; and then all batches from the
 * start up to where the keys were learned, to filter them. */
#pragma once

#include "log/key_map.h"
#include "log/producers.h"

struct sieve {
    /* The caller sets these, and the limit and seed of `keys`; the rest starts as zeroes. */
    int64_t wall_ms;
    int64_t delete_retention_ms;
    int64_t dirty_offset;  /* Keys are learned from here... */
    int64_t mapped_offset; /* ...to here, which is lowered if the map fills. */
    int64_t end_offset;    /* After the last batch that will be filtered. */
    struct key_map keys;

    bool is_full;
    int64_t removed_records;
    struct table producers;
    struct workspace *workspace;
    struct buffer thinned;
};

void sieve_free(struct sieve *sieve);
/* Copies what it must know of the producers that the log still remembers. */
void sieve_note_producers(struct sieve *sieve, const struct producers *producers);
void sieve_learn_transactions(struct sieve *sieve, const struct batch *batch);
MUST_USE bool sieve_learn_keys(struct sieve *sieve, const struct batch *batch, struct err *err);
/* Leaves in `batch` what is kept, which lasts until the next call; its size is 0 if nothing is. */
MUST_USE bool sieve_filter(struct sieve *sieve, struct batch *batch, struct err *err);
