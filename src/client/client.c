#include "client/client.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/machine.h"

#include <stdatomic.h>

enum {
    /* Long enough for a broker that a script has only just started; short enough for a typo. */
    FIRST_CONTACT_PATIENCE_MS = 2000,
    MAX_RESPONSE_BYTES = 1024 * 1024 * 1024,
    MAX_BROKERS = 10000,
    MAX_LOOKUP_THREADS = 4,
};

struct known_broker {
    int32_t id; /* ANY_BROKER for a bootstrap address. */
    char *host;
    int port;
    struct outbound *for_calls, *for_sends; /* Made when first needed. */
};

struct client {
    const struct client_config *config;
    struct loop *loop;
    struct pool *pool;
    struct timer alarm;
    struct rng rng;
    atomic_bool is_interrupted;
    ARRAY(struct known_broker) brokers; /* The bootstrap addresses come first. */
    size_t favourite;                   /* Where calls to any broker go, until one fails. */
    bool has_made_contact;
    size_t failures_before_contact;
    int64_t first_attempt_ms;
};

struct client *client_new_take(const struct client_config *config, struct loop *loop) {
    struct client *client = NEW(struct client);
    client->config = config;
    client->loop = loop;
    client->pool = pool_new("klamm-lookup", MAX_LOOKUP_THREADS);
    client->rng = machine_rng();
    for (size_t i = 0; i < config->bootstrap_servers.count; i++) {
        struct host_port address = config->bootstrap_addresses[i];
        ARRAY_PUSH(&client->brokers,
                   (struct known_broker){ANY_BROKER, text_copy(address.host), address.port});
    }
    return client;
}

static void forget_address(struct known_broker *broker) {
    outbound_free(broker->for_calls);
    outbound_free(broker->for_sends);
    free(broker->host);
}

void client_free(struct client *client) {
    if (!client)
        return;
    for (size_t i = 0; i < client->brokers.count; i++)
        forget_address(&client->brokers.items[i]);
    ARRAY_FREE(&client->brokers);
    pool_free(client->pool);
    client_wait(client, 0); /* Releases abandoned lookups. */
    loop_free(client->loop);
    free(client);
}

static void ring(struct timer *alarm) { client_wake(CONTAINER_OF(alarm, struct client, alarm)); }

void client_wait(struct client *client, int64_t deadline_ms) {
    int64_t delay_ms = deadline_ms - clock_now_ms();
    if (delay_ms > 0)
        timer_start(client->loop, &client->alarm, delay_ms, ring);
    else
        client_wake(client);
    loop_run(client->loop);
    timer_stop(client->loop, &client->alarm);
}

void client_wake(struct client *client) { loop_stop(client->loop); }

void client_interrupt(struct client *client, bool is_interrupted) {
    atomic_store(&client->is_interrupted, is_interrupted);
    client_wake(client);
}

bool client_is_interrupted(const struct client *client) {
    return atomic_load(&client->is_interrupted);
}

static struct known_broker *find_broker(const struct client *client, int32_t id) {
    for (size_t i = 0; id >= 0 && i < client->brokers.count; i++) {
        if (client->brokers.items[i].id == id)
            return &client->brokers.items[i];
    }
    return NULL;
}

bool client_knows_broker(const struct client *client, int32_t broker_id) {
    return find_broker(client, broker_id) != NULL;
}

void client_learn_broker(struct client *client, int32_t broker_id, const char *host, int port) {
    struct known_broker *known = find_broker(client, broker_id);
    if (known && (known->port != port || !text_equal(known->host, host))) {
        forget_address(known);
        *known = (struct known_broker){broker_id, text_copy(host), port};
    } else if (!known && broker_id >= 0 && client->brokers.count < MAX_BROKERS) {
        ARRAY_PUSH(&client->brokers, (struct known_broker){broker_id, text_copy(host), port});
    }
}

static struct outbound *connection(struct client *client, const struct known_broker *broker,
                                   struct outbound **slot) {
    const struct client_config *config = client->config;
    struct outbound_options options = {
        .host = broker->host,
        .port = broker->port,
        .client_id = config->client_id,
        .connect_timeout_ms = config->connect_timeout_ms,
        .max_response_bytes = MAX_RESPONSE_BYTES,
        .socket = {config->send_buffer_bytes, config->receive_buffer_bytes},
        .credentials = config->credentials,
        .obeys_throttles = true,
    };
    if (!*slot)
        *slot = outbound_new(client->loop, client->pool, &options);
    return *slot;
}

void client_send(struct client *client, int32_t broker_id, struct exchange *exchange) {
    struct known_broker *broker = find_broker(client, broker_id);
    ASSERT(broker);
    outbound_send(connection(client, broker, &broker->for_sends), exchange);
}

struct call {
    struct exchange exchange;
    struct client *client;
    bool is_done;
};

