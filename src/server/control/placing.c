#include "server/control/placing.h"

#include "base/logger.h"
#include "base/metrics.h"
#include "base/text.h"
#include "controller/usable.h"
#include "metadata/topic_name.h"
#include "os/clock.h"
#include "os/pool.h"
#include "plugin/placer_choice.h"
#include "plugin/placer_helper.h"
#include "server/api.h"
#include "server/control/controller_runtime.h"
#include "server/control/router.h"

/* In topics times brokers, for one call on the control loop. It is a few tenths of a second. */
enum { MAX_PLACING_WORK = 1000000 };

/* One call's questions, and then their answers. */
struct sheet {
    ARRAY(struct placer_question) questions;
    size_t next; /* The answer that the call will probably want next. */
    struct usable_brokers brokers;
    struct arena arena;
};

struct placing {
    struct builtin_placer builtin;
    struct histogram durations;
    int64_t failure_count;
    struct placer_helper *helper; /* NULL without a plug-in, as is the rest. */
    struct pool *pool;
    struct list waiting;
    struct sheet *in_use; /* During a rehearsal or a decision. */

    struct controller_call *call; /* While there is one, its sheet is the pool's. */
    struct sheet sheet;
    struct job job, closing;
};

struct placing *placing_open(const struct broker_config *config, struct err *err) {
    struct placer_choice choice;
    if (!placer_choose(&config->static_settings, &choice, err))
        return NULL;
    struct placing *placing = NEW(struct placing);
    placing->builtin = choice.builtin;
    if (!choice.plugin_path || !config->is_controller)
        return placing;
    placing->helper = placer_helper_open(choice.plugin_path, &config->static_settings,
                                         config->replica_placer_timeout_ms, err);
    if (!placing->helper) {
        free(placing);
        return NULL;
    }
    placing->pool = pool_new("klamm-placer", 1);
    return placing;
}

/* On the pool's thread, since a process that it started would die with it. */
static void close_helper(struct job *job) {
    placer_helper_close(CONTAINER_OF(job, struct placing, closing)->helper);
}

void placing_join(struct placing *placing) {
    if (placing->pool)
        pool_submit(placing->pool, &placing->closing, close_helper, NULL, NULL);
    pool_free(placing->pool);
    placing->pool = NULL;
}

void placing_free(struct placing *placing) {
    if (placing)
        placing_join(placing);
    free(placing);
}

enum placement_priority placing_priority(const struct placing *placing) {
    return placing->builtin.priority;
}

static void sheet_free(struct sheet *sheet) {
    ARRAY_FREE(&sheet->questions);
    arena_free(&sheet->arena);
    *sheet = (struct sheet){0};
}

/* In a decision */

static void free_settings(void *settings) { properties_free(settings); }

static void note_question(struct sheet *sheet, const struct controller_call *call,
                          const char *topic, const struct properties *settings,
                          struct placement_spec spec) {
    struct properties *copy = ARENA_NEW(&sheet->arena, struct properties);
    *copy = properties_copy(settings);
    arena_defer(&sheet->arena, free_settings, copy);
    spec.existing = controller_list_existing(call->controller, topic, &sheet->arena);
    ARRAY_PUSH(&sheet->questions,
               (struct placer_question){arena_text(&sheet->arena, topic), copy, spec});
}

static bool find_answer(struct sheet *sheet, const char *topic, const struct placement_spec *spec,
                        struct placement *placement, struct err *err) {
    for (size_t i = sheet->next; i < sheet->questions.count; i++) {
        const struct placer_question *asked = &sheet->questions.items[i];
        if (!text_equal(asked->topic, topic) ||
            asked->spec.start_partition != spec->start_partition ||
            asked->spec.partition_count != spec->partition_count ||
            asked->spec.replica_count != spec->replica_count)
            continue;
        sheet->next = i + 1;
        *placement = asked->placement;
        return asked->error_code == NO_ERROR ||
               fail(err, asked->error_code, "%s", asked->error_message);
    }
    return fail(err, REQUEST_TIMED_OUT,
                "the topic or the brokers changed while the placer was at work; try again");
}

static bool place_here(struct controller_call *call, struct builtin_placer placer,
                       const char *topic, struct placement_spec spec, struct placement *placement,
                       struct err *err) {
    if (call->placing_work >= MAX_PLACING_WORK)
        return fail(err, THROTTLING_QUOTA_EXCEEDED,
                    "one request may place no more topics on so many brokers; send the rest again");
    call->placing_work += (int64_t)call->controller->image.brokers.count;
    struct arena scratch = {0};
    struct usable_brokers brokers = controller_usable_brokers(call->controller, &scratch);
    if (placer.is_balanced)
        spec.existing = controller_list_existing(call->controller, topic, &scratch);
    bool ok = controller_check_usable(call->controller, &spec, brokers, err);
    if (ok) {
        struct placing *placing = call->control->placing;
        int64_t began_us = clock_now_us();
        ok = builtin_placer_place(placer, &spec, brokers, call->step.rng, &call->arena, placement,
                                  err);
        histogram_add_shared(&placing->durations, clock_now_us() - began_us);
        placing->failure_count += !ok;
    }
    arena_free(&scratch);
    return ok;
}

