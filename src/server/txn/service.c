#include "server/txn/service.h"

#include "server/txn/ending.h"

#define COMMIT_TIMEOUT_MS (5 * SECOND_MS)

struct txn_home {
    struct list waits;
    bool is_stopped;
};

struct txn_service {
    struct coordinator *coordinator;
    struct txn_home **homes; /* One for each shard. */
    int home_count;
};

static void *create(const struct broker_config *config) {
    (void)config;
    return txns_new();
}

static void destroy(void *txns) { txns_free(txns); }
static struct heap *deadlines(void *txns) { return txns_deadlines(txns); }

static int64_t commit_timeout_ms(const struct broker_config *config) {
    (void)config;
    return COMMIT_TIMEOUT_MS;
}

static bool replay(void *txns, struct bytes key, struct bytes value, struct err *err) {
    return txns_replay(txns, key, value, err);
}

static void observe(void *txns, const struct image *image, const struct broker_config *config) {
    txns_observe(txns, image, config);
}

static void activate(void *txns, const struct image *image, struct decision *decision) {
    (void)image;
    txns_activate(txns, decision);
}

static void follow_up(void *txns, const struct coordinator_seat *seat) {
    while (txns_have_new_ending(txns))
        ending_start(txns, seat);
}

static const struct coordinator_machine txn_machine = {
    .topic = TRANSACTIONS_TOPIC,
    .commit_timeout_ms = commit_timeout_ms,
    .create = create,
    .destroy = destroy,
    .replay = replay,
    .observe = observe,
    .activate = activate,
    .deadlines = deadlines,
    .follow_up = follow_up,
};

struct txn_service *txn_service_new(const struct broker *broker) {
    struct txn_service *service = NEW(struct txn_service);
    service->coordinator = coordinator_new(broker, &txn_machine);
    service->home_count = broker->shard_count;
    service->homes = NEW_ARRAY(struct txn_home *, broker->shard_count);
    for (int i = 0; i < broker->shard_count; i++)
        service->homes[i] = NEW(struct txn_home);
    return service;
}

void txn_service_view_changed(struct txn_service *service, struct shard *shard,
                              const struct view *before) {
    coordinator_view_changed(service->coordinator, shard, before);
}

void txn_service_stop(struct txn_service *service, struct shard *shard) {
    struct txn_home *home = service->homes[shard->index];
    home->is_stopped = true;
    coordinator_stop(service->coordinator, shard);
    LIST_EACH(&home->waits, struct txn_wait, wait, link)
        wait->hurry(wait);
}

void txn_service_free(struct txn_service *service) {
    if (!service)
        return;
    for (int i = 0; i < service->home_count; i++) {
        ASSERT(list_is_empty(&service->homes[i]->waits));
        free(service->homes[i]);
    }
    coordinator_free(service->coordinator);
    free(service->homes);
    free(service);
}

void txn_submit_to(struct shard *shard, struct operation *operation) {
    coordinator_submit(shard->broker->txns->coordinator, shard, operation);
}

void txn_submit(struct shard *shard, const char *transactional_id, struct operation *operation) {
    struct coordinator_place place;
    if (coordinator_locate(&shard->view->image, TRANSACTIONS_TOPIC, transactional_id, &place)) {
        operation->partition_index = place.partition_index;
        txn_submit_to(shard, operation);
    } else {
        operation->failure = NOT_COORDINATOR;
        operation->done(operation);
    }
}

static struct txn_home *home_on(const struct shard *shard) {
    return shard->broker->txns->homes[shard->index];
}

bool txn_is_stopped(const struct shard *shard) { return home_on(shard)->is_stopped; }

void txn_wait_begin(struct shard *shard, struct txn_wait *wait,
                    void (*hurry)(struct txn_wait *wait)) {
    ASSERT(!txn_is_stopped(shard));
    wait->hurry = hurry;
    list_append(&home_on(shard)->waits, &wait->link);
}

void txn_wait_end(struct shard *shard, struct txn_wait *wait) {
    list_remove(&home_on(shard)->waits, &wait->link);
}

static void end_pause(struct timer *timer) {
    struct txn_pause *pause = CONTAINER_OF(timer, struct txn_pause, timer);
    txn_wait_end(pause->shard, &pause->wait);
    pause->over(pause);
}

static void cut_pause_short(struct txn_wait *wait) {
    struct txn_pause *pause = CONTAINER_OF(wait, struct txn_pause, wait);
    timer_start(pause->shard->loop, &pause->timer, 0, end_pause);
}

void txn_pause(struct shard *shard, struct txn_pause *pause, int64_t delay_ms,
               void (*over)(struct txn_pause *pause)) {
    *pause = (struct txn_pause){.shard = shard, .over = over};
    txn_wait_begin(shard, &pause->wait, cut_pause_short);
    timer_start(shard->loop, &pause->timer, delay_ms, end_pause);
}
