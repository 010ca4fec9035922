#include "api/production.h"
#include "api/txn_turn.h"

enum { FIRST_VERSION_WITH_ABORTABLE = 11, FIRST_VERSION_OF_PROTOCOL_2 = 12 };

struct held_production {
    struct production production;
    struct enlisting enlisting;
};

static int16_t protocol_of(const struct request *req) {
    return req->version >= FIRST_VERSION_OF_PROTOCOL_2 ? TXN_PROTOCOL_2 : TXN_PROTOCOL_OLD;
}

static bool append_guarded(struct production *production, struct held_write *write,
                           struct err *err) {
    struct partition_appended appended;
    if (!partition_append_guarded(write->partition, &write->guard, production->in->acks == -1,
                                  &write->batch, production->wall_ms, &appended, err))
        return false;
    production_accept(production, write->topic_id, write->partition, &appended, write->result);
    return true;
}

static bool check_writer(const struct production *production, const struct batch *batch,
                         struct err *err) {
    const char *transactional_id = production->in->transactional_id;
    if (!transactional_id)
        return fail(err, TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                    "the batch is transactional but the request has no transactional id");
    enum kafka_code code =
        request_check_writer(production->req, transactional_id,
                             (struct txn_producer){batch->producer_id, batch->producer_epoch});
    if (code != NO_ERROR)
        return fail(err, code, "this producer cannot write as '%s'", transactional_id);
    const struct batch *other = production->held.count > 0 ? &production->held.items->batch : batch;
    return (batch->producer_id == other->producer_id &&
            batch->producer_epoch == other->producer_epoch) ||
           fail(err, INVALID_PRODUCER_ID_MAPPING,
                "the request has transactional batches of more than one producer or epoch");
}

bool production_append_or_hold(struct production *production, struct held_write write,
                               struct err *err) {
    struct request *req = production->req;
    bool is_open;
    write.guard.is_version_2 = protocol_of(req) == TXN_PROTOCOL_2;
    if (!check_writer(production, &write.batch, err) ||
        !partition_check_transaction(write.partition, &write.batch, &is_open, &write.guard, err))
        return false;
    if (is_open || !enlisting_is_needed(request_view(req)->config, protocol_of(req)))
        return append_guarded(production, &write, err);
    write.batch.data = arena_copy(req->arena, write.batch.data, (size_t)write.batch.size_bytes);
    ARRAY_PUSH(&production->held, write);
    return true;
}

/* Clients retry a Produce after NOT_ENOUGH_REPLICAS, but give up at a coordinator's errors. */
static bool check_enlisted(const struct request *req, enum kafka_code code, struct err *err) {
    if (code == COORDINATOR_NOT_AVAILABLE || txn_is_stopped(req->shard) ||
        (code == CONCURRENT_TRANSACTIONS && protocol_of(req) < TXN_PROTOCOL_2))
        return fail(err, NOT_ENOUGH_REPLICAS,
                    "the transaction's coordinator cannot tell yet whether the partition is in it");
    if (code == TRANSACTION_ABORTABLE)
        return fail(err,
                    enlisting_code_for_writer(code, req->version >= FIRST_VERSION_WITH_ABORTABLE),
                    "the partition was not added to the transaction");
    return code == NO_ERROR ||
           fail(err, enlisting_code_for_writer(code, true),
                "the transaction's coordinator answered %s", kafka_code_name(code));
}

static void enlisted(struct enlisting *enlisting) {
    struct production *production =
        &CONTAINER_OF(enlisting, struct held_production, enlisting)->production;
    struct request *req = production->req;
    for (size_t i = 0; i < production->held.count; i++) {
        struct held_write *write = &production->held.items[i];
        struct err err;
        if (!check_enlisted(req, enlisting->what.codes[i], &err) ||
            !append_guarded(production, write, &err))
            production_refuse(production, write->topic_id, &err, NULL, write->result);
    }
    ARRAY_FREE(&production->held);
    request_let_pass(req);
    production_finish(production);
}

void production_enlist(const struct production *production) {
    struct request *req = production->req;
    int32_t count = (int32_t)production->held.count;
    struct txn_partition *names = ARENA_ARRAY(req->arena, struct txn_partition, count);
    for (int32_t i = 0; i < count; i++)
        names[i] = production->held.items[i].name;
    const struct batch *batch = &production->held.items->batch;
    struct held_production *held = ARENA_NEW(req->arena, struct held_production);
    held->production = *production;
    held->enlisting = (struct enlisting){
        .what = {production->in->transactional_id,
                 {batch->producer_id, batch->producer_epoch},
                 protocol_of(req),
                 protocol_of(req) < TXN_PROTOCOL_2,
                 names,
                 count},
        .arena = req->arena,
        .done = enlisted,
    };
    request_hold_view(req);
    req->bars_way = true; /* The producer's next batches must not overtake these. */
    enlisting_start(req->shard, &held->enlisting);
}
