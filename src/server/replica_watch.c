#include "server/replica_watch.h"

#include "schema/broker_calls.h"
#include "server/control/control.h"
#include "server/controller_call.h"
#include "server/publisher.h"

enum {
    LOOK_MS = 100,
    FOLDER_CHECK_MS = 2000, /* So that the loss of a folder that is not in use is noticed too. */
    REPEAT_MS = 1000,
    MAX_REPORTS = 10000, /* In one call. */
};

struct replica_watch {
    struct broker *broker;
    struct timer timer;
    bool is_stopped;

    struct pool *pool;
    struct job job;
    bool is_checking, has_met_fault;
    int64_t checked_ms;
    int failed_count;

    struct controller_call call;
    struct report_replicas_request request;
    const struct view *reported; /* During the call. */
    int64_t repeat_ms;
};

static void check_folders(struct job *job) {
    struct replica_watch *watch = CONTAINER_OF(job, struct replica_watch, job);
    struct data_folders *folders = watch->broker->folders;
    for (int i = 0; i < folders->log_dir_count; i++)
        data_folder_check(folders, &folders->items[i]);
}

static void folders_checked(struct job *job) {
    struct replica_watch *watch = CONTAINER_OF(job, struct replica_watch, job);
    struct broker *broker = watch->broker;
    const struct data_folders *folders = broker->folders;
    int failed_count = data_folders_count_failed(folders);
    watch->is_checking = false;
    bool has_news = watch->has_met_fault || failed_count != watch->failed_count;
    if (watch->is_stopped || !(has_news || broker->hosting->awaits_room))
        return;
    watch->failed_count = failed_count;
    if (has_news)
        broker->hosting->wants_sweep = true;
    publisher_refresh(broker->publisher);
    for (const struct data_folder *folder = folders->items;
         folder < folders->items + folders->log_dir_count; folder++) {
        struct err err;
        if (!folder->has_failed ||
            !(folder->is_essential || failed_count == folders->log_dir_count))
            continue;
        err_set(&err, KAFKA_STORAGE_ERROR, "the data folder %s has failed, and %s", folder->path,
                folder->is_essential ? "it holds the metadata" : "no other is left");
        control_fail(broker->control, &err);
        break;
    }
}

static void mind_folders(struct replica_watch *watch, int64_t now_ms) {
    struct broker *broker = watch->broker;
    if (watch->is_checking)
        return;
    watch->has_met_fault = atomic_exchange(&broker->hosting->has_met_fault, false);
    if (!watch->has_met_fault && now_ms - watch->checked_ms < FOLDER_CHECK_MS)
        return;
    watch->is_checking = true;
    watch->checked_ms = now_ms;
    pool_submit(watch->pool, &watch->job, check_folders, broker->control_loop, folders_checked);
}

/* A report that took effect has changed the view by now, so what is left can go at once. */
static void report_answered(struct controller_call *call) {
    struct replica_watch *watch = CONTAINER_OF(call, struct replica_watch, call);
    if (publisher_view(watch->broker->publisher) == watch->reported)
        watch->repeat_ms = loop_now_ms(watch->broker->control_loop) + REPEAT_MS;
    arena_free(&call->arena);
    shared_unref(watch->reported);
    watch->reported = NULL;
}

static void mind_reports(struct replica_watch *watch, int64_t now_ms) {
    struct broker *broker = watch->broker;
    const struct view *view = publisher_view(broker->publisher);
    const struct broker_state *own = image_find_broker(&view->image, broker->node_id);
    if (watch->reported || view->reports.count == 0 || !own || now_ms < watch->repeat_ms)
        return;
    watch->reported = shared_ref(view);
    watch->request = (struct report_replicas_request){
        .broker_id = broker->node_id,
        .broker_epoch = own->epoch,
        .replicas = view->reports.items,
        .replica_count = (int32_t)MIN(view->reports.count, MAX_REPORTS),
    };
    watch->call = controller_call_of_node(broker, API_KEY_REPORT_REPLICAS, &watch->request,
                                          broker->control_loop, report_answered);
    watch->call.visibility = VISIBLE_TO_SHARDS;
    controller_ask(broker, &watch->call);
}

static void look(struct timer *timer) {
    struct replica_watch *watch = CONTAINER_OF(timer, struct replica_watch, timer);
    struct loop *loop = watch->broker->control_loop;
    mind_folders(watch, loop_now_ms(loop));
    mind_reports(watch, loop_now_ms(loop));
    timer_start(loop, timer, LOOK_MS, look);
}

struct replica_watch *replica_watch_start(struct broker *broker) {
    struct replica_watch *watch = NEW(struct replica_watch);
    watch->broker = broker;
    watch->pool = pool_new("klamm-check", 1);
    watch->checked_ms = loop_now_ms(broker->control_loop);
    look(&watch->timer);
    return watch;
}

void replica_watch_stop(struct replica_watch *watch) {
    watch->is_stopped = true;
    timer_stop(watch->broker->control_loop, &watch->timer);
}

void replica_watch_join(struct replica_watch *watch) {
    pool_free(watch->pool);
    watch->pool = NULL;
}

void replica_watch_free(struct replica_watch *watch) {
    ASSERT(!watch->reported);
    free(watch);
}
