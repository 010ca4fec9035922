#include "store/census.h"

#include "net/outbound.h"
#include "store/quorum_record.h"

#include <stdatomic.h>

enum { TIMEOUT_MS = 1000, MAX_RESPONSE_BYTES = 64 * 1024 };

struct question {
    struct census_taker *taker;
    struct outbound *outbound;
    struct exchange exchange;
    struct voter_status_request request;
};

struct census_taker {
    const struct broker_config *config;
    struct loop *loop;
    struct pool *lookup_pool;
    struct question questions[MAX_VOTERS];
    size_t open_count;
    struct task ask, give_up;
    atomic_bool is_interrupted;
};

static const char *host_of(const struct voter *voter) {
    return *voter->address.host ? voter->address.host : "localhost";
}

struct census_taker *census_taker_new(const struct broker_config *config, struct err *err) {
    struct credentials *credentials;
    struct loop *loop =
        credentials_for_controllers(config, &credentials, err) ? loop_open(err) : NULL;
    if (!loop) {
        shared_unref(credentials);
        return NULL;
    }
    struct census_taker *taker = NEW(struct census_taker);
    taker->config = config;
    taker->loop = loop;
    taker->lookup_pool = pool_new("klamm-census", MAX_VOTERS);
    for (size_t i = 0; i < config->voter_count; i++) {
        struct outbound_options options = {
            .host = host_of(&config->voters[i]),
            .port = config->voters[i].address.port,
            .client_id = "klamm-census",
            .connect_timeout_ms = TIMEOUT_MS / 2,
            .max_response_bytes = MAX_RESPONSE_BYTES,
            .credentials = credentials,
        };
        taker->questions[i].taker = taker;
        taker->questions[i].outbound = outbound_new(loop, taker->lookup_pool, &options);
    }
    shared_unref(credentials);
    return taker;
}

void census_taker_free(struct census_taker *taker) {
    if (!taker)
        return;
    for (size_t i = 0; i < taker->config->voter_count; i++)
        outbound_free(taker->questions[i].outbound);
    /* Abandoned lookups are released on the loop. */
    pool_free(taker->lookup_pool);
    loop_stop(taker->loop);
    loop_run(taker->loop);
    loop_free(taker->loop);
    free(taker);
}

static void answered(struct exchange *exchange) {
    struct census_taker *taker = CONTAINER_OF(exchange, struct question, exchange)->taker;
    if (--taker->open_count == 0)
        loop_stop(taker->loop);
}

static void give_up(struct task *task) {
    struct census_taker *taker = CONTAINER_OF(task, struct census_taker, give_up);
    for (size_t i = 0; taker->open_count > 0 && i < taker->config->voter_count; i++)
        outbound_reset(taker->questions[i].outbound,
                       &(struct err){NETWORK_EXCEPTION, "this node is stopping"});
}

void census_taker_interrupt(struct census_taker *taker) {
    if (!atomic_exchange(&taker->is_interrupted, true))
        loop_post(taker->loop, &taker->give_up, give_up);
}

/* On the running loop, whose clock is stale between censuses. */
static void ask(struct task *task) {
    struct census_taker *taker = CONTAINER_OF(task, struct census_taker, ask);
    taker->open_count = taker->config->voter_count;
    for (size_t i = 0; i < taker->config->voter_count; i++)
        outbound_send(taker->questions[i].outbound, &taker->questions[i].exchange);
    if (taker->is_interrupted)
        give_up(&taker->give_up);
}

static bool is_absent_or_plain(const char *text) { return !text || quorum_record_takes(text); }

static const char *problem_with(const struct exchange *exchange, const struct voter *voter,
                                struct arena *arena) {
    const struct voter_status_response *status = exchange->response;
    if (exchange->has_failed) {
        const char *after_address = strstr(exchange->err.message, ": ");
        return arena_text(arena, after_address ? after_address + 2 : exchange->err.message);
    }
    if (status->error_code != NO_ERROR)
        return status->error_message ? status->error_message : kafka_code_name(status->error_code);
    if (voter->node_id >= 0 && status->node_id != voter->node_id)
        return arena_printf(arena, "node %d answers in its place", status->node_id);
    bool is_plain = (status->back_end != BACK_END_MEMBER || quorum_record_takes(status->name)) &&
                    is_absent_or_plain(status->token) && is_absent_or_plain(status->founders) &&
                    is_absent_or_plain(status->members);
    return is_plain ? NULL : "its answer is malformed";
}

static void read_answer(const struct exchange *exchange, const struct voter *voter,
                        const struct voter_status_response *own, struct arena *arena,
                        struct census_entry *entry) {
    entry->address = (struct host_port){host_of(voter), voter->address.port};
    if (exchange->has_failed && voter->node_id == own->node_id)
        entry->status = *own;
    else
        entry->problem = problem_with(exchange, voter, arena);
    entry->has_answered = !entry->problem;
    if (!entry->has_answered) {
        entry->status = voter_status_response_defaults;
        entry->status.node_id = voter->node_id;
    }
    struct address_text address = host_and_port(entry->address.host, entry->address.port);
    entry->label = entry->status.node_id >= 0
                       ? arena_printf(arena, "voter %d at %s", entry->status.node_id, address.text)
                       : arena_printf(arena, "the voter at %s", address.text);
}

void census_take(struct census_taker *taker, const struct voter_status_response *own, int sponsor,
                 struct arena *arena, struct census *census) {
    const struct broker_config *config = taker->config;
    if (config->voter_count <= 1) {
        *census =
            (struct census){{{.label = "this node", .has_answered = true, .status = *own}}, 1};
        return;
    }
    *census = (struct census){.count = config->voter_count};
    for (size_t i = 0; i < census->count; i++) {
        struct question *question = &taker->questions[i];
        question->request.applicant = (int)i == sponsor ? own->name : NULL;
        question->exchange = (struct exchange){
            EXCHANGE(voter_status, 0, 0, &question->request, &census->entries[i].status),
            .arena = arena, .timeout_ms = TIMEOUT_MS, .done = answered};
    }
    loop_post(taker->loop, &taker->ask, ask);
    loop_run(taker->loop);
    for (size_t i = 0; i < census->count; i++)
        read_answer(&taker->questions[i].exchange, &config->voters[i], own, arena,
                    &census->entries[i]);
}
