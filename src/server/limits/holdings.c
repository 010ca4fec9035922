#include "server/limits/holdings.h"

#include "os/machine.h"
#include "server/shard.h"

#include <inttypes.h>
#include <stdio.h>

enum { CLAIM_STEP_BYTES = 256 * 1024 };

#define WARNING_INTERVAL_MS (10 * SECOND_MS)

struct memory_cap *memory_cap_new(const struct broker_config *config) {
    struct memory_cap *cap = NEW(struct memory_cap);
    int64_t wanted_bytes = config->queued_max_request_bytes;
    if (wanted_bytes <= 0)
        wanted_bytes = machine_memory_bytes() / 4;
    /* One request of the largest size must fit, with what is read beyond it. */
    cap->limit_bytes =
        MAX(wanted_bytes, (int64_t)config->socket_request_max_bytes + CLAIM_STEP_BYTES);
    return cap;
}

static bool is_over(const struct memory_cap *cap) {
    return atomic_load_explicit(&cap->claimed_bytes, memory_order_relaxed) > cap->limit_bytes;
}

static void evict(struct shard *shard, struct holding *holding) {
    struct holdings *holdings = &shard->holdings;
    int64_t now_ms = loop_now_ms(shard->loop);
    char reason[200];
    snprintf(reason, sizeof(reason),
             "it holds %" PRId64 " bytes, and connections hold all of the %" PRId64
             " of queued.max.request.bytes; others may be closed too",
             holding->size_bytes, shard->broker->memory_cap->limit_bytes);
    bool is_told = now_ms >= holdings->next_warning_ms;
    if (is_told)
        holdings->next_warning_ms = now_ms + WARNING_INTERVAL_MS;
    counter_add(&holdings->evictions, 1);
    holding->evict(holding, is_told ? reason : NULL);
}

/* A healthy client holds a large request for a moment, or a small parked one for long. So it is the
 * oldest that go, but not those of less than half the average size. Those that wait only for this
 * loop go last: if it is behind, it finds a crowd that stalls between two reads of one request. */
static void relieve(struct shard *shard) {
    struct holdings *holdings = &shard->holdings;
    const struct memory_cap *cap = shard->broker->memory_cap;
    int64_t share_bytes = cap->limit_bytes / shard->broker->shard_count;
    if (!is_over(cap) || holdings->claimed_bytes <= share_bytes || holdings->count == 0)
        return;
    int64_t small_bytes = holdings->size_bytes / holdings->count / 2;
    /* An eighth of its share at a time, so that the walk is seldom. */
    int64_t excess_bytes = atomic_load(&cap->claimed_bytes) - cap->limit_bytes;
    int64_t target_bytes = MAX(holdings->size_bytes - excess_bytes, share_bytes) - share_bytes / 8;
    for (int walk = 0; walk < 2; walk++) {
        LIST_EACH(&holdings->list, struct holding, holding, link) {
            if (holdings->size_bytes <= target_bytes)
                return;
            if (holding->size_bytes >= small_bytes && (walk > 0 || !holding->is_due(holding)))
                evict(shard, holding);
        }
    }
}

static void relieve_when_asked(struct task *task) {
    struct shard *shard = CONTAINER_OF(task, struct shard, holdings.task);
    atomic_store(&shard->holdings.is_posted, false);
    relieve(shard);
}

static void ask_all_to_relieve(const struct broker *broker) {
    for (int i = 0; i < broker->shard_count; i++) {
        struct shard *shard = broker->shards[i];
        if (!atomic_exchange(&shard->holdings.is_posted, true))
            loop_post(shard->loop, &shard->holdings.task, relieve_when_asked);
    }
}

void holding_set(struct shard *shard, struct holding *holding, int64_t size_bytes) {
    struct holdings *holdings = &shard->holdings;
    struct memory_cap *cap = shard->broker->memory_cap;
    if (size_bytes == holding->size_bytes || shard->index == CONTROL_SHARD)
        return;
    if (holding->size_bytes == 0)
        list_append(&holdings->list, &holding->link);
    else if (size_bytes == 0)
        list_remove(&holdings->list, &holding->link);
    holdings->count += (size_bytes > 0) - (holding->size_bytes > 0);
    holdings->size_bytes += size_bytes - holding->size_bytes;
    holding->size_bytes = size_bytes;

    int64_t change_bytes = holdings->size_bytes - holdings->claimed_bytes;
    if (imaxabs(change_bytes) < CLAIM_STEP_BYTES)
        return;
    holdings->claimed_bytes += change_bytes;
    atomic_fetch_add_explicit(&cap->claimed_bytes, change_bytes, memory_order_relaxed);
    if (change_bytes < 0 || !is_over(cap))
        return;
    relieve(shard);
    if (is_over(cap))
        ask_all_to_relieve(shard->broker);
}

void holding_renew(struct shard *shard, struct holding *holding) {
    if (holding->size_bytes == 0)
        return;
    list_remove(&shard->holdings.list, &holding->link);
    list_append(&shard->holdings.list, &holding->link);
}
