#include "server/control/controller_runtime.h"

#include "base/logger.h"
#include "controller/balancer.h"
#include "controller/duties.h"
#include "metadata/record.h"
#include "os/clock.h"
#include "os/machine.h"
#include "server/api.h"
#include "server/control/feed.h"
#include "server/control/placing.h"
#include "server/control/router.h"
#include "server/control/succession.h"

#include <unistd.h>

enum { TICK_MS = 100, SNAPSHOT_RETRY_MS = 10000 };

enum errand { NO_ERRAND, APPEND, SNAPSHOT, CHECK_CLAIM };

struct controller_runtime {
    struct control *control;
    struct pool *pool;
    struct rng rng;

    /* One tenure. */
    struct controller controller;
    struct buffer gathered; /* Records that no append has taken yet. */
    size_t replayed_size;
    struct list calls; /* Decided, in order, and waiting for their commits. */
    struct timer tick;
    int64_t ticked_ms;
    int64_t confirmed_ms;     /* When the journal last showed that the claim holds. */
    int64_t next_snapshot_ms; /* When one that failed may be tried again. */

    /* While there is an errand, the rest is the pool's. */
    enum errand errand;
    struct job job;
    struct buffer entry;
    struct image image_with_entry;
    int32_t epoch;
    int64_t snapshot_limit_bytes;
    bool succeeded, wants_snapshot;
    struct err err;

    struct planning {
        struct pool *pool;
        bool is_busy; /* Then the rest is that pool's. */
        struct job job;
        struct image image;
        enum placement_priority priority;
        struct balance_plan plan;
    } planning;
};

struct controller_runtime *controller_runtime_new(struct control *control) {
    struct controller_runtime *runtime = NEW(struct controller_runtime);
    runtime->control = control;
    runtime->rng = machine_rng();
    runtime->pool = pool_new("klamm-journal", 1);
    runtime->planning.pool = pool_new("klamm-balance", 1);
    return runtime;
}

void controller_runtime_join(struct controller_runtime *runtime) {
    pool_free(runtime->pool);
    pool_free(runtime->planning.pool);
    runtime->pool = runtime->planning.pool = NULL;
}

void controller_runtime_free(struct controller_runtime *runtime) { free(runtime); }

struct pool *controller_runtime_pool(const struct controller_runtime *runtime) {
    return runtime->pool;
}

bool controller_runtime_is_busy(const struct controller_runtime *runtime) {
    return runtime->errand != NO_ERRAND;
}

static struct loop *loop_of(const struct controller_runtime *runtime) {
    return runtime->control->broker->control_loop;
}

static int64_t patience_ms(const struct controller_runtime *runtime) {
    return runtime->control->broker->static_config->controller_quorum_fetch_timeout_ms;
}

/* The journal */

static void run_errand(struct job *job) {
    struct controller_runtime *runtime = CONTAINER_OF(job, struct controller_runtime, job);
    struct journal *journal = quorum_journal(runtime->control->quorum);
    struct err *err = &runtime->err;
    struct journal_head head;
    switch (runtime->errand) {
    case APPEND:
        runtime->succeeded = journal_append(journal, runtime->image_with_entry.sequence,
                                            buffer_bytes(&runtime->entry), err);
        runtime->wants_snapshot =
            runtime->succeeded && journal_wants_snapshot(journal, runtime->snapshot_limit_bytes);
        break;
    case SNAPSHOT:
        image_write_snapshot(&runtime->image_with_entry, clock_wall_ms(), &runtime->entry);
        runtime->succeeded = journal_snapshot(journal, buffer_bytes(&runtime->entry), err);
        break;
    case CHECK_CLAIM:
        runtime->succeeded = journal_read_head(journal, &head, err) &&
                             (head.epoch == runtime->epoch ||
                              fail(err, NOT_CONTROLLER, "controller %d has taken over, in epoch %d",
                                   head.controller_id, head.epoch));
        break;
    case NO_ERRAND: UNREACHABLE();
    }
}

static void errand_done(struct job *job);

static void start_errand(struct controller_runtime *runtime, enum errand errand) {
    runtime->errand = errand;
    runtime->epoch = runtime->control->epoch;
    runtime->snapshot_limit_bytes =
        runtime->controller.config->metadata_log_max_record_bytes_between_snapshots;
    pool_submit(runtime->pool, &runtime->job, run_errand, loop_of(runtime), errand_done);
}

static void append_gathered(struct controller_runtime *runtime) {
    if (runtime->errand != NO_ERRAND || runtime->gathered.size == 0)
        return;
    runtime->entry = runtime->gathered;
    runtime->gathered = (struct buffer){0};
    runtime->replayed_size = 0;
    runtime->controller.image.sequence++;
    runtime->image_with_entry = image_copy(&runtime->controller.image);
    start_errand(runtime, APPEND);
}

