/* What must hold of transactions. A record's fate is that of its producer's next marker in the
 * partition, which is how a read_committed consumer comes to see it or not. */
#include "world.h"

struct fates {
    int32_t committed, aborted, open;
};

static struct payload committed_at(const struct world *world, int32_t index, size_t offset) {
    return payload_of(world, world->committed[index].items[offset].value);
}

/* By transaction. The caller frees them. */
static struct fates *count_fates(const struct world *world) {
    struct fates *fates = NEW_ARRAY(struct fates, world->txn->transactions.count + 1);
    for (int32_t index = STATE_PARTITION + 1; index < world->partition_count; index++) {
        enum {
            OPEN,
            COMMITTED,
            ABORTED
        } *next_markers =
            memory_zeroed((size_t)world->txn->next_producer_id + 1, sizeof(*next_markers));
        for (size_t offset = world->committed[index].count; offset-- > 0;) {
            struct payload payload = committed_at(world, index, offset);
            int64_t id = payload.batch.producer_id;
            if (payload.kind == MARKER_PAYLOAD)
                next_markers[id] = payload.is_commit ? COMMITTED : ABORTED;
            if (payload.kind != DATA_PAYLOAD)
                continue;
            fates[payload.number].committed += next_markers[id] == COMMITTED;
            fates[payload.number].aborted += next_markers[id] == ABORTED;
            fates[payload.number].open += next_markers[id] == OPEN;
        }
        free(next_markers);
    }
    return fates;
}

const char *check_transactions_recover(struct world *world, int32_t first_number) {
    for (int32_t id = 0; id < TXN_ID_COUNT; id++)
        if (world->txn->last_committed[id] < first_number)
            return "a producer commits nothing";
    world->txn->is_winding_up = true;
    struct fates *fates = count_fates(world);
    bool is_open = false;
    for (size_t number = 0; number < world->txn->transactions.count; number++)
        is_open |= fates[number].open > 0;
    free(fates);
    return is_open ? "a transaction hangs" : NULL;
}

static void check_fates(struct world *world, int32_t number, struct fates fates) {
    const struct transaction *transaction = &world->txn->transactions.items[number];
    if (fates.committed > 0 && fates.aborted > 0)
        violation(world, "transaction %d is torn: %d of its records are committed and %d aborted",
                  number, fates.committed, fates.aborted);
    else if (fates.committed > 0 && !transaction->asked_to_commit)
        violation(world, "aborted read: transaction %d was never to be committed", number);
    else if (transaction->heard_committed &&
             fates.committed + fates.open < transaction->acknowledged_count)
        violation(world, "lost commit: transaction %d has %d of its %d records", number,
                  fates.committed, transaction->acknowledged_count);
    else if (fates.committed > transaction->acknowledged_count)
        violation(world, "transaction %d has a record twice", number);
}

/* An id's transactions end in the order of their numbers, each once. */
static void check_ends(struct world *world) {
    int32_t last_ended[TXN_ID_COUNT] = {NO_TRANSACTION, NO_TRANSACTION, NO_TRANSACTION};
    for (size_t offset = 0; offset < world->committed[STATE_PARTITION].count; offset++) {
        struct payload payload = committed_at(world, STATE_PARTITION, offset);
        if (payload.kind != STATE_PAYLOAD || payload.number == NO_TRANSACTION)
            continue;
        int32_t *last = &last_ended[payload.id];
        if (payload.number <= *last)
            violation(world, "a delayed EndTxn of transaction %d has ended a later one",
                      payload.number);
        *last = payload.number;
    }
}

void check_transactions(struct world *world) {
    check_ends(world);
    struct fates *fates = count_fates(world);
    for (size_t number = 0; number < world->txn->transactions.count; number++)
        check_fates(world, (int32_t)number, fates[number]);
    free(fates);
}
