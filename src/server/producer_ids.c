#include "server/producer_ids.h"

#include "schema/broker_calls.h"
#include "server/controller_call.h"

enum { CALL_TIMEOUT_MS = 2000 };

struct claim {
    struct link link;
    void (*granted)(void *context, int64_t id);
    void *context;
};

struct block {
    int64_t next, end;
};

struct producer_ids {
    struct shard *shard;
    struct block current, spare;
    struct list claims; /* While there are any, a block is on its way. */
    bool is_asking;
    struct allocate_producer_ids_request request;
    struct controller_call call;
};

struct producer_ids *producer_ids_new(struct shard *shard) {
    struct producer_ids *ids = NEW(struct producer_ids);
    ids->shard = shard;
    ids->request.broker_id = shard->broker->node_id;
    return ids;
}

void producer_ids_free(struct producer_ids *ids) { free(ids); }

static int64_t count_left(const struct producer_ids *ids) {
    return ids->current.end - ids->current.next + ids->spare.end - ids->spare.next;
}

static int64_t next_id(struct producer_ids *ids) {
    if (ids->current.next == ids->current.end) {
        ids->current = ids->spare;
        ids->spare = (struct block){0};
    }
    return ids->current.next < ids->current.end ? ids->current.next++ : -1;
}

static void block_granted(struct controller_call *call) {
    struct producer_ids *ids = CONTAINER_OF(call, struct producer_ids, call);
    const struct allocate_producer_ids_response *answer = call->response;
    bool is_granted = answer->error_code == NO_ERROR;
    if (is_granted)
        ids->spare = (struct block){answer->first_id, answer->first_id + answer->count};
    arena_free(&call->arena);
    ids->is_asking = false;
    LIST_EACH(&ids->claims, struct claim, claim, link) {
        if (is_granted && count_left(ids) == 0) {
            producer_ids_replenish(ids);
            break;
        }
        list_remove(&ids->claims, &claim->link);
        claim->granted(claim->context, next_id(ids));
    }
    shard_release(ids->shard);
}

void producer_ids_replenish(struct producer_ids *ids) {
    struct shard *shard = ids->shard;
    if (ids->is_asking || ids->spare.end > 0 || count_left(ids) > PRODUCER_ID_BLOCK_SIZE / 2)
        return;
    ids->is_asking = true;
    ids->call = controller_call_of_node(shard->broker, API_KEY_ALLOCATE_PRODUCER_IDS, &ids->request,
                                        shard->loop, block_granted);
    ids->call.timeout_ms = CALL_TIMEOUT_MS;
    shard_hold(shard);
    controller_ask(shard->broker, &ids->call);
}

void producer_ids_take(struct request *req, void (*granted)(void *context, int64_t id),
                       void *context) {
    struct producer_ids *ids = req->shard->producer_ids;
    int64_t id = next_id(ids);
    producer_ids_replenish(ids);
    if (id >= 0) {
        granted(context, id);
        return;
    }
    struct claim *claim = ARENA_NEW(req->arena, struct claim);
    claim->granted = granted;
    claim->context = context;
    list_append(&ids->claims, &claim->link);
}