static void call_done(struct exchange *exchange) {
    struct call *call = CONTAINER_OF(exchange, struct call, exchange);
    call->is_done = true;
    client_wake(call->client);
}

static const struct err interruption = {UNKNOWN_SERVER_ERROR, "interrupted"};

static bool is_same_address(const struct known_broker *a, const struct known_broker *b) {
    return b && a->port == b->port && text_equal(a->host, b->host);
}

/* A bootstrap address may be another name for the suspect. */
static void turn_from(struct client *client, const struct known_broker *suspect,
                      bool may_bootstrap) {
    const struct known_broker *last = &client->brokers.items[client->favourite];
    for (size_t step = 1; step < client->brokers.count; step++) {
        size_t index = (client->favourite + step) % client->brokers.count;
        const struct known_broker *next = &client->brokers.items[index];
        if ((may_bootstrap || next->id != ANY_BROKER) && !is_same_address(next, suspect) &&
            !is_same_address(next, last)) {
            client->favourite = index;
            return;
        }
    }
}

void client_turn_away(struct client *client, int32_t broker_id) {
    turn_from(client, find_broker(client, broker_id), false);
}

static void note_failure_of_any(struct client *client, struct err *err) {
    turn_from(client, NULL, true);
    if (client->has_made_contact || client->config->is_patient ||
        !kafka_code_is_retriable(err->code) ||
        ++client->failures_before_contact < client->brokers.count ||
        clock_now_ms() - client->first_attempt_ms < FIRST_CONTACT_PATIENCE_MS)
        return;
    client->failures_before_contact = 0;
    err_set(err, BROKER_NOT_AVAILABLE, "%s; check that a broker listens at the bootstrap address",
            err->message);
}

bool client_call(struct client *client, int32_t broker_id, struct exchange *exchange,
                 int64_t deadline_ms, struct err *err) {
    struct known_broker *broker = broker_id == ANY_BROKER
                                      ? &client->brokers.items[client->favourite]
                                      : find_broker(client, broker_id);
    exchange->was_sent = false;
    if (!broker)
        return fail(err, NETWORK_EXCEPTION, "the address of broker %d is not known", broker_id);
    if (client->failures_before_contact == 0)
        client->first_attempt_ms = clock_now_ms();
    client_wait(client, 0); /* Notices connections that were closed while nobody was looking. */

    struct call call = {*exchange, client};
    int64_t timeout_ms =
        exchange->timeout_ms ? exchange->timeout_ms : client->config->request_timeout_ms;
    int64_t left_ms = deadline_ms - clock_now_ms();
    call.exchange.timeout_ms = MAX(MIN(timeout_ms, left_ms), 1);
    call.exchange.deadline_ms = deadline_ms;
    call.exchange.done = call_done;
    struct outbound *outbound = connection(client, broker, &broker->for_calls);
    outbound_send(outbound, &call.exchange);
    while (!call.is_done) {
        if (client_is_interrupted(client))
            outbound_reset(outbound, &interruption);
        else
            client_wait(client, INT64_MAX);
    }
    exchange->was_sent = call.exchange.was_sent;
    client->has_made_contact = client->has_made_contact || exchange->was_sent;
    if (!call.exchange.has_failed)
        return true;
    *err = call.exchange.err;
    if (broker_id == ANY_BROKER)
        note_failure_of_any(client, err);
    else
        client_turn_away(client, broker_id);
    return false;
}

int64_t client_backoff_ms(struct client *client, int attempts) {
    int64_t pause_ms = (int64_t)client->config->retry_backoff_ms << MIN(MAX(attempts - 1, 0), 20);
    pause_ms = MIN(pause_ms, client->config->retry_backoff_max_ms);
    return pause_ms - (int64_t)rng_below(&client->rng, (uint64_t)pause_ms / 5 + 1);
}

bool client_retry(struct client *client, struct retry *retry, struct err *err) {
    if (!kafka_code_is_retriable(err->code))
        return false;
    int64_t resume_ms = clock_now_ms() + client_backoff_ms(client, ++retry->attempts);
    if (resume_ms >= retry->deadline_ms)
        return fail(err, err->code, "%s; time ran out after %d attempt%s", err->message,
                    retry->attempts, retry->attempts == 1 ? "" : "s");
    while (clock_now_ms() < resume_ms && !client_is_interrupted(client))
        client_wait(client, resume_ms);
    if (client_is_interrupted(client))
        *err = interruption;
    return !client_is_interrupted(client);
}

bool client_check_code(int code, const char *message, struct err *err) {
    if (code == NO_ERROR)
        return true;
    if (message && *message)
        return fail(err, code, "%s (%s)", message, kafka_code_name(code));
    return fail(err, code, "the broker answered %s", kafka_code_name(code));
}
