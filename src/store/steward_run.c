/* The steward's thread. Each round does what can be done now, and ends in a failure that says what
 * it is waiting for. All that a round relies on is on disk, so a crash only costs time. */
#include "base/logger.h"
#include "base/text.h"
#include "base/uuid.h"
#include "net/address.h"
#include "os/clock.h"
#include "os/machine.h"
#include "store/enlistment.h"
#include "store/etcd/admission.h"
#include "store/journal_etcd.h"
#include "store/journal_file.h"
#include "store/steward_private.h"

enum {
    MIN_PAUSE_MS = 20,
    MAX_PAUSE_MS = 250,
    QUIET_MS = 2000, /* A wait that is over sooner is not worth a line in the log. */
    REMINDER_MS = 30000,
    MAX_REJOIN_PAUSE_MS = 30000,
    KEYS_MS = 500, /* How often the other voters are asked for their keys. */
};

struct round {
    struct steward *steward;
    struct arena arena;
    struct voter_status_response own;
    struct census census;
};

static void take_census(struct round *round) {
    struct steward *steward = round->steward;
    mutex_lock(&steward->mutex);
    steward_describe(steward, &round->arena, &round->own);
    mutex_unlock(&steward->mutex);
    census_take(steward->census_taker, &round->own, steward->sponsor, &round->arena,
                &round->census);
    steward_learn_keys(steward, &round->census);
}

/* The member */

static bool find_place(struct round *round, struct err *err) {
    struct steward *steward = round->steward;
    take_census(round);
    struct enlistment place;
    bool is_found = enlistment_find_place(&round->census, &round->own, steward->sponsor,
                                          &round->arena, &place, err);
    steward->sponsor = is_found ? NO_SPONSOR : place.sponsor;
    if (!is_found)
        return false;
    struct rng rng = machine_rng();
    struct uuid_text new_token = uuid_format(uuid_random(&rng));
    struct address_text address = host_and_port(steward->own_host, steward->peer_port);
    struct quorum_record record = {
        .back_end = BACK_END_MEMBER,
        .name = round->own.name,
        .token = place.token ? place.token : new_token.text,
        .members = place.members,
        .is_founder = place.is_founder,
        .has_tls =
            peer_url_has_tls(members_find_url(place.members, round->own.name, &round->arena)),
        .address = address.text,
    };
    if (!steward_record(steward, record, err) ||
        (!steward->keyring && !steward_open_keyring(steward, err)))
        return false;
    LOG_INFO("%s, whose members are %s",
             place.is_founder ? "founding an etcd" : "joining the other voters' etcd",
             place.members);
    return true;
}

static void member_lost(void *context) {
    struct steward *steward = context;
    mutex_lock(&steward->mutex);
    steward->has_lost_place = steward->has_work = true;
    pthread_cond_broadcast(&steward->changed);
    mutex_unlock(&steward->mutex);
}

static bool start_member(struct round *round, struct err *err) {
    struct steward *steward = round->steward;
    if (steward->keyring && !steward_write_certificates(steward, &round->arena, err))
        return false;
    struct member_options options = {
        steward->program,
        steward->options->folder,
        &steward->record,
        steward->bind_host,
        steward->peer_port,
        member_lost,
        steward,
        steward->keyring ? keyring_folder(steward->keyring) : NULL,
    };
    steward->is_member_stale = false;
    return (steward->member = member_start(&options, err)) != NULL;
}

static void stop_stale_member(struct steward *steward) {
    if (!steward->member || !steward->is_member_stale)
        return;
    member_stop(steward->member);
    steward->member = NULL;
    if (steward->record.has_run && !member_has_log(steward->options->folder))
        member_lost(steward);
}

static bool keep_member(struct round *round, struct err *err) {
    struct steward *steward = round->steward;
    if (steward->keyring && steward->record.token)
        take_census(round);
    stop_stale_member(steward);
    mutex_lock(&steward->mutex);
    bool has_lost_place = steward->has_lost_place;
    steward->has_lost_place = false;
    steward->is_open = steward->is_open && !has_lost_place;
    mutex_unlock(&steward->mutex);
    if (has_lost_place) {
        LOG_WARN("this voter has lost its place in etcd, so it will join as a new member");
        member_stop(steward->member);
        steward->member = NULL;
        /* Each new place changes the others' etcd, so one that keeps losing it slows down. */
        int64_t now_ms = clock_now_ms();
        steward->rejoin_pause_ms =
            now_ms - steward->rejoin_ms > MAX_REJOIN_PAUSE_MS
                ? 0
                : MIN(2 * steward->rejoin_pause_ms + MAX_PAUSE_MS, MAX_REJOIN_PAUSE_MS);
        steward->rejoin_ms = now_ms + steward->rejoin_pause_ms;
        if (!steward_start_over(steward, err))
            return false;
    }
    if (clock_now_ms() < steward->rejoin_ms)
        return fail(err, REQUEST_TIMED_OUT,
                    "this voter's etcd keeps failing to join; see etcd.log");
    if (!steward->record.token && !find_place(round, err))
        return false;
    return steward->member || start_member(round, err);
}

