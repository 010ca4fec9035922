#include "store/journal_etcd.h"

#include "base/logger.h"
#include "os/machine.h"
#include "protocol/crc.h"
#include "store/etcd/layout.h"
#include "store/journal_back_end.h"

#include <inttypes.h>

enum {
    ENTRIES_PER_READ = 128,
    ENTRY_OVERHEAD_BYTES = 256, /* Its keys, and the head that it replaced. */
    SMALL_JOURNAL_BYTES = 1024 * 1024,
    MAX_LOAD_ATTEMPTS = 3,
};

struct etcd_journal {
    struct journal journal;
    struct journal_etcd_options options;
    struct journal_site site; /* Its arena is emptied by each call. */
    int64_t claimant;

    /* As last read or written; no claim until this one has made it. */
    int32_t epoch;
    struct bytes stored_claim, stored_head;
    struct etcd_piece head, snapshot; /* Neither has records. */
};

static struct etcd_journal *own(const struct journal *journal) {
    return CONTAINER_OF(journal, struct etcd_journal, journal);
}

static bool end_call(struct etcd_journal *self, bool ok) {
    arena_free(&self->site.arena);
    return ok;
}

static void remember(struct bytes *slot, struct bytes value) {
    bytes_free(*slot);
    *slot = bytes_copy(value);
}

static bool read_state(struct etcd_journal *self, struct journal_state *state, struct err *err) {
    const char *cluster_id = self->options.await_cluster(self->options.context, err);
    if (!cluster_id || !layout_read_state(&self->site, state, err))
        return false;
    if (!state->exists)
        return fail(err, REQUEST_TIMED_OUT, "the metadata under %s has gone from etcd",
                    self->site.prefix);
    return strcmp(state->cluster.cluster_id, cluster_id) == 0 ||
           fail(err, INCONSISTENT_CLUSTER_ID,
                "the metadata under %s in etcd is now that of cluster %s, not of cluster %s",
                self->site.prefix, state->cluster.cluster_id, cluster_id);
}

static bool fail_as_deposed(const struct journal_state *state, struct err *err) {
    return fail(err, NOT_CONTROLLER,
                "controller %d holds the journal in epoch %d, and it ends at entry %" PRId64,
                state->claim.controller_id, state->claim.epoch, state->head.sequence);
}

static bool read_head(struct journal *journal, struct journal_head *head, struct err *err) {
    struct etcd_journal *self = own(journal);
    struct journal_state state;
    bool ok = read_state(self, &state, err);
    if (ok)
        *head = (struct journal_head){state.head.sequence, state.claim.epoch,
                                      state.claim.controller_id};
    return end_call(self, ok);
}

static bool swap_claim(struct etcd_journal *self, int32_t epoch, struct bytes wanted,
                       struct err *err) {
    struct journal_state state;
    if (!read_state(self, &state, err))
        return false;
    if (state.claim.epoch == epoch) {
        const char *key = layout_state_key(&self->site, "claim");
        struct key_change change = {0};
        key_change_require(&change, key, state.stored_claim);
        key_change_put(&change, key, wanted);
        struct key_outcome outcome;
        if (!key_change_commit(&change, self->site.gateway, &outcome, err))
            return false;
        if (outcome.conditions_held)
            return true;
        if (!read_state(self, &state, err))
            return false;
    }
    return bytes_equal(state.stored_claim, wanted) || fail_as_deposed(&state, err);
}

static bool claim(struct journal *journal, int32_t epoch, int32_t controller_id, struct err *err) {
    struct etcd_journal *self = own(journal);
    struct etcd_claim next = {epoch + 1, controller_id, self->claimant};
    struct bytes wanted = layout_encode(&self->site, &etcd_claim_type, &next);
    bool ok = swap_claim(self, epoch, wanted, err);
    if (ok) {
        self->epoch = next.epoch;
        remember(&self->stored_claim, wanted);
    }
    return end_call(self, ok);
}

/* Loading */

struct loading {
    int64_t sequence; /* The last that was visited. */
    int64_t revision;
    journal_visitor *visit;
    void *context;
};

static bool visit_piece(struct journal_site *site, struct loading *loading, enum piece_kind kind,
                        const struct etcd_piece *piece, struct err *err) {
    struct buffer records = {0};
    bool ok = layout_read_records(site, kind, piece, loading->revision, &records, err) &&
              (loading->visit(loading->context, piece->sequence, kind == PIECE_SNAPSHOT,
                              buffer_bytes(&records), err) ||
               err_prefix(err, "entry %" PRId64, piece->sequence));
    if (ok)
        loading->sequence = piece->sequence;
    buffer_free(&records);
    return ok;
}

