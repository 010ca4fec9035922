#include "server/coordinator_tenure.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/clock.h"
#include "server/commit_wait.h"
#include "server/coordinator_batches.h"
#include "server/coordinator_load.h"

#include <inttypes.h>

enum {
    /* The pause before loading again doubles while failures follow one another. */
    FIRST_RETRY_DELAY_MS = 50,
    MAX_RETRY_DELAY_MS = 30 * 1000,
    MAX_STORAGE_DELAY_MS = 1000, /* On a full disk, what was committed can still be read. */
    KEPT_DECISION_BYTES = 64 * 1024,
};

struct tenure {
    struct shared shared; /* Its shard's list has a reference, and so has each piece of work. */
    struct coordinator_shard *owner;
    struct partition *partition;
    int32_t partition_index, leader_epoch;
    bool has_ended;

    void *machine; /* NULL until it is loaded. */
    struct coordinator_load *load;
    bool has_failed_to_load;
    int64_t retry_delay_ms;
    /* For the machine's first deadline, or without a machine, for the next load. */
    struct timer timer;
    int64_t timer_at_ms;

    struct coordinator_batches batches;
    struct task append_task;
    bool is_append_posted;
    /* The first includes the batches that have yet to be appended. */
    int64_t end_offset, committed_offset;
    struct commit_wait commit_wait;
    bool is_waiting_for_commit;

    struct list undecided; /* Operations that the machine has yet to answer. */
    struct list held;      /* Answered ones, in order of their end offsets. */
    bool is_answering;
};

static void start_loading(struct tenure *tenure);
static void await_commit(struct tenure *tenure);

static struct loop *loop_of(const struct tenure *tenure) { return tenure->owner->shard->loop; }

static void come_home(struct task *task) {
    struct operation *operation = CONTAINER_OF(task, struct operation, task);
    operation->done(operation);
}

void operation_return(struct operation *operation, enum kafka_code failure) {
    operation->failure = failure;
    if (operation->home == operation->owner->shard)
        operation->done(operation);
    else
        loop_post(operation->home->loop, &operation->task, come_home);
}

/* A `done` may submit to this tenure again, and so change the list. */
static void return_up_to(struct list *operations, int64_t end_offset, enum kafka_code failure) {
    for (struct operation *operation;
         (operation = LIST_FIRST_ITEM(operations, struct operation, link)) &&
         operation->end_offset <= end_offset;) {
        list_remove(operations, &operation->link);
        operation_return(operation, failure);
    }
}

static void unload(struct tenure *tenure) {
    timer_stop(loop_of(tenure), &tenure->timer);
    if (tenure->machine)
        tenure->owner->machine->destroy(tenure->machine);
    tenure->machine = NULL;
    coordinator_batches_free(&tenure->batches);
    return_up_to(&tenure->held, INT64_MAX, NOT_COORDINATOR);
    return_up_to(&tenure->undecided, INT64_MAX, NOT_COORDINATOR);
}

static void retry_loading(struct timer *timer) {
    start_loading(CONTAINER_OF(timer, struct tenure, timer));
}

/* The machine may hold what the log does not, so only the log can be trusted. */
static void start_over(struct tenure *tenure, const char *deed, const struct err *err) {
    unload(tenure);
    bool was_refused = err->code == KAFKA_STORAGE_ERROR && text_equal(deed, "appending");
    tenure->retry_delay_ms = MIN(MAX(2 * tenure->retry_delay_ms, FIRST_RETRY_DELAY_MS),
                                 was_refused ? MAX_STORAGE_DELAY_MS : MAX_RETRY_DELAY_MS);
    /* When the partition has moved or gone, the view that ends the tenure is on its way. */
    bool is_expected = err->code == NOT_LEADER_OR_FOLLOWER || err->code == FENCED_LEADER_EPOCH ||
                       err->code == UNKNOWN_TOPIC_OR_PARTITION;
    logger_write(is_expected ? LOGGER_INFO : LOGGER_ERROR,
                 "%s: %s failed: %s; its coordinator loads again in %" PRId64 " ms",
                 partition_name(tenure->partition), deed, err->message, tenure->retry_delay_ms);
    timer_start(loop_of(tenure), &tenure->timer, tenure->retry_delay_ms, retry_loading);
}

