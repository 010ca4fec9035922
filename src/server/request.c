#include "server/request.h"

#include "os/pool.h"
#include "server/peer.h"

/* With this much room after it, a typical request needs no second allocation. The total stays
 * within what glibc serves from its per-thread cache. */
enum { REQUEST_BYTES = 1024 };

struct request *request_new(struct shard *shard) {
    struct request *req = memory_alloc(REQUEST_BYTES);
    *req = (struct request){.arena = &req->own_arena, .shard = shard, .unfinished_parts = 1};
    req->began_us = loop_turn_began_us(shard->loop);
    arena_init(req->arena, req + 1, REQUEST_BYTES - sizeof(*req));
    return req;
}

void request_free(struct request *req) {
    arena_free(req->arena);
    free(req);
}

void request_let_pass(struct request *req) {
    req->bars_way = false;
    peer_resume_soon(req->peer);
}

void request_throttle(struct request *req, int32_t delay_ms) {
    if (delay_ms <= 0)
        return;
    if (req->throttle_ms == 0)
        counter_add(&req->shard->throttled_requests, 1);
    req->throttle_ms = MAX(req->throttle_ms, delay_ms);
    peer_mute(req->peer, delay_ms);
}

void request_reply(struct request *req, const void *response) {
    req->response = response;
    peer_end_request(req->peer, req);
}

void request_end_silently(struct request *req) { request_reply(req, NULL); }

void request_close_connection(struct request *req, const char *format, ...) {
    struct buffer reason = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    peer_refuse(req->peer, buffer_text(&reason));
    buffer_free(&reason);
    request_end_silently(req);
}

bool request_end_if_too_large(struct request *req) {
    size_t limit_bytes =
        (size_t)MIN(req->shard->broker->memory_cap->limit_bytes, REQUEST_MAX_ARENA_BYTES);
    if (req->arena->size_bytes <= limit_bytes)
        return false;
    request_close_connection(req, "its %s request needs more than the limit of %zu bytes of memory",
                             req->api->name, limit_bytes);
    return true;
}

void request_add_part(struct request *req) { req->unfinished_parts++; }

void request_finish_part(struct request *req) {
    ASSERT(req->unfinished_parts > 0);
    if (--req->unfinished_parts == 0)
        peer_end_request(req->peer, req);
}

struct blocking_part {
    struct job job;
    struct request *req;
    void (*work)(void *context), (*then)(void *context);
    void *context;
};

static void run_blocking_part(struct job *job) {
    struct blocking_part *part = CONTAINER_OF(job, struct blocking_part, job);
    part->work(part->context);
}

static void finish_blocking_part(struct job *job) {
    struct blocking_part *part = CONTAINER_OF(job, struct blocking_part, job);
    if (part->then)
        part->then(part->context);
    request_finish_part(part->req);
}

void request_add_pooled_part(struct request *req, struct pool *pool, void (*work)(void *context),
                             void (*then)(void *context), void *context) {
    struct blocking_part *part = ARENA_NEW(req->arena, struct blocking_part);
    *part = (struct blocking_part){.req = req, .work = work, .then = then, .context = context};
    request_hold_view(req);
    request_add_part(req);
    pool_submit(pool, &part->job, run_blocking_part, req->shard->loop, finish_blocking_part);
}

void request_add_blocking_part(struct request *req, void (*work)(void *context), void *context) {
    request_add_pooled_part(req, req->shard->broker->read_pool, work, NULL, context);
}

void request_reply_when_done(struct request *req, const void *response) {
    req->response = response;
    request_finish_part(req);
}