static bool visit_entries(const struct etcd_journal *self, struct loading *loading, int64_t count,
                          struct err *err) {
    struct journal_site site = {self->site.gateway, self->site.prefix};
    int64_t first = loading->sequence + 1;
    struct key_range range = {layout_entry_key(&site, first),
                              layout_entry_key(&site, first + count), loading->revision,
                              (size_t)count * MAX_INLINE_BYTES};
    struct key_values found;
    bool ok = keys_read(site.gateway, range, &site.arena, &found, err);
    for (int64_t i = 0; ok && i < count; i++) {
        struct etcd_piece piece = {.sequence = -1};
        ok = ((size_t)i >= found.count ||
              layout_decode(&site, &found.items[i], &etcd_piece_type, &piece, err)) &&
             (piece.sequence == first + i ||
              fail(err, CORRUPT_MESSAGE, "the key %s is missing from etcd",
                   layout_entry_key(&site, first + i))) &&
             visit_piece(&site, loading, PIECE_ENTRY, &piece, err);
    }
    arena_free(&site.arena);
    return ok;
}

/* All is read as of one revision, so a snapshot that is taken meanwhile takes nothing away. */
static bool load_one_revision(struct etcd_journal *self, struct loading *loading, struct err *err) {
    struct journal_state state;
    if (!read_state(self, &state, err))
        return false;
    if (loading->sequence > state.head.sequence)
        return fail(err, CORRUPT_MESSAGE,
                    "the journal in etcd ends at entry %" PRId64 " but this node has seen entry "
                    "%" PRId64 "; etcd has lost data, so use `klamm cluster restore`",
                    state.head.sequence, loading->sequence);
    loading->revision = state.revision;
    if (loading->sequence < state.snapshot.sequence &&
        !visit_piece(&self->site, loading, PIECE_SNAPSHOT, &state.snapshot, err))
        return false;
    while (loading->sequence < state.head.sequence)
        if (!visit_entries(self, loading,
                           MIN(state.head.sequence - loading->sequence, ENTRIES_PER_READ), err))
            return false;
    self->head = state.head;
    self->snapshot = state.snapshot;
    remember(&self->stored_head, state.stored_head);
    return true;
}

static bool load(struct journal *journal, int64_t sequence, journal_visitor *visit, void *context,
                 struct err *err) {
    struct etcd_journal *self = own(journal);
    struct loading loading = {.sequence = sequence, .visit = visit, .context = context};
    for (int i = 0; i < MAX_LOAD_ATTEMPTS; i++) {
        bool ok = end_call(self, load_one_revision(self, &loading, err));
        if (ok || err->code != OFFSET_OUT_OF_RANGE)
            return ok;
    }
    err->code = REQUEST_TIMED_OUT;
    return false;
}

/* Writing */

static struct etcd_piece piece_of(int64_t sequence, int32_t epoch, struct bytes records,
                                  int64_t total_bytes) {
    ASSERT(records.size <= INT32_MAX);
    return (struct etcd_piece){
        sequence,    epoch,     (int32_t)records.size, crc32c(records.data, records.size),
        total_bytes, NULL_BYTES};
}

static bool append(struct journal *journal, int64_t sequence, struct bytes records,
                   struct err *err) {
    struct etcd_journal *self = own(journal);
    struct journal_site *site = &self->site;
    ASSERT(self->stored_claim.data && self->stored_head.data);
    ASSERT(sequence == self->head.sequence + 1);
    struct etcd_piece head =
        piece_of(sequence, self->epoch, records,
                 self->head.total_bytes + (int64_t)records.size + ENTRY_OVERHEAD_BYTES);
    struct etcd_piece entry = head;
    if (records.size <= MAX_INLINE_BYTES)
        entry.records = records;
    struct bytes stored_head = layout_encode(site, &etcd_piece_type, &head);
    struct key_change change = {0};
    key_change_put(&change, layout_entry_key(site, sequence),
                   layout_encode(site, &etcd_piece_type, &entry));
    key_change_put(&change, layout_state_key(site, "head"), stored_head);

    struct layout_guard guard = {self->stored_claim, self->stored_head};
    struct key_outcome outcome;
    struct journal_state state;
    /* Only this writer has this epoch, so a head like this one means that an attempt landed. */
    bool ok = layout_write(site, guard, PIECE_ENTRY, &entry, records, &change, &outcome, err) &&
              (outcome.conditions_held ||
               (read_state(self, &state, err) &&
                (bytes_equal(state.stored_head, stored_head) || fail_as_deposed(&state, err))));
    if (ok) {
        self->head = head;
        remember(&self->stored_head, stored_head);
    }
    return end_call(self, ok);
}