static void note_commit(struct tenure *tenure, int64_t offset) {
    tenure->committed_offset = MAX(tenure->committed_offset, offset);
    tenure->retry_delay_ms = 0;
}

/* From inside a `done`, it leaves the rest to the outer call, lest the stack grow with the list. */
static void answer_committed(struct tenure *tenure) {
    if (tenure->is_answering)
        return;
    tenure->is_answering = true;
    return_up_to(&tenure->held, tenure->committed_offset, NO_ERROR);
    tenure->is_answering = false;
    await_commit(tenure);
}

static void commit_wait_ended(struct commit_wait *wait, const struct err *failure) {
    struct tenure *tenure = CONTAINER_OF(wait, struct tenure, commit_wait);
    tenure->is_waiting_for_commit = false;
    if (tenure->machine && !failure)
        note_commit(tenure, wait->write.end_offset);
    else if (tenure->machine && (failure->code == REQUEST_TIMED_OUT ||
                                 failure->code == NOT_ENOUGH_REPLICAS_AFTER_APPEND))
        /* The records are in the log and may yet be committed, so the machine stays. */
        return_up_to(&tenure->held, wait->write.end_offset, COORDINATOR_NOT_AVAILABLE);
    else if (tenure->machine)
        start_over(tenure, "committing", failure);
    answer_committed(tenure);
    shared_unref(tenure);
}

static void await_commit(struct tenure *tenure) {
    if (list_is_empty(&tenure->held) || tenure->is_waiting_for_commit || tenure->is_append_posted)
        return;
    tenure->is_waiting_for_commit = true;
    tenure->commit_wait = (struct commit_wait){
        .partition = tenure->partition,
        .write = {tenure->leader_epoch, .wants_all_acks = true, .end_offset = tenure->end_offset},
        .done = commit_wait_ended,
    };
    shared_ref(tenure);
    const struct broker_config *config = tenure->owner->shard->view->config;
    commit_wait_start(&tenure->commit_wait, loop_of(tenure),
                      tenure->owner->machine->commit_timeout_ms(config));
}

static bool note_append(struct tenure *tenure, const struct partition_appended *appended,
                        struct err *err) {
    if (appended->write.end_offset != tenure->end_offset)
        return fail(err, INVALID_RECORD, "the log has records that its coordinator did not write");
    if (appended->is_committed)
        note_commit(tenure, appended->write.end_offset);
    return true;
}

/* Too few replicas in sync fail the commit but not the append, which would cost a reload. */
static void append_batches(struct tenure *tenure) {
    struct partition_appended appended;
    struct err err;
    if (tenure->batches.record_count > 0 &&
        !(coordinator_batches_append(&tenure->batches, tenure->partition, tenure->leader_epoch,
                                     clock_wall_ms(), &appended, &err) &&
          note_append(tenure, &appended, &err)))
        start_over(tenure, "appending", &err);
}

static void append(struct task *task) {
    struct tenure *tenure = CONTAINER_OF(task, struct tenure, append_task);
    tenure->is_append_posted = false;
    append_batches(tenure);
    answer_committed(tenure);
    shared_unref(tenure);
}

static struct decision *begin_decision(const struct tenure *tenure) {
    struct decision *decision = &tenure->owner->decision;
    decision->now_ms = loop_now_ms(loop_of(tenure));
    decision->wall_ms = clock_wall_ms();
    decision->rng = &tenure->owner->shard->rng;
    return decision;
}

/* The append waits for the end of this round of events, which may bring more records. */
static void take_records(struct tenure *tenure, struct decision *decision,
                         const struct operation_transaction *transaction) {
    const struct coordinator_machine *kind = tenure->owner->machine;
    struct bytes key, value;
    struct err err;
    for (size_t position = 0; decision_next_record(decision, &position, &key, &value);
         tenure->end_offset++) {
        bool is_sound =
            transaction
                ? kind->replay_pending(tenure->machine, transaction->producer_id, key, value, &err)
                : position <= decision->settled_bytes ||
                      kind->replay(tenure->machine, key, value, &err);
        ASSERT(is_sound);
    }
    if (transaction)
        coordinator_batches_add_in_transaction(&tenure->batches, decision, transaction->producer_id,
                                               transaction->guard.producer_epoch);
    else
        coordinator_batches_add(&tenure->batches, decision);
    decision_clear_records(decision);
    if (decision->records.capacity > KEPT_DECISION_BYTES)
        buffer_free(&decision->records);
    if (!tenure->is_append_posted) {
        tenure->is_append_posted = true;
        shared_ref(tenure);
        loop_post(loop_of(tenure), &tenure->append_task, append);
    }
}

