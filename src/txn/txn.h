/* txn/txn.h: one transactional id and the set that holds it, as the files of txn/ see them. */
#pragma once

#include "base/table.h"
#include "txn/txns.h"

/* The numbers are stored. */
enum txn_phase {
    TXN_EMPTY,
    TXN_ONGOING,
    TXN_PREPARE_COMMIT,
    TXN_PREPARE_ABORT,
    TXN_COMPLETE_COMMIT,
    TXN_COMPLETE_ABORT,
    TXN_PHASE_COUNT,
};

/* No producer is given a higher one, so that there is always one left to fence it with. */
enum { TXN_LAST_EPOCH = INT16_MAX - 1 };

/* What its last record says. */
struct txn_state {
    enum txn_phase phase;
    struct txn_producer producer;
    /* The id that the producer had before this epoch, if it may yet ask again for the step that
     * brought it here, not having heard the answer. Else -1. */
    int64_t previous_id;
    int64_t next_id; /* While ending with the epochs used up: what it has afterwards. Else -1. */
    int16_t protocol;
    int32_t timeout_ms;
    int64_t started_ms, updated_ms;
    const struct txn_partition *partitions; /* In the order of txn_partition_compare(). */
    int32_t partition_count;
};

struct txn {
    struct table_entry entry;
    struct txns *set;
    struct txn_state state; /* Durable, so written by replay alone. */

    struct deadline deadline; /* Its timeout while it is ongoing; the id's expiry while at rest. */
    uint64_t ending_token;
    struct link ending_link;
    struct list waiting; /* Enlistments for its next transaction. */
    char id[];
};

struct txns {
    struct table by_id;
    struct heap deadlines;
    struct list new_endings;

    /* From txns_observe(). */
    int16_t protocol; /* In which the coordinator itself aborts. */
    int32_t max_timeout_ms, id_expiration_ms;
    int32_t timeout_check_interval_ms, expiry_check_interval_ms;
};

struct txn *txns_find(const struct txns *txns, const char *transactional_id);
NEVER_NULL struct txn *txns_add(struct txns *txns, const char *transactional_id);
void txns_remove(struct txn *txn);

static inline bool txn_is_ending(const struct txn *txn) {
    return txn->state.phase == TXN_PREPARE_COMMIT || txn->state.phase == TXN_PREPARE_ABORT;
}

/* NO_ERROR if that is its producer, in its current epoch. */
enum kafka_code txn_identify(const struct txn *txn, struct txn_producer producer);
/* Whether that is who its producer was one step ago, and may still take itself to be. */
bool txn_has_predecessor(const struct txn *txn, struct txn_producer producer);

/* Records the state as of now, replays it, and starts what it calls for. Its partitions may be the
 * id's own. */
void txns_store(struct txns *txns, const char *transactional_id, struct txn_state state,
                struct decision *decision);
/* Whether that state, and those that end its transaction, can be recorded. */
bool txn_state_fits(const char *transactional_id, const struct txn_state *state,
                    const struct decision *decision);
/* Records that the id is gone, and frees it. */
void txn_forget(struct txn *txn, struct decision *decision);

/* Sets the deadline, or announces the ending, that its phase calls for. */
void txn_watch(struct txn *txn, struct decision *decision);
/* Aborts an ongoing transaction under its producer, by raising the epoch. If the producer
 * `may_resume`, it can ask for the new one. */
void txn_fence(struct txn *txn, bool may_resume, struct decision *decision);
/* Decides the enlistments that waited for it to complete. */
void txn_admit_waiting(struct txn *txn, const struct image *image, struct decision *decision);

PRINTF_LIKE(3, 4)
void txn_note(const char *transactional_id, struct decision *decision, const char *format, ...);
