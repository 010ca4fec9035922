#include "schema/add_offsets_to_txn.h"

#include "api/auto_create.h"
#include "api/handlers.h"
#include "api/txn_turn.h"
#include "server/txn/enlisting.h"

enum { FIRST_VERSION_WITH_FENCED = 2 };

struct addition {
    struct request *req;
    const struct add_offsets_to_txn_request *in;
    struct txn_partition partition;
    struct enlisting enlisting;
};

static void reply(struct request *req, enum kafka_code code) {
    struct add_offsets_to_txn_response *out = add_offsets_to_txn_response_new(req->arena);
    out->error_code = txn_code_for_version(code, req->version, FIRST_VERSION_WITH_FENCED);
    request_reply(req, out);
}

static void added(struct enlisting *enlisting) {
    reply(CONTAINER_OF(enlisting, struct addition, enlisting)->req, enlisting->what.codes[0]);
}

static void add(struct request *req, void *context) {
    struct addition *addition = context;
    const struct add_offsets_to_txn_request *in = addition->in;
    struct coordinator_place place;
    if (!coordinator_locate(&request_view(req)->image, OFFSETS_TOPIC, in->group_id, &place)) {
        reply(req, COORDINATOR_NOT_AVAILABLE);
        return;
    }
    addition->partition = (struct txn_partition){OFFSETS_TOPIC, place.partition_index};
    addition->enlisting = (struct enlisting){
        .what = {in->transactional_id,
                 {in->producer_id, in->producer_epoch},
                 TXN_PROTOCOL_OLD,
                 .partitions = &addition->partition,
                 .partition_count = 1},
        .arena = req->arena,
        .done = added,
    };
    enlisting_start_here(req->shard, &addition->enlisting);
}

void handle_add_offsets_to_txn(struct request *req, const struct add_offsets_to_txn_request *in) {
    struct err err;
    enum kafka_code code = request_check_transactional_id(req, in->transactional_id);
    if (code == NO_ERROR && !request_authorize(req, ACL_READ, GROUP_RESOURCE(in->group_id), &err))
        code = err.code;
    if (code != NO_ERROR) {
        reply(req, code);
        return;
    }
    struct addition *addition = ARENA_NEW(req->arena, struct addition);
    *addition = (struct addition){req, in};
    /* A producer asks this before it looks for the group's coordinator. */
    auto_create_if_missing(req, OFFSETS_TOPIC, add, addition);
}
