/* Runs a connector: has it divide its work, and stores the tasks whenever they differ from those
 * that are stored. While it is paused or stopped, the plug-in is not running. */
#include "base/text.h"
#include "client/deadline.h"
#include "client/transaction.h"
#include "connect/run/context.h"
#include "connect/store/fence.h"

enum { WRITE_TIMEOUT_MS = 60000 };

struct plan {
    int32_t max_tasks;
    ARRAY(struct properties) tasks;
    struct err problem; /* With what the plug-in asked for, unless the code is NO_ERROR. */
};

void klamm_context_replan(klamm_context *context) { context->must_plan = true; }

/* A task fills in references to secrets, so text from outside must not look like one. */
static bool holds_reference(const klamm_context *context, const char *value) {
    struct arena arena = {0};
    struct text_list providers = text_list_split(
        properties_get(&context->services->config->properties, "config.providers"), &arena);
    bool is_found = false;
    for (size_t i = 0; i < providers.count; i++)
        is_found |= strstr(value, arena_printf(&arena, "${%s:", providers.items[i])) != NULL;
    arena_free(&arena);
    return is_found;
}

static void override(klamm_context *context, struct properties *task, klamm_property setting) {
    if (!setting.value) {
        properties_remove(task, setting.key);
        return;
    }
    if (text_equal(setting.value, properties_get(&context->spec->properties, setting.key)))
        return; /* It may be a secret, which stays a reference. */
    if (holds_reference(context, setting.value))
        err_set(&context->plan->problem, INVALID_CONFIG,
                "a task's %s would hold text that reads as a reference to a secret", setting.key);
    properties_set(task, setting.key, setting.value);
}

/* Kafka's worker starts a task from its task.class, and so can take over from this one. */
static void name_task_class(struct properties *task, const klamm_class *class) {
    size_t length = strlen(class->name);
    length -= text_ends_with(class->name, "Connector") ? strlen("Connector") : 0;
    char *name = text_printf("%.*sTask", (int)length, class->name);
    properties_set(task, "task.class", name);
    free(name);
}

void klamm_plan_task(klamm_context *context, const klamm_property *settings, size_t count) {
    struct plan *plan = context->plan;
    if (!plan) {
        klamm_log(context, KLAMM_ERROR, "klamm_plan_task() is for a connector's `plan`");
        return;
    }
    if (plan->tasks.count == MAX_TASKS) {
        err_set(&plan->problem, INVALID_CONFIG, "a connector may have at most %d tasks", MAX_TASKS);
        return;
    }
    struct properties task = properties_copy(&context->settings->properties);
    name_task_class(&task, context_class(context));
    for (size_t i = 0; i < count; i++)
        override(context, &task, settings[i]);
    ARRAY_PUSH(&plan->tasks, task);
}

static klamm_error *group_names(const klamm_context *context, const char *const *names,
                                const uint64_t *weights, size_t count, int64_t group_count,
                                klamm_element_group **groups) {
    const char *grouping = klamm_config_text(context->spec->connector, "task.grouping");
    const void *elements = (const void *)names;
    if (text_equal(grouping, "weighted") && weights)
        return klamm_elements_group_weighted(elements, count, sizeof(*names), weights, group_count,
                                             groups);
    if (text_equal(grouping, "weighted") || text_equal(grouping, "round-robin"))
        return klamm_elements_group_round_robin(elements, count, sizeof(*names), group_count,
                                                groups);
    return klamm_elements_group_contiguous(elements, count, sizeof(*names), group_count, groups);
}

klamm_error *klamm_plan_grouped(klamm_context *context, const char *key, const char *const *names,
                                const uint64_t *weights, size_t count) {
    if (!context->plan)
        return klamm_fail("klamm_plan_grouped() is for a connector's `plan`");
    for (size_t i = 0; i < count; i++) {
        if (strchr(names[i], ','))
            return klamm_fail("'%s' has a comma, so it cannot be in a task's %s", names[i], key);
    }
    if (count == 0)
        return NULL;
    size_t group_count = MIN(count, (size_t)context->plan->max_tasks);
    klamm_element_group *groups;
    klamm_error *error = group_names(context, names, weights, count, (int64_t)group_count, &groups);
    if (error)
        return error;
    for (size_t i = 0; i < group_count; i++) {
        struct arena arena = {0};
        struct text_list list = {(const char **)groups[i].elements, groups[i].count};
        klamm_plan_task(context, &(klamm_property){key, text_list_join(list, &arena)}, 1);
        arena_free(&arena);
    }
    klamm_element_groups_free(groups);
    return NULL;
}

