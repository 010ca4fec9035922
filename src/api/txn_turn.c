#include "api/txn_turn.h"

#include "metadata/levels.h"
#include "server/producer_ids.h"
#include "server/txn/service.h"

struct question {
    struct request *req;
    struct txn_turn turn;
    void (*decide)(struct txns *txns, struct txn_turn *turn, struct decision *decision);
    void (*reply)(struct request *req, enum kafka_code code, struct txn_producer next);
    struct operation operation;
};

enum kafka_code request_check_transactional_id(const struct request *req,
                                               const char *transactional_id) {
    struct err err;
    if (!request_authorize(req, ACL_WRITE, TRANSACTIONAL_ID_RESOURCE(transactional_id), &err))
        return err.code;
    return transactional_id[0] ? NO_ERROR : INVALID_REQUEST;
}

enum kafka_code request_check_writer(const struct request *req, const char *transactional_id,
                                     struct txn_producer producer) {
    enum kafka_code code = request_check_transactional_id(req, transactional_id);
    bool may_exist = producer.id >= 0 && producer.epoch >= 0 &&
                     request_view(req)->image.level >= TRANSACTIONS_LEVEL;
    return code != NO_ERROR || may_exist ? code : INVALID_PRODUCER_ID_MAPPING;
}

static void ask(struct question *question, int64_t fresh_id);

static void decide_turn(struct operation *operation, void *txns, const struct image *image,
                        struct decision *decision) {
    (void)image;
    struct question *question = CONTAINER_OF(operation, struct question, operation);
    question->decide(txns, &question->turn, decision);
}

static void id_granted(void *context, int64_t id) {
    struct question *question = context;
    if (id >= 0)
        ask(question, id);
    else
        question->reply(question->req, COORDINATOR_LOAD_IN_PROGRESS, NO_TXN_PRODUCER);
}

static void decided(struct operation *operation) {
    struct question *question = CONTAINER_OF(operation, struct question, operation);
    if (operation->failure != NO_ERROR)
        question->reply(question->req, operation->failure, NO_TXN_PRODUCER);
    else if (question->turn.wants_fresh_id)
        producer_ids_take(question->req, id_granted, question);
    else
        question->reply(question->req, question->turn.code, question->turn.next);
}

static void ask(struct question *question, int64_t fresh_id) {
    question->turn.fresh_id = fresh_id;
    question->operation = (struct operation){.decide = decide_turn, .done = decided};
    txn_submit(question->req->shard, question->turn.transactional_id, &question->operation);
}

void request_take_turn(struct request *req, struct txn_turn turn,
                       void (*decide)(struct txns *txns, struct txn_turn *turn,
                                      struct decision *decision),
                       void (*reply)(struct request *req, enum kafka_code code,
                                     struct txn_producer next)) {
    enum kafka_code code = request_check_transactional_id(req, turn.transactional_id);
    if (code != NO_ERROR) {
        reply(req, code, NO_TXN_PRODUCER);
        return;
    }
    struct question *question = ARENA_NEW(req->arena, struct question);
    *question = (struct question){req, turn, decide, reply};
    ask(question, -1);
}
