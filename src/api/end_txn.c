#include "schema/end_txn.h"

#include "api/handlers.h"
#include "api/txn_turn.h"

enum { FIRST_VERSION_WITH_FENCED = 2, FIRST_VERSION_OF_PROTOCOL_2 = 5 };

static void reply(struct request *req, enum kafka_code code, struct txn_producer next) {
    struct end_txn_response *out = end_txn_response_new(req->arena);
    out->error_code = txn_code_for_version(code, req->version, FIRST_VERSION_WITH_FENCED);
    out->producer_id = next.id;
    out->producer_epoch = next.epoch;
    request_reply(req, out);
}

void handle_end_txn(struct request *req, const struct end_txn_request *in) {
    struct txn_turn turn = {
        .transactional_id = in->transactional_id,
        .producer = {in->producer_id, in->producer_epoch},
        .is_commit = in->committed,
        .protocol = req->version >= FIRST_VERSION_OF_PROTOCOL_2 ? TXN_PROTOCOL_2 : TXN_PROTOCOL_OLD,
    };
    request_take_turn(req, turn, txns_end, reply);
}
