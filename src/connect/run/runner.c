#include "base/logger.h"
#include "base/text.h"
#include "connect/run/context.h"
#include "connect/run/loan.h"
#include "os/file.h"

#include <sys/eventfd.h>

static void run_task(klamm_context *context, struct err *err) {
    if (context_prepare(context, err))
        (context_class(context)->kind == KLAMM_KIND_SOURCE ? source_run : sink_run)(context, err);
}

static void *run(void *argument) {
    klamm_context *context = argument;
    struct err err;
    (context->unit.task == NO_TASK ? planner_run : run_task)(context, &err);
    if (!context->is_stopping)
        context_report_failure(context, err.message);
    loans_close(context, ALL_LOANS);
    connector_offsets_close(context->offsets);
    mutex_lock(&context->mutex);
    context->progress.is_finished = true;
    mutex_unlock(&context->mutex);
    context->listener.changed(context->listener.context);
    return NULL;
}

klamm_context *runner_start(const struct services *services, const struct connector *connector,
                            struct unit unit, int32_t generation, struct runner_listener listener) {
    klamm_context *context = NEW(klamm_context);
    context->services = services;
    context->unit = (struct unit){text_copy(unit.connector), unit.task};
    context->title = unit.task == NO_TASK ? text_printf("connector %s", unit.connector)
                                          : text_printf("task %s-%d", unit.connector, unit.task);
    context->generation = generation;
    context->connector_settings = shared_ref(connector->settings);
    context->settings =
        shared_ref(unit.task == NO_TASK ? connector->settings : connector->tasks[unit.task]);
    context->listener = listener;
    context->target = connector->target;
    context->target_position = connector->target_position;
    context->stop_fd = -1;
    mutex_init(&context->mutex);
    condition_init(&context->changed);
    context->thread =
        thread_start(unit.task == NO_TASK ? "klamm-connector" : "klamm-task", run, context);
    return context;
}

static void bring_news(klamm_context *runner) {
    runner->has_news = true;
    pthread_cond_broadcast(&runner->changed);
    loans_wake(runner);
}

void runner_follow(klamm_context *runner, const struct connector *connector) {
    mutex_lock(&runner->mutex);
    /* A stop that has been undone before it was seen has still taken the tasks away. */
    bool has_lost_tasks = runner->unit.task == NO_TASK && connector->committed_count == 0 &&
                          connector->target_position != runner->target_position;
    runner->target_position = connector->target_position;
    if (has_lost_tasks)
        runner->must_plan = true;
    if (atomic_exchange(&runner->target, connector->target) != connector->target || has_lost_tasks)
        bring_news(runner);
    mutex_unlock(&runner->mutex);
}

bool runner_is_outdated(const klamm_context *runner, const struct connector *connector) {
    int64_t position = runner->commit_position;
    return position > 0 && position < connector->commit_position;
}

struct runner_progress runner_progress(klamm_context *runner) {
    mutex_lock(&runner->mutex);
    struct runner_progress progress = runner->progress;
    mutex_unlock(&runner->mutex);
    return progress;
}

void runner_stop(klamm_context *runner) {
    mutex_lock(&runner->mutex);
    runner->is_stopping = true;
    loans_interrupt(runner);
    if (runner->stop_fd >= 0)
        eventfd_write(runner->stop_fd, 1);
    bring_news(runner);
    mutex_unlock(&runner->mutex);
}

void runner_abandon(klamm_context *runner) {
    LOG_ERROR("%s has not stopped within task.shutdown.graceful.timeout.ms and "
              "offset.flush.timeout.ms; going on without it",
              runner->title);
    mutex_lock(&runner->mutex);
    runner->is_abandoned = true;
    loans_interrupt(runner);
    mutex_unlock(&runner->mutex);
}

void runner_free(klamm_context *runner) {
    thread_join(runner->thread);
    file_close(runner->stop_fd);
    spec_free(runner->spec);
    shared_unref(runner->settings);
    shared_unref(runner->connector_settings);
    condition_destroy(&runner->changed);
    mutex_destroy(&runner->mutex);
    free((void *)runner->unit.connector);
    free(runner->title);
    free(runner);
}

void runner_detach(klamm_context *runner) { ASSERT(pthread_detach(runner->thread) == 0); }