static bool wants_snapshot(const struct journal *journal, int64_t limit_bytes) {
    const struct etcd_journal *self = own(journal);
    int64_t entry_bytes = self->head.total_bytes - self->snapshot.total_bytes;
    return entry_bytes >
           MIN(limit_bytes, MAX(2 * (int64_t)self->snapshot.size_bytes, SMALL_JOURNAL_BYTES));
}

static bool read_own_state(struct etcd_journal *self, struct journal_state *state,
                           struct err *err) {
    return read_state(self, state, err) && ((bytes_equal(state->stored_claim, self->stored_claim) &&
                                             bytes_equal(state->stored_head, self->stored_head)) ||
                                            fail_as_deposed(state, err));
}

/* The guard has the old snapshot too, or an earlier attempt that etcd got to only now could delete
 * this one's chunks. */
static bool replace_snapshot(struct etcd_journal *self, const struct etcd_piece *piece,
                             struct bytes records, int64_t *revision, struct err *err) {
    struct journal_site *site = &self->site;
    struct journal_state state;
    if (!read_own_state(self, &state, err))
        return false;
    struct bytes stored = layout_encode(site, &etcd_piece_type, piece);
    struct key_change change = {0};
    key_change_put(&change, layout_state_key(site, "snapshot"), stored);
    layout_delete_replaced(site, piece, &change);
    struct layout_guard guard = {state.stored_claim, state.stored_head, state.stored_snapshot};
    struct key_outcome outcome;
    if (!layout_write(site, guard, PIECE_SNAPSHOT, piece, records, &change, &outcome, err))
        return false;
    *revision = outcome.revision;
    return outcome.conditions_held ||
           (read_own_state(self, &state, err) &&
            (bytes_equal(state.stored_snapshot, stored) ||
             fail(err, REQUEST_TIMED_OUT, "an earlier snapshot was stored in place of this one")));
}

static bool snapshot(struct journal *journal, struct bytes records, struct err *err) {
    struct etcd_journal *self = own(journal);
    ASSERT(self->stored_claim.data && self->stored_head.data);
    struct etcd_piece piece =
        piece_of(self->head.sequence, self->epoch, records, self->head.total_bytes);
    int64_t revision;
    if (!end_call(self, replace_snapshot(self, &piece, records, &revision, err)))
        return false;
    self->snapshot = piece;
    if (self->options.may_compact && !keys_compact(self->site.gateway, revision, err))
        LOG_WARN("etcd keeps its history until the next snapshot: %s", err->message);
    return true;
}

static const struct journal_operations operations = {
    .read_head = read_head,
    .claim = claim,
    .load = load,
    .append = append,
    .wants_snapshot = wants_snapshot,
    .snapshot = snapshot,
};

struct journal *journal_etcd_new(const struct journal_etcd_options *options) {
    struct etcd_journal *self = NEW(struct etcd_journal);
    struct rng rng = machine_rng();
    self->journal.operations = &operations;
    self->options = *options;
    self->site = (struct journal_site){options->gateway, options->prefix};
    self->claimant = (int64_t)rng_next(&rng);
    return &self->journal;
}

void journal_etcd_free(struct journal *journal) {
    if (!journal)
        return;
    struct etcd_journal *self = own(journal);
    bytes_free(self->stored_claim);
    bytes_free(self->stored_head);
    free(self);
}

bool journal_etcd_inspect(struct gateway *gateway, const char *prefix, struct arena *arena,
                          struct journal_summary *summary, struct err *err) {
    struct journal_site site = {gateway, prefix};
    struct journal_state state;
    bool ok = layout_read_state(&site, &state, err);
    if (ok)
        *summary = (struct journal_summary){arena_text(arena, state.cluster.cluster_id),
                                            state.head.sequence};
    arena_free(&site.arena);
    return ok;
}

bool journal_etcd_create(struct gateway *gateway, const char *prefix,
                         struct journal_summary summary, struct bytes records, struct err *err) {
    struct journal_site site = {gateway, prefix};
    struct etcd_piece piece = piece_of(summary.sequence, 0, records, 0);
    struct bytes stored = layout_encode(&site, &etcd_piece_type, &piece);
    struct key_change change = {0};
    key_change_put(
        &change, layout_state_key(&site, "cluster"),
        layout_encode(&site, &etcd_cluster_type, &(struct etcd_cluster){summary.cluster_id}));
    key_change_put(&change, layout_state_key(&site, "claim"),
                   layout_encode(&site, &etcd_claim_type, &etcd_claim_defaults));
    key_change_put(&change, layout_state_key(&site, "head"), stored);
    key_change_put(&change, layout_state_key(&site, "snapshot"), stored);
    struct key_outcome outcome;
    bool ok = layout_write(&site, (struct layout_guard){0}, PIECE_SNAPSHOT, &piece, records,
                           &change, &outcome, err);
    arena_free(&site.arena);
    return ok;
}