static bool note_member_has_run(struct steward *steward, struct err *err) {
    struct quorum_record record = steward->record;
    if (!steward->member || record.has_run || !member_has_log(steward->options->folder))
        return true;
    record.has_run = true;
    return steward_record(steward, record, err);
}

/* Other voters' members */

/* The applicant must be the node that answers at a voter's address, and not a namesake elsewhere.
 */
static const char *admit(struct round *round, const char *name, struct err *err) {
    const struct census *census = &round->census;
    take_census(round);
    for (size_t i = 0; i < census->count; i++) {
        const struct census_entry *entry = &census->entries[i];
        if (!entry->has_answered || strcmp(entry->status.name, name) != 0 || entry->status.token ||
            entry->status.node_id == round->own.node_id)
            continue;
        struct applicant applicant = {entry->status.node_id, name,
                                      enlistment_peer_url(entry, &round->arena)};
        const char *members =
            admission_grant(round->steward->gateway, applicant, census->count, &round->arena, err);
        if (members)
            LOG_INFO("admitted %s to etcd as a new member", entry->label);
        return members;
    }
    fail(err, REQUEST_TIMED_OUT, "by its settings, this node is at none of the voters' addresses");
    return NULL;
}

/* An application stays in its slot until it has an outcome. */
static void decide_applications(struct round *round) {
    struct steward *steward = round->steward;
    for (size_t i = 0; i < COUNT_OF(steward->applications); i++) {
        struct application *application = &steward->applications[i];
        mutex_lock(&steward->mutex);
        const char *name = application->members || application->refusal ? NULL : application->name;
        mutex_unlock(&steward->mutex);
        if (!name)
            continue;
        struct err err;
        const char *members = admit(round, name, &err);
        mutex_lock(&steward->mutex);
        application->members = text_copy(members);
        application->refusal = members ? NULL : text_copy(err.message);
        mutex_unlock(&steward->mutex);
    }
}

/* The journal */

/* From here on the voter cannot go back to a file, of which etcd may have a newer copy. */
static bool bind_to_etcd(struct steward *steward, struct err *err) {
    return quorum_record_holder(&steward->record) == steward->back_end ||
           steward_record(steward, (struct quorum_record){BACK_END_EXTERNAL}, err);
}

static bool create_journal(struct round *round, struct err *err) {
    struct steward *steward = round->steward;
    const struct quorum_options *options = steward->options;
    take_census(round);
    if (!enlistment_may_create_journal(&round->census, &round->own, err))
        return false;
    if (steward->file_sequence >= 0)
        return bind_to_etcd(steward, err) &&
               journal_etcd_create(
                   steward->gateway, steward->prefix,
                   (struct journal_summary){steward->cluster_id, steward->file_sequence},
                   buffer_bytes(&steward->file_records), err);
    struct quorum_record proposal = {BACK_END_EXTERNAL,
                                     .proposed_cluster_id = options->new_cluster_id};
    return quorum_check_may_found(options, err) &&
           (steward->back_end == BACK_END_MEMBER || steward_record(steward, proposal, err)) &&
           journal_etcd_create(steward->gateway, steward->prefix,
                               (struct journal_summary){options->new_cluster_id, 0},
                               options->founding_records, err);
}

static bool check_journal(const struct steward *steward, struct journal_summary found,
                          struct err *err) {
    if (steward->cluster_id && strcmp(steward->cluster_id, found.cluster_id) != 0)
        return fail(err, INCONSISTENT_CLUSTER_ID,
                    "this node belongs to cluster %s, but the metadata under %s in etcd is that of "
                    "cluster %s",
                    steward->cluster_id, steward->prefix, found.cluster_id);
    return steward->file_sequence <= found.sequence ||
           fail(err, INVALID_CONFIG,
                "the journal file in %s is newer than the metadata under %s in etcd. To go on from "
                "the file, give every voter a new metadata.etcd.prefix; to go on from etcd, remove "
                "the file",
                steward->options->folder, steward->prefix);
}

static bool check_belongs(struct round *round, const char *cluster_id, struct err *err) {
    const struct steward *steward = round->steward;
    if (steward->back_end == BACK_END_MEMBER || steward->cluster_id ||
        text_equal(steward->record.proposed_cluster_id, cluster_id))
        return true;
    take_census(round);
    return enlistment_may_adopt_journal(&round->census, &round->own, cluster_id, err);
}

