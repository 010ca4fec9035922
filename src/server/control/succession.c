#include "server/control/succession.h"

#include "base/logger.h"
#include "server/control/controller_runtime.h"
#include "server/control/feed.h"
#include "server/control/voter_links.h"

enum {
    RETRY_MS = 50,
    GRACE_MS = 200, /* For the polls to tell of a controller that the journal has just named. */
    CHECK_INTERVAL_MS = 1000, /* For a standby to see that it could take over. */
    MAX_PATIENCE_FACTOR = 8,
};
#define COMPLAINT_INTERVAL_MS (10 * SECOND_MS)

struct succession {
    struct control *control;
    struct timer timer;
    int64_t not_before_ms, next_check_ms, next_complaint_ms;
    int64_t due_ms; /* When it should next run at the latest, or 0. */
    /* Two voters that reach the journal but not each other would depose one another in turn, so
     * one that keeps being deposed grows more patient. */
    int64_t patience_factor, deposed_ms;

    /* While a job runs, the rest is the pool's. */
    bool is_busy, succeeded;
    struct job job;
    struct journal_head head;
    int64_t sequence;
    ARRAY(struct follow_response_entry) entries;
    bool starts_with_snapshot;
    struct arena arena;
    struct err err;
};

struct succession *succession_new(struct control *control) {
    struct succession *succession = NEW(struct succession);
    succession->control = control;
    succession->patience_factor = 1;
    return succession;
}

void succession_stop(struct succession *succession) {
    timer_stop(succession->control->broker->control_loop, &succession->timer);
}

void succession_free(struct succession *succession) { free(succession); }

static int64_t now_ms_of(const struct succession *succession) {
    return loop_now_ms(succession->control->broker->control_loop);
}

static void wake(struct timer *timer) {
    succession_consider(CONTAINER_OF(timer, struct succession, timer));
}

static void wait_for(struct succession *succession, int64_t delay_ms) {
    succession->not_before_ms = MAX(succession->not_before_ms, now_ms_of(succession) + delay_ms);
    succession_consider(succession);
}

static void handle_failure(struct succession *succession) {
    const struct err *err = &succession->err;
    int64_t now_ms = now_ms_of(succession);
    if (err->code != REQUEST_TIMED_OUT && err->code != NOT_CONTROLLER) {
        succession->not_before_ms = succession->next_check_ms = INT64_MAX;
        control_fail(succession->control, err);
        return;
    }
    if (succession->next_complaint_ms == 0) {
        succession->next_complaint_ms = now_ms + COMPLAINT_INTERVAL_MS / 2;
    } else if (now_ms >= succession->next_complaint_ms) {
        LOG_WARN("this voter cannot use the metadata journal: %s", err->message);
        succession->next_complaint_ms = now_ms + COMPLAINT_INTERVAL_MS;
    }
    wait_for(succession, RETRY_MS);
}

static void start_job(struct succession *succession, void (*work)(struct job *job),
                      void (*done)(struct job *job)) {
    struct control *control = succession->control;
    succession->is_busy = true;
    pool_submit(controller_runtime_pool(control->runtime), &succession->job, work,
                control->broker->control_loop, done);
}

static bool gather_entry(void *context, int64_t sequence, bool is_snapshot, struct bytes records,
                         struct err *err) {
    (void)err;
    struct succession *succession = context;
    if (is_snapshot) {
        succession->entries.count = 0;
        succession->starts_with_snapshot = true;
    }
    succession->sequence = sequence;
    ARRAY_PUSH(&succession->entries,
               (struct follow_response_entry){arena_bytes(&succession->arena, records)});
    return true;
}

static void claim_and_load(struct job *job) {
    struct succession *succession = CONTAINER_OF(job, struct succession, job);
    const struct control *control = succession->control;
    struct journal *journal = quorum_journal(control->quorum);
    succession->succeeded =
        journal_claim(journal, succession->head.epoch, control->broker->node_id,
                      &succession->err) &&
        journal_load(journal, succession->sequence, gather_entry, succession, &succession->err);
}

