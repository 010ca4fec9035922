#include "store/etcd/layout.h"

#include "protocol/crc.h"
#include "store/journal.h"

#include <inttypes.h>

enum { CHECKSUM_BYTES = 4 };

const char *layout_state_key(struct journal_site *site, const char *name) {
    return arena_printf(&site->arena, "%s/state/%s", site->prefix, name);
}

const char *layout_entry_key(struct journal_site *site, int64_t sequence) {
    return arena_printf(&site->arena, "%s/entry/%016" PRIx64, site->prefix, (uint64_t)sequence);
}

static const char *sequence_chunks(struct journal_site *site, int64_t sequence) {
    return arena_printf(&site->arena, "%s/chunk/%016" PRIx64, site->prefix, (uint64_t)sequence);
}

static const char *chunk_key(struct journal_site *site, enum piece_kind kind,
                             const struct etcd_piece *piece, uint32_t index) {
    return arena_printf(&site->arena, "%s/%c-%08x-%08x/%08x",
                        sequence_chunks(site, piece->sequence), kind, (unsigned)piece->epoch,
                        piece->checksum, index);
}

static uint32_t chunk_count(const struct etcd_piece *piece) {
    return piece->records.data ? 0 : ((uint32_t)piece->size_bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
}

struct bytes layout_encode(struct journal_site *site, const struct message_type *type,
                           const void *message) {
    struct buffer out = {0};
    write_i32(&out, 0);
    write_i16(&out, type->versions.max);
    message_encode(type, message, type->versions.max, &out, NULL);
    store_i32(out.data, (int32_t)crc32c(out.data + CHECKSUM_BYTES, out.size - CHECKSUM_BYTES));
    struct bytes value = arena_bytes(&site->arena, buffer_bytes(&out));
    buffer_free(&out);
    return value;
}

static bool is_possible(const struct etcd_piece *piece) {
    return journal_takes_sequence(piece->sequence) && piece->size_bytes >= 0 &&
           piece->total_bytes >= 0 && piece->total_bytes <= INT64_MAX / 2;
}

bool layout_decode(struct journal_site *site, const struct key_value *stored,
                   const struct message_type *type, void *message, struct err *err) {
    struct bytes value = stored->value;
    struct reader reader = reader_of(value);
    uint32_t checksum = (uint32_t)read_i32(&reader);
    int version = read_i16(&reader);
    if (reader.failed ||
        checksum != crc32c(value.data + CHECKSUM_BYTES, value.size - CHECKSUM_BYTES))
        return fail(err, CORRUPT_MESSAGE, "the key %s in etcd is damaged, or is not Klamm's",
                    stored->key);
    if (!version_in(type->versions, version))
        return fail(err, UNSUPPORTED_VERSION,
                    "the key %s in etcd has format version %d but this Klamm reads only up to %d; "
                    "run a newer Klamm",
                    stored->key, version, type->versions.max);
    return (message_decode(type, &reader, version, &site->arena, message, err) &&
            (type != &etcd_piece_type || is_possible(message))) ||
           fail(err, CORRUPT_MESSAGE, "the key %s in etcd is damaged", stored->key);
}

static bool decode_state_key(struct journal_site *site, const struct key_values *found,
                             const char *name, const struct message_type *type, void *message,
                             struct bytes *stored, struct err *err) {
    const char *key = layout_state_key(site, name);
    for (size_t i = 0; i < found->count; i++)
        if (strcmp(found->items[i].key, key) == 0) {
            *stored = found->items[i].value;
            return layout_decode(site, &found->items[i], type, message, err);
        }
    return fail(err, CORRUPT_MESSAGE, "the key %s is missing from etcd", key);
}

bool layout_read_state(struct journal_site *site, struct journal_state *state, struct err *err) {
    struct key_range range = {layout_state_key(site, ""), layout_state_key(site, "~")};
    struct key_values found;
    if (!keys_read(site->gateway, range, &site->arena, &found, err))
        return false;
    *state = (struct journal_state){.revision = found.revision, .exists = found.count > 0};
    return !state->exists || (decode_state_key(site, &found, "cluster", &etcd_cluster_type,
                                               &state->cluster, &(struct bytes){0}, err) &&
                              decode_state_key(site, &found, "claim", &etcd_claim_type,
                                               &state->claim, &state->stored_claim, err) &&
                              decode_state_key(site, &found, "head", &etcd_piece_type, &state->head,
                                               &state->stored_head, err) &&
                              decode_state_key(site, &found, "snapshot", &etcd_piece_type,
                                               &state->snapshot, &state->stored_snapshot, err));
}

static void require(struct journal_site *site, struct layout_guard guard,
                    struct key_change *change) {
    key_change_require(change, layout_state_key(site, "claim"), guard.claim);
    key_change_require(change, layout_state_key(site, "head"), guard.head);
    if (guard.snapshot.data)
        key_change_require(change, layout_state_key(site, "snapshot"), guard.snapshot);
}

bool layout_write(struct journal_site *site, struct layout_guard guard, enum piece_kind kind,
                  const struct etcd_piece *piece, struct bytes records, struct key_change *last,
                  struct key_outcome *outcome, struct err *err) {
    outcome->conditions_held = true;
    for (uint32_t i = 0; i < chunk_count(piece); i++) {
        size_t start = (size_t)i * CHUNK_BYTES;
        struct key_change change = {0};
        require(site, guard, &change);
        key_change_put(
            &change, chunk_key(site, kind, piece, i),
            (struct bytes){records.data + start, MIN(records.size - start, CHUNK_BYTES)});
        bool ok = key_change_commit(&change, site->gateway, outcome, err);
        if (!ok || !outcome->conditions_held) {
            key_change_free(last);
            return ok;
        }
    }
    require(site, guard, last);
    return key_change_commit(last, site->gateway, outcome, err);
}

bool layout_read_records(struct journal_site *site, enum piece_kind kind,
                         const struct etcd_piece *piece, int64_t revision, struct buffer *out,
                         struct err *err) {
    buffer_append(out, piece->records.data, piece->records.size);
    for (uint32_t i = 0; i < chunk_count(piece); i++) {
        struct arena arena = {0};
        struct key_range range = {chunk_key(site, kind, piece, i), NULL, revision,
                                  MIN((size_t)piece->size_bytes, CHUNK_BYTES)};
        struct key_values found;
        bool ok = keys_read(site->gateway, range, &arena, &found, err) &&
                  (found.count == 1 ||
                   fail(err, CORRUPT_MESSAGE, "the key %s is missing from etcd", range.from));
        if (ok)
            buffer_append(out, found.items[0].value.data, found.items[0].value.size);
        arena_free(&arena);
        if (!ok)
            return false;
    }
    return (out->size == (size_t)piece->size_bytes &&
            crc32c(buffer_bytes(out).data, out->size) == piece->checksum) ||
           fail(err, CORRUPT_MESSAGE, "the records of %s %" PRId64 " under %s in etcd are damaged",
                kind == PIECE_ENTRY ? "entry" : "snapshot", piece->sequence, site->prefix);
}

/* Later chunks stay: an append whose outcome is unknown may yet make them visible. */
void layout_delete_replaced(struct journal_site *site, const struct etcd_piece *snapshot,
                            struct key_change *change) {
    int64_t next = snapshot->sequence + 1;
    key_change_delete(change, layout_entry_key(site, 0), layout_entry_key(site, next));
    key_change_delete(change, sequence_chunks(site, 0),
                      chunk_key(site, PIECE_SNAPSHOT, snapshot, 0));
    key_change_delete(change, chunk_key(site, PIECE_SNAPSHOT, snapshot, UINT32_MAX),
                      sequence_chunks(site, next));
}