static void answer_committed(struct controller_runtime *runtime) {
    int64_t sequence = feed_sequence(runtime->control->feed);
    LIST_EACH(&runtime->calls, struct controller_call, call, link) {
        if (call->sequence > sequence)
            break;
        list_remove(&runtime->calls, &call->link);
        router_deliver(runtime->control->router, call);
    }
}

/* Returns whether to try the same again. */
static bool handle_failure(struct controller_runtime *runtime, enum errand errand) {
    const struct err *err = &runtime->err;
    bool is_passing = err->code == REQUEST_TIMED_OUT;
    if (err->code == NOT_CONTROLLER ||
        (is_passing &&
         loop_now_ms(loop_of(runtime)) - runtime->confirmed_ms > patience_ms(runtime))) {
        controller_runtime_resign(runtime, err->message);
    } else if (errand == SNAPSHOT) {
        LOG_WARN("cannot write a snapshot of the metadata: %s", err->message);
        runtime->next_snapshot_ms = loop_now_ms(loop_of(runtime)) + SNAPSHOT_RETRY_MS;
    } else if (is_passing) {
        return true;
    } else { /* The controller's state is ahead of a disk in an unknown state. */
        LOG_ERROR("stopping: %s", err->message);
        _exit(1);
    }
    return false;
}

static void errand_done(struct job *job) {
    struct controller_runtime *runtime = CONTAINER_OF(job, struct controller_runtime, job);
    struct control *control = runtime->control;
    enum errand errand = runtime->errand;
    if (control->role == VOTER_ACTIVE && !runtime->succeeded && handle_failure(runtime, errand)) {
        start_errand(runtime, errand);
        return;
    }
    bool is_active = control->role == VOTER_ACTIVE;
    if (is_active && runtime->succeeded) {
        runtime->confirmed_ms = loop_now_ms(loop_of(runtime));
        if (errand == APPEND)
            feed_extend(control->feed, &runtime->image_with_entry, buffer_bytes(&runtime->entry));
        else if (errand == SNAPSHOT)
            control->owes_snapshot = false;
    }
    buffer_free(&runtime->entry);
    bool takes_snapshot =
        is_active && errand == APPEND && (runtime->wants_snapshot || control->owes_snapshot);
    if (is_active && !(takes_snapshot && control->owes_snapshot))
        answer_committed(runtime);
    if (takes_snapshot) {
        start_errand(runtime, SNAPSHOT);
        return;
    }
    image_free(&runtime->image_with_entry);
    runtime->errand = NO_ERRAND;
    if (is_active)
        append_gathered(runtime);
    else
        succession_consider(control->succession);
}

/* Deciding */

static struct controller_step step_of(struct controller_runtime *runtime, struct arena *arena) {
    return (struct controller_step){.now_ms = loop_now_ms(loop_of(runtime)),
                                    .wall_ms = clock_wall_ms(),
                                    .rng = &runtime->rng,
                                    .arena = arena,
                                    .records = &runtime->gathered};
}

static void replay_gathered(struct controller_runtime *runtime) {
    struct buffer *gathered = &runtime->gathered;
    if (gathered->size > runtime->replayed_size)
        controller_replay(&runtime->controller,
                          (struct bytes){gathered->data + runtime->replayed_size,
                                         gathered->size - runtime->replayed_size});
    runtime->replayed_size = gathered->size;
}

void controller_call_settle(struct controller_call *call, bool takes_effect) {
    if (call->refusal != NO_ERROR)
        return;
    struct controller_runtime *runtime = call->control->runtime;
    if (!takes_effect || call->is_rehearsal)
        runtime->gathered.size = runtime->replayed_size;
    replay_gathered(runtime);
}

static void ask_api(struct controller_runtime *runtime, struct controller_call *call) {
    call->controller = &runtime->controller;
    call->placing_work = 0;
    call->step = step_of(runtime, &call->arena);
    call->response = call->api->decide(call, call->in);
    ASSERT(runtime->gathered.size == runtime->replayed_size);
}

void controller_runtime_rehearse(struct controller_runtime *runtime, struct controller_call *call) {
    call->is_rehearsal = true;
    ask_api(runtime, call);
    call->is_rehearsal = false;
    arena_free(&call->arena);
}

void controller_runtime_decide(struct controller_runtime *runtime, struct controller_call *call) {
    if (!placing_defers(runtime->control->placing, call))
        controller_runtime_decide_now(runtime, call);
}

void controller_runtime_decide_now(struct controller_runtime *runtime,
                                   struct controller_call *call) {
    ask_api(runtime, call);

    /* Even a refusal may rest on records that are not committed yet. */
    call->sequence = runtime->controller.image.sequence + (runtime->gathered.size > 0);
    list_append(&runtime->calls, &call->link);
    answer_committed(runtime);
    append_gathered(runtime);
}

