/* store/etcd/layout.h: how the metadata journal is kept in etcd. Numbers in keys are hexadecimal,
 * of a fixed width, so that they sort.
 *
 *     PREFIX/state/cluster                        etcd_cluster; written once
 *     PREFIX/state/claim                          etcd_claim
 *     PREFIX/state/head                           etcd_piece: the last entry, less its records
 *     PREFIX/state/snapshot                       etcd_piece
 *     PREFIX/entry/SEQUENCE                       etcd_piece, for each entry after the snapshot
 *     PREFIX/chunk/SEQUENCE/KIND-EPOCH-CRC/INDEX  part of the records of a piece
 *
 * A value is a uint32 CRC-32C of the rest, an int16 version, and a message of
 * schema/klamm/etcd_journal.schema. A chunk is bare; its piece has the checksum of the whole.
 *
 * Every write requires the claim and the head to be as its writer last saw them. Chunks are written
 * first and mean nothing until their piece is. Their keys name the writer's epoch and the records'
 * checksum, so those of two writers or two attempts never mix. A snapshot deletes the entries and
 * chunks that it replaces, including any that never got their piece. */
#pragma once

#include "schema/etcd_journal.h"
#include "store/etcd/keys.h"

enum {
    MAX_INLINE_BYTES = 16 * 1024,
    CHUNK_BYTES = 512 * 1024,
};

enum piece_kind { PIECE_ENTRY = 'e', PIECE_SNAPSHOT = 's' };

/* Where a journal is, and the memory of one operation on it. */
struct journal_site {
    struct gateway *gateway;
    const char *prefix;
    struct arena arena;
};

/* The keys under PREFIX/state, at one revision. The values as stored are for conditions. */
struct journal_state {
    int64_t revision;
    bool exists;
    struct etcd_cluster cluster;
    struct etcd_claim claim;
    struct etcd_piece head, snapshot;
    struct bytes stored_claim, stored_head, stored_snapshot;
};

const char *layout_state_key(struct journal_site *site, const char *name);
const char *layout_entry_key(struct journal_site *site, int64_t sequence);
struct bytes layout_encode(struct journal_site *site, const struct message_type *type,
                           const void *message);
/* Damage is CORRUPT_MESSAGE, here and below, and a later format is UNSUPPORTED_VERSION. */
MUST_USE bool layout_decode(struct journal_site *site, const struct key_value *stored,
                            const struct message_type *type, void *message, struct err *err);
MUST_USE bool layout_read_state(struct journal_site *site, struct journal_state *state,
                                struct err *err);

/* What a write requires the state to be. A null claim means that there is no journal yet; a null
 * snapshot, that any will do. */
struct layout_guard {
    struct bytes claim, head, snapshot;
};

/* Writes the piece's chunks, if it has any, and then commits `last`. Either way it stops once the
 * guard does not hold, and leaves `last` empty. */
MUST_USE bool layout_write(struct journal_site *site, struct layout_guard guard,
                           enum piece_kind kind, const struct etcd_piece *piece,
                           struct bytes records, struct key_change *last,
                           struct key_outcome *outcome, struct err *err);
/* Puts the piece's records into an empty buffer, and checks them. */
MUST_USE bool layout_read_records(struct journal_site *site, enum piece_kind kind,
                                  const struct etcd_piece *piece, int64_t revision,
                                  struct buffer *out, struct err *err);
/* Adds the deletion of all that the snapshot replaces. */
void layout_delete_replaced(struct journal_site *site, const struct etcd_piece *snapshot,
                            struct key_change *change);