static void claimed(struct job *job) {
    struct succession *succession = CONTAINER_OF(job, struct succession, job);
    struct control *control = succession->control;
    bool ok =
        succession->succeeded && !control->is_stopping &&
        check_journal_is_whole(succession->sequence, control->seen_sequence, &succession->err) &&
        feed_replay(control->feed, succession->entries.items, (int32_t)succession->entries.count,
                    succession->starts_with_snapshot, succession->sequence, &succession->err) &&
        (feed_sequence(control->feed) == succession->sequence ||
         fail(&succession->err, NOT_CONTROLLER, "another controller has taken over"));
    ARRAY_FREE(&succession->entries);
    arena_free(&succession->arena);
    succession->is_busy = succession->starts_with_snapshot = false;
    if (control->is_stopping)
        return;
    if (ok) {
        control->epoch = succession->head.epoch + 1;
        controller_runtime_activate(control->runtime);
    } else {
        control_set_role(control, VOTER_STANDBY);
        handle_failure(succession);
    }
}

/* After this process was paused, the silence of the others says nothing until the polls resume. */
static void mind_own_pause(struct succession *succession) {
    int64_t now_ms = now_ms_of(succession);
    if (succession->due_ms > 0 && now_ms > succession->due_ms + GRACE_MS)
        succession->not_before_ms = MAX(succession->not_before_ms, now_ms + GRACE_MS);
    succession->due_ms = 0;
}

static int64_t turn_ms(const struct succession *succession) {
    const struct control *control = succession->control;
    int64_t patience_ms = succession->patience_factor *
                          control->broker->static_config->controller_quorum_fetch_timeout_ms;
    return MAX(succession->not_before_ms, voter_links_busy_until_ms(control->links, patience_ms));
}

static void read_head(struct job *job) {
    struct succession *succession = CONTAINER_OF(job, struct succession, job);
    struct quorum *quorum = succession->control->quorum;
    succession->succeeded =
        quorum_prepare_journal(quorum, &succession->err) &&
        journal_read_head(quorum_journal(quorum), &succession->head, &succession->err);
}

/* It shows itself as claiming only now that it has reached the journal, since others defer to it.
 */
static void head_read(struct job *job) {
    struct succession *succession = CONTAINER_OF(job, struct succession, job);
    struct control *control = succession->control;
    const struct journal_head *head = &succession->head;
    succession->is_busy = false;
    if (control->is_stopping)
        return;
    mind_own_pause(succession);
    control->reaches_journal = succession->succeeded;
    succession->next_check_ms =
        now_ms_of(succession) + (succession->succeeded ? CHECK_INTERVAL_MS : 2 * RETRY_MS);
    if (!succession->succeeded) {
        handle_failure(succession);
        return;
    }
    succession->next_complaint_ms = 0;
    bool names_another = head->epoch != control->epoch && head->controller_id >= 0 &&
                         head->controller_id != control->broker->node_id;
    control->epoch = head->epoch;
    if (names_another) {
        wait_for(succession, GRACE_MS);
    } else if (turn_ms(succession) > now_ms_of(succession)) {
        succession_consider(succession);
    } else {
        succession->sequence = feed_sequence(control->feed);
        start_job(succession, claim_and_load, claimed);
        control_set_role(control, VOTER_CLAIMING);
    }
}

void succession_consider(struct succession *succession) {
    struct control *control = succession->control;
    if (control->is_stopping || control->role != VOTER_STANDBY || succession->is_busy ||
        controller_runtime_is_busy(control->runtime))
        return;
    mind_own_pause(succession);
    int64_t delay_ms = MIN(turn_ms(succession), succession->next_check_ms) - now_ms_of(succession);
    succession->due_ms =
        now_ms_of(succession) + (delay_ms > 0 ? MIN(delay_ms, MINUTE_MS) : CHECK_INTERVAL_MS);
    if (delay_ms > 0) {
        timer_start(control->broker->control_loop, &succession->timer, MIN(delay_ms, MINUTE_MS),
                    wake);
        return;
    }
    start_job(succession, read_head, head_read);
}

void succession_note_deposed(struct succession *succession) {
    int64_t now_ms = now_ms_of(succession);
    bool is_again = succession->deposed_ms > 0 && now_ms - succession->deposed_ms < MINUTE_MS / 2;
    succession->patience_factor =
        is_again ? MIN(2 * succession->patience_factor, MAX_PATIENCE_FACTOR) : 1;
    succession->deposed_ms = now_ms;
    succession->not_before_ms = now_ms + GRACE_MS;
    timer_start(succession->control->broker->control_loop, &succession->timer, GRACE_MS, wake);
}
