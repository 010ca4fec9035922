#include "store/quorum.h"

#include "base/logger.h"
#include "base/text.h"
#include "store/journal_file.h"

struct quorum {
    struct quorum_options options;
    struct journal *journal;
    struct arena arena;
};

struct quorum *quorum_open(const struct quorum_options *options, struct err *err) {
    if (options->config->voter_count > 1) {
        fail(err, INVALID_CONFIG, "several voters need etcd");
        return NULL;
    }
    struct quorum *quorum = NEW(struct quorum);
    quorum->options = *options;
    quorum->options.folder = arena_text(&quorum->arena, options->folder);
    quorum->options.new_cluster_id = arena_text(&quorum->arena, options->new_cluster_id);
    quorum->options.founding_records = arena_bytes(&quorum->arena, options->founding_records);
    quorum->journal = journal_file_new(options->folder);
    return quorum;
}

bool quorum_has_file(const struct quorum *quorum) {
    return journal_file_exists(quorum->options.folder);
}

bool quorum_start(struct quorum *quorum, struct err *err) {
    const struct quorum_options *options = &quorum->options;
    if (quorum_has_file(quorum))
        return true;
    if (!journal_file_create(options->folder, 0, options->founding_records, err))
        return false;
    LOG_INFO("founded the cluster %s in %s", options->new_cluster_id, options->folder);
    return true;
}

void quorum_interrupt(struct quorum *quorum) { (void)quorum; }

void quorum_close(struct quorum *quorum) {
    if (!quorum)
        return;
    journal_file_free(quorum->journal);
    arena_free(&quorum->arena);
    free(quorum);
}

struct journal *quorum_journal(struct quorum *quorum) { return quorum->journal; }

void quorum_note_cluster(struct quorum *quorum, const char *cluster_id) {
    (void)quorum, (void)cluster_id;
}