static bool make_plan(klamm_context *context, struct plan *plan, struct err *err) {
    const klamm_planner *planner = class_planner(context_class(context));
    int64_t tasks_max = klamm_config_integer(context->spec->common, "tasks.max");
    plan->max_tasks = (int32_t)MIN(tasks_max, MAX_TASKS);
    context->plan = plan;
    bool ok = !planner->plan ||
              error_check_take(planner->plan(context->plugin_state, plan->max_tasks), err);
    for (int64_t i = 0; !planner->plan && i < tasks_max && plan->problem.code == NO_ERROR; i++)
        klamm_plan_task(context, NULL, 0);
    context->plan = NULL;
    if (ok && plan->problem.code != NO_ERROR) {
        *err = plan->problem;
        return false;
    }
    return ok && ((int64_t)plan->tasks.count <= tasks_max ||
                  !klamm_config_boolean(context->spec->common, "tasks.max.enforce") ||
                  fail(err, INVALID_CONFIG, "the connector has made %zu tasks, but tasks.max is %d",
                       plan->tasks.count, plan->max_tasks));
}

static bool is_stored(const struct plan *plan, const struct connector *connector) {
    bool is_same = plan->tasks.count == (size_t)connector->committed_count;
    for (size_t i = 0; is_same && i < plan->tasks.count; i++)
        is_same = properties_equal(&plan->tasks.items[i], &connector->tasks[i]->properties);
    return is_same;
}

/* A plan for a connector that has been changed, stopped or deleted meanwhile is dropped. */
static bool check_plan_is_news(klamm_context *context, const struct plan *plan,
                               struct patience patience, bool *is_news, struct err *err) {
    struct config_store *store = context->services->configs;
    if (!context_await_touch(context, err) || !config_store_catch_up(store, patience, err))
        return false;
    struct config_view view = config_store_view(store);
    const struct connector *connector = config_view_find(&view, context->unit.connector);
    *is_news = connector && connector->settings == context->settings &&
               connector->target != TARGET_STOPPED && !is_stored(plan, connector);
    config_view_free(&view);
    return true;
}

/* fencing.c says why a source's tasks are stored behind a fence. */
static bool store_plan(klamm_context *context, const struct plan *plan, struct err *err) {
    const struct services *services = context->services;
    struct patience patience = {deadline_in(WRITE_TIMEOUT_MS), &context->is_stopping};
    bool is_news, ok = check_plan_is_news(context, plan, patience, &is_news, err);
    struct fence *fence = NULL;
    if (ok && is_news && services->config->exactly_once != EXACTLY_ONCE_DISABLED &&
        context_class(context)->kind == KLAMM_KIND_SOURCE)
        ok = (fence = fence_open(services->config, context->spec, context->unit, patience, err)) &&
             check_plan_is_news(context, plan, patience, &is_news, err);
    if (ok && is_news)
        ok = config_store_set_tasks(services->configs, context->unit.connector, plan->tasks.items,
                                    plan->tasks.count, fence ? fence->producer : NULL, patience,
                                    err);
    fence_close(fence);
    if (!ok && transaction_was_taken_away(err))
        err->code = PLUGIN_FAILED_FOR_NOW;
    return ok;
}

static bool replan(klamm_context *context, struct err *err) {
    struct plan plan = {0};
    bool ok = make_plan(context, &plan, err) && store_plan(context, &plan, err);
    for (size_t i = 0; i < plan.tasks.count; i++)
        properties_free(&plan.tasks.items[i]);
    ARRAY_FREE(&plan.tasks);
    if (!ok)
        context->must_plan = true;
    return ok;
}

static bool take_turn(klamm_context *context, const klamm_planner *planner, struct err *err) {
    if (atomic_exchange(&context->must_plan, false))
        return replan(context, err);
    if (clock_now_ms() < context->rest_until_ms)
        return true;
    context->rest_until_ms = INT64_MAX;
    if (!planner->tend || error_check_take(planner->tend(context->plugin_state), err))
        return true;
    context->rest_until_ms = 0;
    return false;
}

static bool tend_until_halted(klamm_context *context, const klamm_planner *planner,
                              struct err *err) {
    context->must_plan = true;
    while (!context->is_stopping && context->target == TARGET_STARTED) {
        bool had_work = context->must_plan || clock_now_ms() >= context->rest_until_ms;
        if (!had_work) {
            context_wait(context, context->rest_until_ms);
        } else if (take_turn(context, planner, err)) {
            context_report(context, UNIT_RUNNING);
            context_recover(context);
        } else {
            int64_t tend_ms = context->rest_until_ms;
            if (!context_back_off(context, err))
                return false;
            context->rest_until_ms = tend_ms;
        }
    }
    return true;
}

void planner_run(klamm_context *context, struct err *err) {
    bool ok = true;
    while (ok && context_prepare(context, err)) {
        const klamm_planner *planner = class_planner(context_class(context));
        ok = context_start(context, planner->start, planner->stop, err) &&
             tend_until_halted(context, planner, err);
        context_stop(context, planner->stop);
    }
}
