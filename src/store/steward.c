#include "base/text.h"
#include "os/clock.h"
#include "store/steward_private.h"

enum {
    AWAIT_MS = 1000,
    APPLICATION_MS = 10000, /* After this an outcome is out of date. */
    MAX_NAME_BYTES = 100,
};

struct journal *steward_journal(struct steward *steward) { return steward->journal; }

bool steward_wait(struct steward *steward, int64_t until_ms) {
    return condition_wait(&steward->changed, &steward->mutex, until_ms) &&
           clock_now_ms() < until_ms;
}

const char *steward_await_cluster(void *context, struct err *err) {
    struct steward *steward = context;
    int64_t until_ms = clock_now_ms() + AWAIT_MS;
    mutex_lock(&steward->mutex);
    while (!steward->is_open && !steward->is_stopping && steward->failure.code == NO_ERROR &&
           steward_wait(steward, until_ms))
        continue;
    const char *cluster_id = NULL;
    if (steward->failure.code != NO_ERROR)
        *err = steward->failure;
    else if (steward->is_open)
        cluster_id = steward->cluster_id;
    else
        fail(err, REQUEST_TIMED_OUT, "the metadata journal is not within reach yet");
    mutex_unlock(&steward->mutex);
    return cluster_id;
}

void steward_interrupt(struct steward *steward) {
    mutex_lock(&steward->mutex);
    steward->is_stopping = true;
    pthread_cond_broadcast(&steward->changed);
    mutex_unlock(&steward->mutex);
    gateway_interrupt(steward->journal_gateway);
    gateway_interrupt(steward->gateway);
    census_taker_interrupt(steward->census_taker);
}

void steward_describe(const struct steward *steward, struct arena *arena,
                      struct voter_status_response *out) {
    const struct quorum_record *record = &steward->record;
    *out = (struct voter_status_response){
        .node_id = steward->options->config->node_id,
        .back_end = (int8_t)steward->back_end,
        .name = arena_text(arena, steward->back_end == BACK_END_MEMBER ? record->name
                                                                       : steward->run_name.text),
        .peer_port = (uint16_t)steward->peer_port,
        .cluster_id = arena_text(arena, steward->cluster_id),
        .rumoured_cluster_id = arena_text(arena, steward->rumoured_cluster_id),
        .file_sequence = steward->file_sequence,
        .backup_sequence = steward->file_sequence >= 0 ? steward->backup_sequence : -1,
        .token = arena_text(arena, record->token),
        .founders = record->is_founder ? arena_text(arena, record->members) : NULL,
        .wants_tls = steward->wants_tls,
        .has_tls = record->has_tls,
        .peer_key = steward->keyring ? arena_bytes(arena, keyring_public_key(steward->keyring))
                                     : EMPTY_BYTES,
    };
}

void application_clear(struct application *application) {
    free(application->name);
    free(application->members);
    free(application->refusal);
    *application = (struct application){0};
}

static void take_application(struct steward *steward, const char *name, struct arena *arena,
                             struct voter_status_response *out) {
    int64_t now_ms = clock_now_ms();
    struct application *vacant = NULL;
    for (size_t i = 0; i < COUNT_OF(steward->applications); i++) {
        struct application *application = &steward->applications[i];
        bool is_decided = application->members || application->refusal;
        if (is_decided && now_ms - application->asked_ms > APPLICATION_MS)
            application_clear(application);
        if (text_equal(application->name, name)) {
            out->members = arena_text(arena, application->members);
            out->refusal = arena_text(arena, application->refusal);
            if (is_decided)
                application_clear(application);
            return;
        }
        vacant = application->name ? vacant : application;
    }
    if (!vacant) {
        out->refusal = "too many voters are applying";
        return;
    }
    *vacant = (struct application){text_copy(name), now_ms};
    steward->has_work = true;
    pthread_cond_broadcast(&steward->changed);
}

void steward_answer_voter(struct steward *steward, const struct voter_status_request *in,
                          struct arena *arena, struct voter_status_response *out) {
    mutex_lock(&steward->mutex);
    steward_describe(steward, arena, out);
    if (in->applicant && (!steward->record.token || steward->failure.code != NO_ERROR))
        out->refusal = "it is no member of an etcd itself";
    else if (in->applicant && strlen(in->applicant) > MAX_NAME_BYTES)
        out->refusal = "the name is too long";
    else if (in->applicant)
        take_application(steward, in->applicant, arena, out);
    mutex_unlock(&steward->mutex);
}

void steward_note_cluster(struct steward *steward, const char *cluster_id) {
    mutex_lock(&steward->mutex);
    if (!steward->rumoured_cluster_id)
        steward->rumoured_cluster_id = text_printf("%.*s", MAX_NAME_BYTES, cluster_id);
    mutex_unlock(&steward->mutex);
}
