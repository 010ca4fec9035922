#include "store/enlistment.h"

#include "base/buffer.h"
#include "base/text.h"
#include "net/address.h"
#include "store/quorum_record.h"

#include <inttypes.h>

#define CENSUS_EACH(census, entry)                                                                 \
    for (const struct census_entry *entry = (census)->entries;                                     \
         (entry) < (census)->entries + (census)->count; (entry)++)

#define HOW_TO_RESTORE                                                                             \
    "stop every node, and run `klamm cluster restore` with a backup, or with the file "            \
    "__klamm_metadata/snapshot of any node"

static size_t majority_of(const struct census *census) { return census->count / 2 + 1; }

const char *enlistment_peer_url(const struct census_entry *entry, struct arena *arena) {
    return peer_url(entry->status.wants_tls,
                    host_and_port(entry->address.host, entry->status.peer_port).text, arena);
}

static size_t count_members(const struct census *census, const char *token) {
    size_t count = 0;
    CENSUS_EACH(census, entry)
        count += token && text_equal(entry->status.token, token);
    return count;
}

/* One of the members of the etcd that has the most, or NULL. */
static const struct census_entry *find_member(const struct census *census) {
    const struct census_entry *best = NULL;
    CENSUS_EACH(census, entry)
        if (count_members(census, entry->status.token) >
            (best ? count_members(census, best->status.token) : 0))
            best = entry;
    return best;
}

static bool check_all_answered(const struct census *census, const char *purpose, struct err *err) {
    struct buffer silent = {0};
    CENSUS_EACH(census, entry)
        if (!entry->has_answered)
            buffer_printf(&silent, "%s%s (%s)", silent.size > 0 ? ", " : "", entry->label,
                          entry->problem);
    bool ok = silent.size == 0 ||
              fail(err, REQUEST_TIMED_OUT, "waiting for %s: %s", buffer_text(&silent), purpose);
    buffer_free(&silent);
    return ok;
}

static bool check_alike(const struct census_entry *a, const struct census_entry *b,
                        struct err *err) {
    if (a->status.node_id == b->status.node_id)
        return fail(err, REQUEST_TIMED_OUT, "%s and %s have the same node.id", a->label, b->label);
    if (a->status.back_end != b->status.back_end)
        return fail(err, REQUEST_TIMED_OUT,
                    "%s is set to use %s, but %s to use %s; give all the same settings", a->label,
                    back_end_describe((enum back_end)a->status.back_end), b->label,
                    back_end_describe((enum back_end)b->status.back_end));
    if (a->status.cluster_id && b->status.cluster_id &&
        strcmp(a->status.cluster_id, b->status.cluster_id) != 0)
        return fail(err, REQUEST_TIMED_OUT, "%s belongs to cluster %s, but %s to cluster %s",
                    a->label, a->status.cluster_id, b->label, b->status.cluster_id);
    if (a->status.backup_sequence >= 0 && b->status.backup_sequence >= 0 &&
        a->status.backup_sequence != b->status.backup_sequence)
        return fail(err, REQUEST_TIMED_OUT,
                    "%s was restored from a backup of entry %" PRId64 ", but %s from one of entry "
                    "%" PRId64 "; stop them, and restore the same on both with --force",
                    a->label, a->status.backup_sequence, b->label, b->status.backup_sequence);
    return true;
}

/* The voter whose file is to seed etcd, or NULL. */
static const struct census_entry *find_seeder(const struct census *census) {
    const struct census_entry *best = NULL;
    CENSUS_EACH(census, entry) {
        const struct voter_status_response *status = &entry->status;
        if (status->file_sequence >= 0 &&
            (!best || status->file_sequence > best->status.file_sequence ||
             (status->file_sequence == best->status.file_sequence &&
              status->node_id < best->status.node_id)))
            best = entry;
    }
    return best;
}