static void log_notes(struct decision *decision) {
    const char *notes = (const char *)decision->notes.data;
    for (size_t start = 0; start < decision->notes.size; start += strlen(notes + start) + 1)
        LOG_INFO("%s", notes + start);
    buffer_free(&decision->notes);
}

static void expire_deadlines(struct timer *timer);

/* A timer that is too early is left to fire for nothing, so most requests do not touch it. */
static void watch_deadlines(struct tenure *tenure, int64_t now_ms) {
    const struct heap_node *first = heap_first(tenure->owner->machine->deadlines(tenure->machine));
    if (!first || (timer_is_running(&tenure->timer) && tenure->timer_at_ms <= first->deadline))
        return;
    tenure->timer_at_ms = first->deadline;
    timer_start(loop_of(tenure), &tenure->timer, MAX(first->deadline - now_ms, 0),
                expire_deadlines);
}

static void hold(struct tenure *tenure, struct operation *operation) {
    operation->end_offset = tenure->end_offset;
    list_append(&tenure->held, &operation->link);
}

static void end_decision(struct tenure *tenure, struct decision *decision) {
    const struct coordinator_machine *kind = tenure->owner->machine;
    if (decision->records.size > 0)
        take_records(tenure, decision, NULL);
    if (kind->follow_up)
        kind->follow_up(tenure->machine,
                        &(struct coordinator_seat){tenure->owner->shard, tenure->partition_index,
                                                   tenure->leader_epoch});
    if (decision->notes.size > 0)
        log_notes(decision);
    LIST_EACH(&decision->answered, struct operation, operation, call.link) {
        list_remove(&decision->answered, &operation->call.link);
        list_remove(&tenure->undecided, &operation->link);
        hold(tenure, operation);
    }
    watch_deadlines(tenure, decision->now_ms);
    answer_committed(tenure);
}

static void expire_deadlines(struct timer *timer) {
    struct tenure *tenure = CONTAINER_OF(timer, struct tenure, timer);
    struct heap *deadlines = tenure->owner->machine->deadlines(tenure->machine);
    bool has_expired;
    do {
        struct decision *decision = begin_decision(tenure);
        has_expired = deadline_expire_next(deadlines, decision);
        end_decision(tenure, decision);
    } while (has_expired && tenure->machine);
}

static enum kafka_code failure_of_refusal(const struct err *err) {
    return err->code == INVALID_PRODUCER_EPOCH || err->code == INVALID_TXN_STATE ||
                   err->code == TRANSACTION_COORDINATOR_FENCED
               ? err->code
               : NOT_COORDINATOR;
}

static void write_marker(struct tenure *tenure, struct operation *operation) {
    const struct marker_write *marker = operation->marker;
    struct partition_appended appended;
    struct err err;
    if (!partition_append_marker(tenure->partition, tenure->leader_epoch, false, marker,
                                 clock_wall_ms(), &appended, &err)) {
        operation_return(operation, failure_of_refusal(&err));
        return;
    }
    tenure->end_offset++;
    tenure->owner->machine->replay_marker(tenure->machine, marker->producer_id, marker->is_commit);
    hold(tenure, operation);
    if (!note_append(tenure, &appended, &err))
        start_over(tenure, "appending", &err);
    answer_committed(tenure);
}

static void decide(struct tenure *tenure, struct operation *operation) {
    struct decision *decision = begin_decision(tenure);
    list_append(&tenure->undecided, &operation->link);
    operation->decide(operation, tenure->machine, &tenure->owner->shard->view->image, decision);
    if (operation->transaction && decision->records.size > 0)
        take_records(tenure, decision, operation->transaction);
    if (!operation->may_wait)
        decision_answer(decision, &operation->call);
    end_decision(tenure, decision);
}

const void *tenure_machine(const struct tenure *tenure) { return tenure->machine; }