void controller_runtime_broker_is_gone(struct controller_runtime *runtime, int32_t broker_id,
                                       int64_t broker_epoch) {
    struct arena arena = {0};
    struct controller_step step = step_of(runtime, &arena);
    controller_broker_is_gone(&runtime->controller, broker_id, broker_epoch, &step);
    replay_gathered(runtime);
    arena_free(&arena);
    append_gathered(runtime);
}

static void make_plan(struct job *job) {
    struct planning *planning = CONTAINER_OF(job, struct planning, job);
    balance_plan_make(&planning->image, planning->priority, &planning->plan);
    image_free(&planning->image);
}

static void plan_made(struct job *job) {
    struct controller_runtime *runtime = CONTAINER_OF(job, struct controller_runtime, planning.job);
    runtime->planning.is_busy = false;
    if (runtime->control->role == VOTER_ACTIVE)
        controller_take_balance_plan(&runtime->controller, &runtime->planning.plan,
                                     loop_now_ms(loop_of(runtime)));
    balance_plan_free(&runtime->planning.plan);
}

static void plan_if_wanted(struct controller_runtime *runtime, int64_t now_ms) {
    struct planning *planning = &runtime->planning;
    if (planning->is_busy || !controller_wants_balance_plan(&runtime->controller, now_ms))
        return;
    planning->is_busy = true;
    planning->image = image_copy(&runtime->controller.image);
    planning->priority = placing_priority(runtime->control->placing);
    pool_submit(planning->pool, &planning->job, make_plan, loop_of(runtime), plan_made);
}

static void tick(struct timer *timer) {
    struct controller_runtime *runtime = CONTAINER_OF(timer, struct controller_runtime, tick);
    struct arena arena = {0};
    struct controller_step step = step_of(runtime, &arena);
    /* Brokers are not to blame for the time in which this process did not run. */
    int64_t late_ms = step.now_ms - runtime->ticked_ms - TICK_MS;
    if (late_ms > TICK_MS)
        controller_extend_sessions(&runtime->controller, late_ms);
    runtime->ticked_ms = step.now_ms;
    while (controller_do_next_duty(&runtime->controller, &step))
        replay_gathered(runtime);
    arena_free(&arena);
    append_gathered(runtime);
    plan_if_wanted(runtime, step.now_ms);
    /* Else one that was deposed while it was paused or cut off would keep its brokers for ever. */
    if (runtime->errand == NO_ERRAND &&
        step.now_ms - runtime->confirmed_ms >= patience_ms(runtime) / 4)
        start_errand(runtime, CHECK_CLAIM);
    if (runtime->errand == NO_ERRAND && runtime->control->owes_snapshot &&
        step.now_ms >= runtime->next_snapshot_ms) {
        runtime->image_with_entry = image_copy(&runtime->controller.image);
        start_errand(runtime, SNAPSHOT);
    }
    timer_start(loop_of(runtime), timer, TICK_MS, tick);
}

void controller_runtime_activate(struct controller_runtime *runtime) {
    struct control *control = runtime->control;
    ASSERT(runtime->errand == NO_ERRAND);
    controller_init(&runtime->controller, feed_image(control->feed),
                    control->broker->static_config);
    struct arena arena = {0};
    struct controller_step step = step_of(runtime, &arena);
    controller_activate(&runtime->controller, &step);
    replay_gathered(runtime);
    arena_free(&arena);
    runtime->ticked_ms = runtime->confirmed_ms = step.now_ms;
    timer_start(loop_of(runtime), &runtime->tick, TICK_MS, tick);
    if (control->broker->static_config->voter_count > 1)
        LOG_INFO("this node is the active controller, in epoch %d", control->epoch);
    control_set_role(control, VOTER_ACTIVE);
    append_gathered(runtime);
}

void controller_runtime_resign(struct controller_runtime *runtime, const char *reason) {
    struct control *control = runtime->control;
    if (control->role != VOTER_ACTIVE)
        return;
    if (reason)
        LOG_WARN("this node is no longer the active controller: %s", reason);
    timer_stop(loop_of(runtime), &runtime->tick);
    controller_free(&runtime->controller);
    buffer_free(&runtime->gathered);
    runtime->replayed_size = 0;
    succession_note_deposed(control->succession);
    control_set_role(control, VOTER_STANDBY);
    placing_resign(control->placing);
    /* Newest first, since each goes to the front of its queue. */
    for (struct controller_call *call;
         (call = LIST_ITEM(runtime->calls.last, struct controller_call, link));) {
        list_remove(&runtime->calls, &call->link);
        router_retry(control->router, call);
    }
}