static bool check_no_cluster(const struct census *census, struct err *err) {
    CENSUS_EACH(census, entry) {
        const struct voter_status_response *status = &entry->status;
        if (status->cluster_id || status->rumoured_cluster_id)
            return fail(err, REQUEST_TIMED_OUT,
                        "not founding a cluster, since %s %s cluster %s, whose metadata %s. If "
                        "it is lost, " HOW_TO_RESTORE,
                        entry->label,
                        status->cluster_id ? "belongs to" : "has heard from a node of",
                        status->cluster_id ? status->cluster_id : status->rumoured_cluster_id,
                        status->back_end == BACK_END_EXTERNAL
                            ? "is not under metadata.etcd.prefix in this etcd"
                            : "no voter has");
    }
    return true;
}

static bool check_is_listed(const struct census *census, const struct voter_status_response *own,
                            struct err *err) {
    CENSUS_EACH(census, entry)
        if (entry->status.node_id == own->node_id && text_equal(entry->status.name, own->name))
            return true;
    return fail(err, REQUEST_TIMED_OUT,
                "this node is a controller, but it answers at none of the voters' addresses; is "
                "its node.id another's?");
}

static bool check_may_found(const struct census *census, const struct voter_status_response *own,
                            struct err *err) {
    if (!check_all_answered(census, "a cluster is founded only when every voter has answered", err))
        return false;
    CENSUS_EACH(census, entry)
        for (const struct census_entry *other = census->entries; other < entry; other++)
            if (!check_alike(other, entry, err))
                return false;
    return check_is_listed(census, own, err) &&
           (find_seeder(census) || check_no_cluster(census, err));
}

bool enlistment_may_adopt_journal(const struct census *census,
                                  const struct voter_status_response *own, const char *cluster_id,
                                  struct err *err) {
    if (!check_is_listed(census, own, err))
        return false;
    CENSUS_EACH(census, entry)
        if (text_equal(entry->status.cluster_id, cluster_id) ||
            text_equal(entry->status.rumoured_cluster_id, cluster_id))
            return true;
    return fail(err, REQUEST_TIMED_OUT,
                "etcd has the metadata of cluster %s, but no node that this voter has heard from "
                "belongs to it. If it is this node's, start one that still has its disk; if not, "
                "set another metadata.etcd.prefix",
                cluster_id);
}

bool enlistment_may_create_journal(const struct census *census,
                                   const struct voter_status_response *own, struct err *err) {
    if (!check_may_found(census, own, err))
        return false;
    const struct census_entry *seeder = find_seeder(census);
    return !seeder || seeder->status.node_id == own->node_id ||
           fail(err, REQUEST_TIMED_OUT, "waiting for %s to move its journal into etcd",
                seeder->label);
}

static bool found_etcd(const struct census *census, const struct voter_status_response *own,
                       struct arena *arena, struct enlistment *out, struct err *err) {
    if (!check_may_found(census, own, err))
        return false;
    const struct census_entry *founder = census->entries;
    const char *members = "";
    CENSUS_EACH(census, entry) {
        founder = entry->status.node_id < founder->status.node_id ? entry : founder;
        members = arena_printf(arena, "%s%s%s=%s", members, *members ? "," : "", entry->status.name,
                               enlistment_peer_url(entry, arena));
    }
    if (founder->status.node_id != own->node_id)
        return fail(err, REQUEST_TIMED_OUT, "waiting for %s to found the cluster; see its log",
                    founder->label);
    CENSUS_EACH(census, entry)
        if (host_is_loopback(entry->address.host) != host_is_loopback(founder->address.host))
            return fail(err, INVALID_CONFIG,
                        "%s and %s cannot reach each other; list every voter, this one too, by an "
                        "address that the others can use",
                        founder->label, entry->label);
    if (!quorum_record_takes(members))
        return fail(err, INVALID_CONFIG, "etcd cannot use the voters' addresses: %.300s", members);
    *out = (struct enlistment){.members = members, .is_founder = true};
    return true;
}