bool controller_call_place(struct controller_call *call, const char *topic,
                           const struct properties *settings, const struct placement_spec *spec,
                           struct placement *placement, struct err *err) {
    struct placing *placing = call->control->placing;
    struct sheet *sheet = placing->in_use;
    if (!placing->helper)
        return place_here(call, placing->builtin, topic, *spec, placement, err);
    if (!sheet->brokers.items)
        sheet->brokers = controller_usable_brokers(call->controller, &sheet->arena);
    if (!controller_check_usable(call->controller, spec, sheet->brokers, err))
        return false;
    if (call->is_rehearsal) {
        note_question(sheet, call, topic, settings, *spec);
        return fail(err, REQUEST_TIMED_OUT, "the placer has yet to be asked");
    }
    struct err fault;
    if (find_answer(sheet, topic, spec, placement, &fault))
        return true;
    /* Every consumer group would have to wait for the plug-in to be mended. */
    bool falls_back = topic_name_is_internal(topic) &&
                      place_here(call, (struct builtin_placer){0}, topic, *spec, placement, err);
    if (falls_back)
        LOG_WARN("the internal topic '%s' falls back on " STRIPED_PLACER_NAME ", as %s", topic,
                 fault.message);
    *err = fault;
    return falls_back;
}

/* Round a decision */

static void decide(struct placing *placing, struct sheet *sheet, struct controller_call *call) {
    placing->in_use = sheet;
    controller_runtime_decide_now(call->control->runtime, call);
    placing->in_use = NULL;
    sheet_free(sheet);
}

/* One that turns out to have no question for the plug-in is decided at once. */
static bool rehearse(struct placing *placing, struct sheet *sheet, struct controller_call *call) {
    placing->in_use = sheet;
    controller_runtime_rehearse(call->control->runtime, call);
    placing->in_use = NULL;
    if (sheet->questions.count > 0)
        return true;
    decide(placing, sheet, call);
    return false;
}

static void ask_plugin(struct job *job) {
    struct placing *placing = CONTAINER_OF(job, struct placing, job);
    struct sheet *sheet = &placing->sheet;
    int64_t began_us = clock_now_us();
    placer_helper_ask(placing->helper, sheet->brokers, sheet->questions.items,
                      sheet->questions.count, &sheet->arena);
    histogram_add_shared(&placing->durations, clock_now_us() - began_us);
}

static struct controller_call *take_waiting(struct placing *placing, struct link *link) {
    struct controller_call *call = LIST_ITEM(link, struct controller_call, link);
    if (call) {
        list_remove(&placing->waiting, link);
        call->queue = NULL;
    }
    return call;
}

static void start_next(struct placing *placing);

static void plugin_answered(struct job *job) {
    struct placing *placing = CONTAINER_OF(job, struct placing, job);
    struct controller_call *call = placing->call;
    const struct placer_question *first = placing->sheet.questions.items;
    placing->call = NULL;
    for (size_t i = 0; i < placing->sheet.questions.count; i++)
        placing->failure_count += first[i].error_code != NO_ERROR;
    if (call->control->role != VOTER_ACTIVE) {
        sheet_free(&placing->sheet);
        router_retry(call->control->router, call);
        return;
    }
    if (first->error_code == UNKNOWN_SERVER_ERROR)
        LOG_WARN("%s", first->error_message);
    decide(placing, &placing->sheet, call);
    start_next(placing);
}

static void start_next(struct placing *placing) {
    for (struct controller_call *call;
         !placing->call && (call = take_waiting(placing, placing->waiting.first));) {
        if (!rehearse(placing, &placing->sheet, call))
            continue;
        placing->call = call;
        pool_submit(placing->pool, &placing->job, ask_plugin, call->control->broker->control_loop,
                    plugin_answered);
    }
}

bool placing_defers(struct placing *placing, struct controller_call *call) {
    if (!placing->helper || !controller_call_needs_placer(call))
        return false;
    bool goes_first = false;
    if (placing->call) {
        struct sheet trial = {0};
        if (!rehearse(placing, &trial, call))
            return true;
        goes_first = topic_name_is_internal(trial.questions.items[0].topic);
        sheet_free(&trial); /* The loads will have changed by its turn. */
    }
    call->queue = &placing->waiting; /* So the router can refuse it when its time is up. */
    (goes_first ? list_prepend : list_append)(call->queue, &call->link);
    start_next(placing);
    return true;
}

void placing_resign(struct placing *placing) {
    for (struct controller_call *call; (call = take_waiting(placing, placing->waiting.last));)
        router_retry(call->control->router, call);
}

void placing_interrupt(struct placing *placing) {
    if (placing->helper)
        placer_helper_interrupt(placing->helper);
}

void placing_write_metrics(const struct placing *placing, struct buffer *out) {
    metrics_describe(out, "klamm_placer_seconds", "histogram", "How long the placer took.");
    metrics_sample_histogram(out, "klamm_placer_seconds", NULL, 0, &placing->durations);
    metrics_write_one(out, "klamm_placer_failures_total", "counter",
                      "Topics for which the placer gave no placement.", placing->failure_count);
}
