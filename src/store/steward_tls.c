/* Keeps a voter's member as private as its controller listener: see store/etcd/keyring.h.
 *
 * A member that already has a place moves between http and https in two steps: etcd commits its new
 * URL, and then it restarts to listen there. Two members can talk as long as either reaches the
 * other, so neither a crash between the steps nor a voter that has yet to move cuts anyone off.
 * They move in the order of their ids, since all of them between the steps could never meet again.
 */
#include "base/logger.h"
#include "store/etcd/admission.h"
#include "store/steward_private.h"

bool steward_open_keyring(struct steward *steward, struct err *err) {
    /* One that has gone back to http must still reach a member that has yet to hear of that. */
    if (!steward->wants_tls && !steward->record.has_tls &&
        !keyring_exists(steward->options->folder))
        return true;
    struct keyring *keyring =
        keyring_open(steward->options->folder, steward->options->config->voter_count, err);
    mutex_lock(&steward->mutex);
    steward->keyring = keyring;
    mutex_unlock(&steward->mutex);
    return keyring != NULL;
}

void steward_learn_keys(struct steward *steward, const struct census *census) {
    for (size_t i = 0; steward->keyring && i < census->count; i++) {
        const struct census_entry *entry = &census->entries[i];
        bool is_starting = entry->status.wants_tls && entry->status.peer_key.size == 0;
        if (!entry->has_answered || is_starting ||
            !keyring_trust(steward->keyring, i, entry->status.peer_key))
            continue;
        steward->is_member_stale = true;
        if (steward->member)
            LOG_INFO("restarting this voter's etcd, to trust the key that %s now has",
                     entry->label);
    }
}

static const char *own_url(const struct steward *steward, struct arena *arena) {
    return members_find_url(steward->record.members, steward->record.name, arena);
}

bool steward_write_certificates(const struct steward *steward, struct arena *arena,
                                struct err *err) {
    const char *url = own_url(steward, arena);
    struct host_port address;
    if (!host_port_parse(peer_url_address(url), arena, &address))
        return fail(err, CORRUPT_MESSAGE, "this voter's etcd has the malformed URL %s", url);
    return keyring_write_certificates(steward->keyring, address.host, err);
}

bool steward_move_member(struct steward *steward, const struct census *census, struct arena *arena,
                         struct err *err) {
    struct quorum_record record = steward->record;
    if (!steward->member || record.has_tls == steward->wants_tls)
        return true;
    for (size_t i = 0; i < census->count; i++) {
        const struct voter_status_response *status = &census->entries[i].status;
        if (census->entries[i].has_answered && status->token &&
            status->has_tls != status->wants_tls &&
            status->node_id < steward->options->config->node_id)
            return fail(err, REQUEST_TIMED_OUT,
                        "waiting for %s to change its etcd's peer port first; see its log",
                        census->entries[i].label);
    }
    record.has_tls = steward->wants_tls;
    const char *url = peer_url(record.has_tls, peer_url_address(own_url(steward, arena)), arena);
    if (!admission_move(steward->gateway, record.name, url, err) ||
        !steward_record(steward, record, err))
        return false;
    LOG_INFO("moving this voter's etcd to %s", url);
    steward->is_member_stale = true;
    return true;
}