static bool open_journal(struct round *round, struct err *err) {
    struct steward *steward = round->steward;
    const struct quorum_options *options = steward->options;
    struct journal_summary found;
    if (!journal_etcd_inspect(steward->gateway, steward->prefix, &round->arena, &found, err)) {
        if (steward->member && err->code == REQUEST_TIMED_OUT) {
            take_census(round);
            enlistment_explain_silence(&round->census, &round->own, err);
        }
        return false;
    }
    if (!found.cluster_id &&
        !(create_journal(round, err) &&
          journal_etcd_inspect(steward->gateway, steward->prefix, &round->arena, &found, err)))
        return false;
    if (!found.cluster_id)
        return fail(err, REQUEST_TIMED_OUT, "the new journal has gone from etcd");
    if (!check_journal(steward, found, err) || !check_belongs(round, found.cluster_id, err) ||
        !bind_to_etcd(steward, err) ||
        (steward->file_sequence >= 0 && !journal_file_retire(options->folder, err)))
        return false;
    if (steward->file_sequence >= 0)
        LOG_INFO("the metadata is now in etcd, and the journal file in %s is retired",
                 options->folder);
    else if (strcmp(found.cluster_id, options->new_cluster_id) == 0)
        LOG_INFO("founded the cluster %s in etcd", found.cluster_id);
    LOG_INFO("this voter has reached the metadata in etcd");
    buffer_free(&steward->file_records);
    mutex_lock(&steward->mutex);
    if (!steward->cluster_id)
        steward->cluster_id = text_copy(found.cluster_id);
    steward->file_sequence = -1;
    steward->is_open = true;
    pthread_cond_broadcast(&steward->changed);
    mutex_unlock(&steward->mutex);
    return true;
}

/* The thread */

static bool run_round(struct round *round, struct err *err) {
    struct steward *steward = round->steward;
    if (steward->back_end == BACK_END_MEMBER) {
        if (!keep_member(round, err))
            return false;
        decide_applications(round);
    }
    bool is_open = steward->is_open || open_journal(round, err);
    return note_member_has_run(steward, err) && is_open &&
           steward_move_member(steward, &round->census, &round->arena, err);
}

struct waiting {
    int64_t since_ms, logged_ms; /* Zero when it is not waiting, and has not said so. */
    struct err logged;
};

/* Returns how long to pause: the longer it has waited, the less haste there is. */
static int64_t report(struct waiting *waiting, const struct err *reason) {
    int64_t now_ms = clock_now_ms();
    if (waiting->since_ms == 0)
        waiting->since_ms = now_ms;
    bool is_news = strcmp(reason->message, waiting->logged.message) != 0;
    if (now_ms - MAX(waiting->since_ms, waiting->logged_ms) >= (is_news ? QUIET_MS : REMINDER_MS)) {
        LOG_WARN("%s", reason->message);
        waiting->logged = *reason;
        waiting->logged_ms = now_ms;
    }
    return MIN(MIN_PAUSE_MS + (now_ms - waiting->since_ms) / 20, MAX_PAUSE_MS);
}

static bool is_stopping(struct steward *steward) {
    mutex_lock(&steward->mutex);
    bool result = steward->is_stopping;
    mutex_unlock(&steward->mutex);
    return result;
}

static void rest(struct steward *steward, int64_t pause_ms) {
    int64_t until_ms = clock_now_ms() + pause_ms;
    mutex_lock(&steward->mutex);
    while (!steward->is_stopping && !steward->has_work && steward_wait(steward, until_ms))
        continue;
    steward->has_work = false;
    mutex_unlock(&steward->mutex);
}

void *steward_run(void *argument) {
    struct steward *steward = argument;
    struct waiting waiting = {0};
    while (!is_stopping(steward)) {
        struct round round = {.steward = steward};
        struct err err;
        bool ok = run_round(&round, &err);
        arena_free(&round.arena);
        if (ok) {
            waiting = (struct waiting){0};
            rest(steward, steward->is_member_stale ? 0 : steward->keyring ? KEYS_MS : DAY_MS);
        } else if (err.code != REQUEST_TIMED_OUT) {
            LOG_ERROR("%s", err.message);
            mutex_lock(&steward->mutex);
            steward->failure = err;
            pthread_cond_broadcast(&steward->changed);
            mutex_unlock(&steward->mutex);
            break;
        } else if (!is_stopping(steward)) {
            rest(steward, report(&waiting, &err));
        }
    }
    return NULL;
}
