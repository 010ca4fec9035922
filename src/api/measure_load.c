/* The request goes round the shards twice: to open a sheet on each, and after the wait to collect
 * it. Each shard is held meanwhile by the request's own, as loops end only when all are released.
 */
#include "api/handlers.h"
#include "metadata/levels.h"
#include "os/clock.h"
#include "server/monitor/load_sheet.h"

enum { MAX_DURATION_MS = 60000, MAX_MEASUREMENTS_PER_SHARD = 8 };

struct measurement {
    struct request *req;
    int32_t duration_ms;
    int64_t began_us;
    struct load_sheet total;
    struct load_sheet *sheets; /* By shard. */
    int next_shard;
    bool is_collecting, is_crowded;
    struct task task;
    struct timer timer;
};

static void go_on(struct measurement *measurement);

static void visit_shard(struct task *task) {
    struct measurement *measurement = CONTAINER_OF(task, struct measurement, task);
    int index = measurement->next_shard++;
    struct list *open = &measurement->req->shard->broker->shards[index]->load_sheets;
    struct load_sheet *sheet = &measurement->sheets[index];
    if (measurement->is_collecting) {
        list_remove(open, &sheet->link);
        load_sheet_merge(&measurement->total, sheet);
        load_sheet_free(sheet);
    } else {
        int count = 0;
        for (const struct link *link = open->first; link; link = link->next)
            count++;
        measurement->is_crowded |= count >= MAX_MEASUREMENTS_PER_SHARD;
        list_append(open, &sheet->link);
    }
    go_on(measurement);
}

static void collect(struct timer *timer) {
    struct measurement *measurement = CONTAINER_OF(timer, struct measurement, timer);
    measurement->is_collecting = true;
    measurement->next_shard = 0;
    go_on(measurement);
}

static void hurry(void *context, bool may_hear) {
    struct measurement *measurement = context;
    (void)may_hear;
    measurement->duration_ms = 0;
    if (timer_is_running(&measurement->timer))
        timer_start(measurement->req->shard->loop, &measurement->timer, 0, collect);
}

static void free_sheet(void *sheet) { load_sheet_free(sheet); }

static void come_home(struct task *task) {
    struct measurement *measurement = CONTAINER_OF(task, struct measurement, task);
    struct request *req = measurement->req;
    if (!measurement->is_collecting) {
        timer_start(req->shard->loop, &measurement->timer,
                    measurement->is_crowded ? 0 : measurement->duration_ms, collect);
        return;
    }
    struct measure_load_response *out = measure_load_response_new(req->arena);
    arena_defer(req->arena, free_sheet, &measurement->total);
    if (measurement->is_crowded) {
        out->error_code = THROTTLING_QUOTA_EXCEEDED;
        out->error_message = "too many others are measuring this broker's load; try again later";
    } else {
        out->duration_us = clock_now_us() - measurement->began_us;
        load_sheet_report(&measurement->total, out);
    }
    request_reply(req, out);
}

static void go_on(struct measurement *measurement) {
    const struct shard *home = measurement->req->shard;
    if (measurement->next_shard < home->broker->shard_count)
        loop_post(home->broker->shards[measurement->next_shard]->loop, &measurement->task,
                  visit_shard);
    else
        loop_post(home->loop, &measurement->task, come_home);
}

void handle_measure_load(struct request *req, const struct measure_load_request *in) {
    struct err err;
    if (!request_authorize(req, ACL_DESCRIBE, CLUSTER_RESOURCE, &err) ||
        !image_check_level(&request_view(req)->image, LOAD_LEVEL, "measurements of load", &err) ||
        ((in->duration_ms < 0 || in->duration_ms > MAX_DURATION_MS) &&
         !fail(&err, INVALID_REQUEST, "the duration is %d ms; expected 0 to %d", in->duration_ms,
               MAX_DURATION_MS))) {
        request_reply(req, &(struct measure_load_response){(int16_t)err.code,
                                                           arena_text(req->arena, err.message)});
        return;
    }
    struct measurement *measurement = ARENA_NEW(req->arena, struct measurement);
    *measurement = (struct measurement){
        req, in->duration_ms, clock_now_us(),
        .sheets = ARENA_ARRAY(req->arena, struct load_sheet, req->shard->broker->shard_count)};
    req->hurry = hurry;
    req->hurry_context = measurement;
    go_on(measurement);
}
