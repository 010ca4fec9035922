#include "store/quorum.h"

#include "base/logger.h"
#include "schema/store_calls.h"
#include "store/etcd/member.h"
#include "store/journal_file.h"
#include "store/steward.h"

struct quorum {
    struct quorum_options options;
    struct journal *file;    /* Either this... */
    struct steward *steward; /* ...or this. */
    struct arena arena;
};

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

bool quorum_has_file(const struct quorum *quorum) {
    return quorum->file && journal_file_exists(quorum->options.folder);
}

bool quorum_start(struct quorum *quorum, struct err *err) {
    const struct quorum_options *options = &quorum->options;
    if (quorum->steward)
        return steward_start(quorum->steward, err);
    if (quorum_has_file(quorum))
        return true;
    if (!journal_file_create(options->folder, 0, options->founding_records, err))
        return false;
    LOG_INFO("founded the cluster %s in %s", options->new_cluster_id, options->folder);
    return true;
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
}
