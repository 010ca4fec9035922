#include "server/producer_ids.h"

#include "server/controller_runtime.h"

struct claim {
    struct link link;
    struct request *req;
    void (*granted)(struct request *req, int64_t id);
};

struct producer_ids {
    struct shard *shard;
    int64_t next, end;
    struct list claims; /* While there are any, a block is on its way. */
    struct controller_call call;
};

struct producer_ids *producer_ids_new(struct shard *shard) {
    struct producer_ids *ids = NEW(struct producer_ids);
    ids->shard = shard;
    return ids;
}

void producer_ids_free(struct producer_ids *ids) { free(ids); }

static void *decide_block(struct controller_call *call, const void *in) {
    (void)in;
    int64_t *first = ARENA_NEW(&call->arena, int64_t);
    *first = controller_allocate_producer_ids(call->controller, &call->step);
    controller_call_settle(call, true);
    return first;
}

static void ask_for_block(struct producer_ids *ids);

static void block_granted(struct controller_call *call) {
    struct producer_ids *ids = CONTAINER_OF(call, struct producer_ids, call);
    ids->next = *(const int64_t *)call->response;
    ids->end = ids->next + PRODUCER_ID_BLOCK_SIZE;
    arena_free(&call->arena);
    LIST_EACH(&ids->claims, struct claim, claim, link) {
        if (ids->next == ids->end) {
            ask_for_block(ids);
            return;
        }
        list_remove(&ids->claims, &claim->link);
        claim->granted(claim->req, ids->next++);
    }
}

static void ask_for_block(struct producer_ids *ids) {
    ids->call = (struct controller_call){
        .decide = decide_block, .loop = ids->shard->loop, .done = block_granted};
    controller_runtime_call(ids->shard->broker->controller, &ids->call);
}

void producer_ids_take(struct request *req, void (*granted)(struct request *req, int64_t id)) {
    struct producer_ids *ids = req->shard->producer_ids;
    if (ids->next < ids->end) {
        granted(req, ids->next++);
        return;
    }
    if (list_is_empty(&ids->claims))
        ask_for_block(ids);
    struct claim *claim = ARENA_NEW(req->arena, struct claim);
    claim->req = req;
    claim->granted = granted;
    list_append(&ids->claims, &claim->link);
}