static bool check_majority(const struct census *census, const char *token, struct err *err) {
    size_t kept = count_members(census, token), lost = 0;
    if (kept >= majority_of(census))
        return true;
    CENSUS_EACH(census, entry)
        lost += entry->has_answered && !text_equal(entry->status.token, token);
    if (census->count - lost >= majority_of(census))
        return check_all_answered(census, "the metadata needs a majority of the voters", err);
    return fail(err, REQUEST_TIMED_OUT,
                "%zu of the %zu voters have lost their metadata, so no majority is left and "
                "nothing is founded. To recover, " HOW_TO_RESTORE
                "; run it, with the same file, on each voter that has a folder "
                "__klamm_metadata/etcd. If these voters are new, add at most two at a time",
                lost, census->count);
}

/* The next member of that etcd after the one at that index. */
static int next_member(const struct census *census, const char *token, int index) {
    do
        index = (index + 1) % (int)census->count;
    while (!text_equal(census->entries[index].status.token, token));
    return index;
}

static bool apply(const struct census *census, const struct voter_status_response *own,
                  const struct census_entry *member, int sponsor, struct arena *arena,
                  struct enlistment *out, struct err *err) {
    const struct voter_status_response *theirs = &member->status;
    if (own->file_sequence >= 0)
        return fail(err, REQUEST_TIMED_OUT,
                    "this voter has a journal file, but %s has metadata in etcd. To go on from the "
                    "file, run `klamm cluster restore` on that voter too; to join it instead, "
                    "remove __klamm_metadata/journal here",
                    member->label);
    if (!check_majority(census, theirs->token, err))
        return false;
    if (own->cluster_id && theirs->cluster_id && strcmp(own->cluster_id, theirs->cluster_id) != 0)
        return fail(err, INCONSISTENT_CLUSTER_ID,
                    "this node's folders belong to cluster %s, but %s to cluster %s",
                    own->cluster_id, member->label, theirs->cluster_id);
    const struct census_entry *asked = sponsor == NO_SPONSOR ? NULL : &census->entries[sponsor];
    bool is_member = asked && text_equal(asked->status.token, theirs->token);
    if (is_member && members_find_url(asked->status.members, own->name, arena)) {
        *out = (struct enlistment){.token = theirs->token, .members = asked->status.members};
        return true;
    }
    bool is_pending = is_member && !asked->status.refusal;
    out->sponsor = is_pending ? sponsor : next_member(census, theirs->token, sponsor);
    if (is_member && asked->status.refusal)
        return fail(err, REQUEST_TIMED_OUT, "%s did not admit this voter to etcd: %s", asked->label,
                    asked->status.refusal);
    return fail(err, REQUEST_TIMED_OUT, "waiting to be admitted to the other voters' etcd");
}

bool enlistment_find_place(const struct census *census, const struct voter_status_response *own,
                           int sponsor, struct arena *arena, struct enlistment *out,
                           struct err *err) {
    *out = (struct enlistment){.sponsor = NO_SPONSOR};
    CENSUS_EACH(census, entry)
        if (entry->status.token && members_find_url(entry->status.founders, own->name, arena)) {
            *out = (struct enlistment){entry->status.token, entry->status.founders, true};
            return true;
        }
    const struct census_entry *member = find_member(census);
    return member ? apply(census, own, member, sponsor, arena, out, err)
                  : found_etcd(census, own, arena, out, err);
}

void enlistment_explain_silence(const struct census *census,
                                const struct voter_status_response *own, struct err *err) {
    const struct census_entry *member = find_member(census);
    if (member && !text_equal(member->status.token, own->token) &&
        count_members(census, member->status.token) >= majority_of(census))
        fail(err, REQUEST_TIMED_OUT,
             "the other voters have founded another etcd than this voter's, as after a restore. To "
             "join them, stop this node and remove its folder __klamm_metadata");
    else if (check_majority(census, own->token, err))
        err_add_context(err, "a majority of the voters answer, so check that they reach each "
                             "other's etcd peer ports");
}
