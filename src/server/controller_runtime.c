#include "server/controller_runtime.h"

#include "base/logger.h"
#include "controller/topics.h"
#include "metadata/record.h"
#include "os/clock.h"
#include "os/machine.h"
#include "os/pool.h"
#include "placement/striped.h"

#include <unistd.h>

struct controller_runtime {
    struct broker *broker;
    struct controller controller;
    struct rng rng;
    struct buffer gathered; /* Records that no append has taken yet. */
    size_t replayed_size;

    /* While the job runs, the rest is the pool's. */
    struct pool *pool;
    bool is_writing;
    struct job job;
    struct journal *journal;
    struct buffer entry;
    struct image image_with_entry;
    struct err err;
    bool succeeded;
};

struct controller_runtime *controller_runtime_new_take(struct broker *broker,
                                                       struct journal *journal,
                                                       const struct image *image) {
    struct controller_runtime *runtime = NEW(struct controller_runtime);
    runtime->broker = broker;
    runtime->journal = journal;
    runtime->rng = machine_rng();
    runtime->pool = pool_new("klamm-journal", 1);
    controller_init(&runtime->controller, image, broker->static_config);
    return runtime;
}

void controller_runtime_stop(struct controller_runtime *runtime) {
    pool_free(runtime->pool);
    runtime->pool = NULL;
}

void controller_runtime_free(struct controller_runtime *runtime) {
    if (!runtime)
        return;
    pool_free(runtime->pool);
    journal_close(runtime->journal);
    controller_free(&runtime->controller);
    image_free(&runtime->image_with_entry);
    buffer_free(&runtime->gathered);
    buffer_free(&runtime->entry);
    free(runtime);
}

static void append_gathered(struct controller_runtime *runtime);

static void finish_writing(struct controller_runtime *runtime) {
    buffer_free(&runtime->entry);
    image_free(&runtime->image_with_entry);
    runtime->is_writing = false;
    append_gathered(runtime);
}

static void write_snapshot(struct job *job) {
    struct controller_runtime *runtime = CONTAINER_OF(job, struct controller_runtime, job);
    runtime->entry.size = 0;
    image_write_snapshot(&runtime->image_with_entry, clock_wall_ms(), &runtime->entry);
    if (!journal_snapshot(runtime->journal, buffer_bytes(&runtime->entry), &runtime->err))
        LOG_WARN("cannot write a snapshot of the metadata: %s", runtime->err.message);
}

static void snapshot_written(struct job *job) {
    finish_writing(CONTAINER_OF(job, struct controller_runtime, job));
}

static void write_entry(struct job *job) {
    struct controller_runtime *runtime = CONTAINER_OF(job, struct controller_runtime, job);
    runtime->succeeded = journal_append(runtime->journal, runtime->image_with_entry.sequence,
                                        buffer_bytes(&runtime->entry), &runtime->err);
}

static void entry_written(struct job *job) {
    struct controller_runtime *runtime = CONTAINER_OF(job, struct controller_runtime, job);
    if (!runtime->succeeded) {
        LOG_ERROR("stopping: %s", runtime->err.message);
        _exit(1);
    }
    publisher_offer(runtime->broker->publisher, &runtime->image_with_entry);
    int64_t limit_bytes =
        runtime->controller.config->metadata_log_max_record_bytes_between_snapshots;
    if (journal_wants_snapshot(runtime->journal, limit_bytes))
        pool_submit(runtime->pool, job, write_snapshot, runtime->broker->control_loop,
                    snapshot_written);
    else
        finish_writing(runtime);
}

static void append_gathered(struct controller_runtime *runtime) {
    if (runtime->is_writing || runtime->gathered.size == 0)
        return;
    runtime->is_writing = true;
    runtime->entry = runtime->gathered;
    runtime->gathered = (struct buffer){0};
    runtime->replayed_size = 0;
    runtime->controller.image.sequence++;
    runtime->image_with_entry = image_copy(&runtime->controller.image);
    pool_submit(runtime->pool, &runtime->job, write_entry, runtime->broker->control_loop,
                entry_written);
}

void controller_call_settle(struct controller_call *call, bool takes_effect) {
    struct controller_runtime *runtime = call->runtime;
    struct buffer *gathered = &runtime->gathered;
    if (!takes_effect)
        gathered->size = runtime->replayed_size;
    if (gathered->size > runtime->replayed_size)
        controller_replay(&runtime->controller,
                          (struct bytes){gathered->data + runtime->replayed_size,
                                         gathered->size - runtime->replayed_size});
    runtime->replayed_size = gathered->size;
}

bool controller_call_place(struct controller_call *call, const struct placement_spec *spec,
                           struct placement *placement, struct err *err) {
    int32_t count;
    struct usable_broker *brokers =
        controller_usable_brokers(call->controller, &call->arena, &count);
    return striped_place(spec, brokers, count, call->step.rng, &call->arena, placement, err);
}

static void answer(struct task *task) {
    struct controller_call *call = CONTAINER_OF(task, struct controller_call, wait.task);
    call->done(call);
}

static void run_call(struct task *task) {
    struct controller_call *call = CONTAINER_OF(task, struct controller_call, wait.task);
    struct controller_runtime *runtime = call->runtime;
    call->controller = &runtime->controller;
    call->step =
        (struct controller_step){clock_wall_ms(), &runtime->rng, &call->arena, &runtime->gathered};
    call->response = call->decide(call, call->in);
    ASSERT(runtime->gathered.size == runtime->replayed_size);

    /* Even a refusal may rest on records that are not committed yet. */
    int64_t sequence = runtime->controller.image.sequence + (runtime->gathered.size > 0);
    publisher_wait(runtime->broker->publisher, &call->wait, sequence, call->loop, answer);
    append_gathered(runtime);
}

void controller_runtime_call(struct controller_runtime *runtime, struct controller_call *call) {
    call->runtime = runtime;
    loop_post(runtime->broker->control_loop, &call->wait.task, run_call);
}
