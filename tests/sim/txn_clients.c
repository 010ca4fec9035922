/* Transactional producers, which behave as Kafka's do. Each has one request under way, and repeats
 * it until it is answered. Now and then one stalls past its timeout, or is replaced by another and
 * goes on as a zombie. */
#include "world.h"

enum { TICK_MS = 10, MAX_WRITES = 4, WRITE_ATTEMPTS = 6 };

struct client {
    enum message_kind asking; /* TXN_INIT, TXN_ADD, TXN_WRITE or TXN_END. */
    struct txn_call call;
    int32_t partition;
    int32_t writes_left, attempts_left;
    int32_t sequences[MAX_SIM_PARTITIONS];
    unsigned added;      /* A bit for each partition. */
    bool has_lost_count; /* Of its sequences, so that it needs a new epoch. */
    bool has_stopped, is_replaced;
    int64_t next_attempt_ms;
};

static struct transaction *transaction_of(const struct world *world, const struct client *client) {
    return &world->txn->transactions.items[client->call.number];
}

static void ask(struct world *world, struct client *client, enum message_kind kind) {
    client->asking = kind;
    client->call.attempt++;
    client->attempts_left = WRITE_ATTEMPTS;
    bool stalls = !world->is_healed && chance(world, 1);
    client->next_attempt_ms =
        world->now_ms + (stalls ? random_between(world, 1, 2 * TXN_TIMEOUT_MS) : 0);
}

static void start_client(struct world *world, int32_t id) {
    struct txn_world *txn = world->txn;
    for (size_t i = 0; i < txn->clients.count; i++)
        txn->clients.items[i]->is_replaced |= txn->clients.items[i]->call.id == id;
    struct client *client = ARENA_NEW(&txn->arena, struct client);
    client->call = (struct txn_call){(int32_t)txn->clients.count, id, .producer = NO_TXN_PRODUCER};
    ARRAY_PUSH(&txn->clients, client);
    ask(world, client, TXN_INIT);
}

static void end(struct world *world, struct client *client, bool is_commit) {
    client->call.is_commit = is_commit;
    transaction_of(world, client)->asked_to_commit |= is_commit;
    ask(world, client, TXN_END);
}

static void write_next(struct world *world, struct client *client) {
    if (client->writes_left-- == 0) {
        end(world, client, chance(world, 70));
        return;
    }
    client->partition = (int32_t)random_between(world, STATE_PARTITION + 1, MAX_SIM_PARTITIONS - 1);
    client->call.sequence = client->sequences[client->partition];
    bool must_add =
        world->txn->protocol != TXN_PROTOCOL_2 && !(client->added >> client->partition & 1);
    ask(world, client, must_add ? TXN_ADD : TXN_WRITE);
}

static void begin(struct world *world, struct client *client) {
    client->has_stopped = world->txn->is_winding_up;
    if (client->has_stopped)
        return;
    client->call.number = (int32_t)world->txn->transactions.count;
    ARRAY_PUSH(&world->txn->transactions, (struct transaction){0});
    client->added = 0;
    client->writes_left = (int32_t)random_between(world, 1, MAX_WRITES);
    write_next(world, client);
}

static void take_epoch(struct client *client, struct txn_producer producer) {
    client->call.producer = producer;
    client->has_lost_count = false;
    memset(client->sequences, 0, sizeof(client->sequences));
}

static void give_up_write(struct world *world, struct client *client) {
    client->has_lost_count = true;
    end(world, client, false);
}

static void succeed(struct world *world, struct client *client, struct txn_producer producer) {
    if (client->asking == TXN_ADD) {
        client->added |= 1U << client->partition;
        ask(world, client, TXN_WRITE);
        return;
    }
    if (client->asking == TXN_WRITE) {
        client->sequences[client->partition]++;
        transaction_of(world, client)->acknowledged_count++;
        write_next(world, client);
        return;
    }
    if (client->asking == TXN_END && client->call.is_commit) {
        transaction_of(world, client)->heard_committed = true;
        world->txn->last_committed[client->call.id] = client->call.number;
        world->counters->committed_transactions++;
    }
    if (client->asking == TXN_INIT || world->txn->protocol == TXN_PROTOCOL_2)
        take_epoch(client, producer);
    if (client->has_lost_count)
        ask(world, client, TXN_INIT);
    else
        begin(world, client);
}

/* An application starts a new producer when its last has failed. */
static void fail_for_good(struct world *world, struct client *client) {
    client->has_stopped = true;
    world->counters->fenced_producers++;
    if (!client->is_replaced)
        start_client(world, client->call.id);
}

bool client_awaits(const struct world *world, const struct txn_call *call) {
    const struct client *client = world->txn->clients.items[call->client];
    return !client->has_stopped && client->call.attempt == call->attempt;
}

void clients_receive(struct world *world, const struct message *message) {
    struct client *client = world->txn->clients.items[message->txn.client];
    if (!client_awaits(world, &message->txn) || kafka_code_is_retriable(message->code))
        return;
    if (message->code == NO_ERROR)
        succeed(world, client, message->txn.producer);
    else if (client->asking == TXN_WRITE || client->asking == TXN_ADD)
        give_up_write(world, client);
    else if (client->asking == TXN_END)
        ask(world, client, TXN_INIT); /* It may only have timed out. */
    else
        fail_for_good(world, client);
}

static void attempt(struct world *world, struct client *client) {
    if (client->asking == TXN_WRITE && client->attempts_left-- == 0) {
        give_up_write(world, client);
        return;
    }
    /* It asks the leader, or one that has been or will be. */
    int32_t index = client->asking == TXN_WRITE ? client->partition : STATE_PARTITION;
    const struct broker *informant =
        &world->brokers[random_between(world, 0, world->broker_count - 1)];
    const struct partition_state *state = partition_in(world, &informant->image, index);
    client->next_attempt_ms = world->now_ms + TXN_RETRY_MS;
    if (state && state->leader != NO_BROKER)
        send_message(
            world, &world->clients, state->leader,
            (struct message){client->asking, .partition = client->partition, .txn = client->call});
}

static void tick(struct world *world, struct node *node) {
    for (size_t i = 0; i < world->txn->clients.count; i++) {
        struct client *client = world->txn->clients.items[i];
        if (!client->has_stopped && world->now_ms >= client->next_attempt_ms)
            attempt(world, client);
    }
    if (!world->is_healed && random_between(world, 0, 299) == 0)
        start_client(world, (int32_t)random_between(world, 0, TXN_ID_COUNT - 1));
    after(world, node, TICK_MS, tick);
}

void clients_start(struct world *world) {
    world->clients = (struct node){CLIENTS_NODE, .is_up = true, .run = 1};
    for (int32_t id = 0; id < TXN_ID_COUNT; id++)
        start_client(world, id);
    after(world, &world->clients, TICK_MS, tick);
}