void tenure_run(struct tenure *tenure, struct operation *operation) {
    const struct operation_transaction *transaction = operation->transaction;
    /* The partition judges these by what it has, so it must have all that came before. Only this
     * tenure writes to it, so the verdict holds until their own batch is appended. */
    if (transaction || operation->marker)
        append_batches(tenure);
    struct err err;
    if (!tenure->machine)
        operation_return(operation, tenure->has_failed_to_load ? COORDINATOR_NOT_AVAILABLE
                                                               : COORDINATOR_LOAD_IN_PROGRESS);
    else if (operation->marker)
        write_marker(tenure, operation);
    else if (transaction && !partition_check_guard(tenure->partition, &transaction->guard,
                                                   transaction->producer_id, &err))
        operation_return(operation, failure_of_refusal(&err));
    else
        decide(tenure, operation);
}

void tenure_view_changed(struct tenure *tenure) {
    const struct coordinator_machine *kind = tenure->owner->machine;
    const struct view *view = tenure->owner->shard->view;
    if (tenure->machine && kind->observe)
        kind->observe(tenure->machine, &view->image, view->config);
}

void tenure_topic_deleted(struct tenure *tenure, const struct topic_state *topic) {
    if (!tenure->machine)
        return; /* It will be activated with an image that tells the same. */
    struct decision *decision = begin_decision(tenure);
    tenure->owner->machine->topic_deleted(tenure->machine, topic, decision);
    end_decision(tenure, decision);
}

static void activate(struct tenure *tenure, void *machine) {
    tenure->machine = machine;
    tenure->has_failed_to_load = false;
    tenure_view_changed(tenure);
    struct decision *decision = begin_decision(tenure);
    tenure->owner->machine->activate(machine, &tenure->owner->shard->view->image, decision);
    end_decision(tenure, decision);
}

static void load_ended(struct job *job) {
    struct coordinator_load *load = CONTAINER_OF(job, struct coordinator_load, job);
    struct tenure *tenure = load->context;
    tenure->load = NULL;
    if (load->has_succeeded && !tenure->has_ended) {
        LOG_DEBUG("%s: loaded %" PRId64 " records", partition_name(tenure->partition),
                  load->record_count);
        activate(tenure, load->machine);
    } else {
        load->kind->destroy(load->machine);
        tenure->has_failed_to_load = true;
        if (!tenure->has_ended)
            start_over(tenure, "loading", &load->err);
    }
    free(load);
    shared_unref(tenure);
}

static void start_loading(struct tenure *tenure) {
    struct shard *shard = tenure->owner->shard;
    struct partition_status status;
    struct err err;
    if (!partition_get_status(tenure->partition, tenure->leader_epoch, &status, &err)) {
        tenure->has_failed_to_load = true;
        start_over(tenure, "loading", &err);
        return;
    }
    tenure->end_offset = status.log_end_offset;
    tenure->committed_offset = status.high_watermark;
    void *machine = tenure->owner->machine->create(shard->view->config);
    if (status.log_start_offset == status.log_end_offset) {
        activate(tenure, machine);
        return;
    }
    struct coordinator_load *load = tenure->load = NEW(struct coordinator_load);
    load->kind = tenure->owner->machine;
    load->machine = machine;
    load->partition = tenure->partition;
    load->end_offset = status.log_end_offset;
    load->context = shared_ref(tenure);
    coordinator_load_start(load, shard, load_ended);
}

static void tenure_destroy(void *value) {
    struct tenure *tenure = value;
    struct shard *shard = tenure->owner->shard;
    shared_unref(tenure->partition);
    free(tenure);
    shard_release(shard);
}

struct tenure *tenure_begin(struct coordinator_shard *owner, struct partition *partition,
                            int32_t partition_index, int32_t leader_epoch) {
    struct tenure *tenure = NEW(struct tenure);
    shared_init(&tenure->shared, tenure_destroy);
    tenure->owner = owner;
    tenure->partition = shared_ref(partition);
    tenure->partition_index = partition_index;
    tenure->leader_epoch = leader_epoch;
    shard_hold(owner->shard);
    start_loading(tenure);
    return tenure;
}

void tenure_end(struct tenure *tenure) {
    tenure->has_ended = true;
    unload(tenure);
    if (tenure->load)
        atomic_store(&tenure->load->is_cancelled, true);
    if (tenure->is_waiting_for_commit)
        commit_wait_expire(&tenure->commit_wait);
    shared_unref(tenure);
}

bool tenure_is_for(const struct tenure *tenure, const struct partition *partition,
                   int32_t leader_epoch) {
    return tenure->partition == partition && tenure->leader_epoch == leader_epoch;
}
