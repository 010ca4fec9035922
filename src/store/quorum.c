#include "store/quorum.h"

#include "base/logger.h"
#include "base/text.h"
#include "net/address.h"
#include "os/clock.h"
#include "schema/store_calls.h"
#include "store/etcd/member.h"
#include "store/journal_file.h"
#include "store/steward.h"

struct quorum {
    struct quorum_options options;
    struct journal *file;    /* Either this... */
    struct steward *steward; /* ...or this. */
    struct arena arena;
    _Atomic(char *) rumoured_cluster_id; /* For the file. */
};

/* An only voter has no peer to ask whether its empty disk is new or wiped, so it leaves time for
 * the brokers to call. One that only this machine can reach, and is a broker, expects none. */
static int64_t founding_delay_ms(const struct broker_config *config) {
    enum { BROKERS_RETRY_MS = 400 };
    if (config->voter_count != 1)
        return 0;
    if (host_is_loopback(config->voters[0].address.host))
        return config->is_broker ? 0 : BROKERS_RETRY_MS;
    return (int64_t)config->controller_quorum_fetch_timeout_ms + BROKERS_RETRY_MS;
}

bool quorum_check_may_found(const struct quorum_options *options, struct err *err) {
    return clock_now_ms() >= options->founding_time_ms ||
           fail(err, REQUEST_TIMED_OUT, "waiting to hear if any broker belongs to a cluster");
}

static enum back_end back_end_for(const struct broker_config *config) {
    if (config->metadata_etcd_endpoints.count > 0)
        return BACK_END_EXTERNAL;
    return config->voter_count > 1 ? BACK_END_MEMBER : BACK_END_FILE;
}

static bool check_record(const char *folder, const struct quorum_record *record,
                         enum back_end wanted, struct err *err) {
    enum back_end holder = quorum_record_holder(record);
    if (holder != BACK_END_MEMBER && member_has_log(folder))
        return fail(err, CORRUPT_MESSAGE,
                    "%s has etcd's data, but no " QUORUM_RECORD_NAME " that says whose; if the "
                    "other voters are well, remove the folder, and this one will rejoin them",
                    folder);
    return holder == BACK_END_FILE || holder == wanted ||
           fail(err, INVALID_CONFIG,
                "the settings ask for %s, but %s says that the metadata is in %s. Change the "
                "settings back, or move the metadata with `klamm cluster backup` and `restore`",
                back_end_describe(wanted), folder, back_end_describe(holder));
}

struct quorum *quorum_open(const struct quorum_options *options, struct err *err) {
    struct quorum *quorum = NEW(struct quorum);
    struct arena *arena = &quorum->arena;
    quorum->options = (struct quorum_options){
        .config = options->config,
        .folder = arena_text(arena, options->folder),
        .known_cluster_id = arena_text(arena, options->known_cluster_id),
        .new_cluster_id = arena_text(arena, options->new_cluster_id),
        .founding_records = arena_bytes(arena, options->founding_records),
        .founding_time_ms = clock_now_ms() + founding_delay_ms(options->config),
    };
    enum back_end back_end = back_end_for(options->config);
    struct quorum_record record;
    if (quorum_record_read(options->folder, arena, &record, err) &&
        check_record(options->folder, &record, back_end, err)) {
        if (back_end == BACK_END_FILE)
            quorum->file = journal_file_new(options->folder);
        else
            quorum->steward = steward_open(&quorum->options, back_end, &record, err);
    }
    if (quorum->file || quorum->steward)
        return quorum;
    quorum_close(quorum);
    return NULL;
}

bool quorum_check(const struct broker_config *config, struct err *err) {
    enum back_end back_end = back_end_for(config);
    if (back_end == BACK_END_FILE)
        return true;
    struct quorum_options on_a_blank_disk = {config, .folder = "/dev/null"};
    struct steward *steward =
        steward_open(&on_a_blank_disk, back_end, &(struct quorum_record){0}, err);
    bool ok = steward != NULL;
    steward_close(steward);
    return ok;
}

bool quorum_has_file(const struct quorum *quorum) {
    return quorum->file && journal_file_exists(quorum->options.folder);
}

bool quorum_prepare_journal(struct quorum *quorum, struct err *err) {
    const struct quorum_options *options = &quorum->options;
    if (quorum->steward || quorum_has_file(quorum))
        return true;
    const char *rumour = quorum->rumoured_cluster_id;
    if (rumour)
        return fail(err, INCONSISTENT_CLUSTER_ID,
                    "not founding a cluster, since a broker belongs to cluster %s, whose metadata "
                    "is not in %s. If it is lost, run `klamm cluster restore` with a backup, or "
                    "with that broker's file __klamm_metadata/snapshot",
                    rumour, options->folder);
    if (!quorum_check_may_found(options, err) ||
        !journal_file_create(options->folder, 0, options->founding_records, err))
        return false;
    LOG_INFO("founded the cluster %s in %s", options->new_cluster_id, options->folder);
    return true;
}

bool quorum_start(struct quorum *quorum, struct err *err) {
    return !quorum->steward || steward_start(quorum->steward, err);
}

void quorum_interrupt(struct quorum *quorum) {
    if (quorum->steward)
        steward_interrupt(quorum->steward);
}

void quorum_close(struct quorum *quorum) {
    if (!quorum)
        return;
    steward_close(quorum->steward);
    journal_file_free(quorum->file);
    free(quorum->rumoured_cluster_id);
    arena_free(&quorum->arena);
    free(quorum);
}

struct journal *quorum_journal(struct quorum *quorum) {
    return quorum->steward ? steward_journal(quorum->steward) : quorum->file;
}

void quorum_answer_voter(struct quorum *quorum, const struct voter_status_request *in,
                         struct arena *arena, struct voter_status_response *out) {
    if (quorum->steward) {
        steward_answer_voter(quorum->steward, in, arena, out);
        return;
    }
    out->error_code = INCONSISTENT_VOTER_SET;
    out->error_message = "it runs as the only voter; restart it with the new list of voters";
}

void quorum_note_cluster(struct quorum *quorum, const char *cluster_id) {
    if (quorum->steward)
        steward_note_cluster(quorum->steward, cluster_id);
    else if (!quorum->rumoured_cluster_id)
        quorum->rumoured_cluster_id = text_printf("%.100s", cluster_id);
}
