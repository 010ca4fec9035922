/* libklamm's call about the offsets in partitions' logs. It goes in rounds: each asks every leader
 * once about the partitions that still lack an answer. */
#include "admin/outcomes.h"
#include "base/text.h"
#include "schema/list_offsets.h"

enum { CONSUMER_REPLICA_ID = -1, NOBODY = -1 };

/* The version of ListOffsets that brought each special query. */
static const int16_t first_versions[] = {
    [-KLAMM_OFFSET_OF_MAX_TIMESTAMP] = 7,
    [-KLAMM_OFFSET_EARLIEST_LOCAL] = 8,
    [-KLAMM_OFFSET_LATEST_TIERED] = 9,
    [-KLAMM_OFFSET_EARLIEST_PENDING_UPLOAD] = 11,
};

struct round {
    struct operation *operation;
    klamm_outcome_list *list;
    bool is_stable;
    struct arena arena;
    int32_t *leaders; /* By outcome: who is yet to be asked in this round, or NOBODY. */
};

/* Leaves an item open for the next round if its trouble may pass. */
static void note_trouble(struct round *round, klamm_outcome *outcome, const struct err *err) {
    if (kafka_code_is_retriable(err->code))
        round->operation->err = *err;
    else
        outcomes_fail(round->list, outcome, err);
}

static int32_t find_leader(struct round *round, const struct metadata_response *metadata,
                           klamm_outcome *outcome) {
    struct err err;
    const struct metadata_response_topic *topic = client_find_topic(metadata, outcome->name, &err);
    if (topic && outcome->partition >= topic->partition_count)
        err_set(&err, UNKNOWN_TOPIC_OR_PARTITION, "the topic's last partition is %d",
                topic->partition_count - 1);
    else if (topic && topic->partitions[outcome->partition].leader_id < 0)
        err_set(&err, LEADER_NOT_AVAILABLE, "the partition has no leader");
    else if (topic)
        return topic->partitions[outcome->partition].leader_id;
    if (err.code == UNKNOWN_TOPIC_OR_PARTITION)
        outcomes_fail(round->list, outcome, &err);
    else
        note_trouble(round, outcome, &err);
    return NOBODY;
}

static void take_reply(struct round *round, const struct list_offsets_response *response) {
    for (int32_t i = 0; i < response->topic_count; i++) {
        const struct list_offsets_response_topic *topic = &response->topics[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            const struct list_offsets_response_partition *found = &topic->partitions[j];
            if (kafka_code_is_retriable(found->error_code) &&
                !client_check_code(found->error_code, NULL, &round->operation->err))
                continue;
            klamm_outcome *outcome = outcomes_answer(
                round->list, topic->name, found->partition_index, found->error_code, NULL);
            if (outcome && !outcome->error) {
                outcome->offset = found->offset;
                outcome->timestamp_ms = found->timestamp;
                outcome->leader_epoch = found->leader_epoch;
            }
        }
    }
}

static void ask_leader(struct round *round, int32_t leader) {
    struct operation *operation = round->operation;
    klamm_outcome *outcomes = round->list->items.items;
    int32_t count = 0;
    for (size_t i = 0; i < round->list->items.count; i++)
        count += round->leaders[i] == leader;
    struct list_offsets_request request = {
        .replica_id = CONSUMER_REPLICA_ID,
        .isolation_level =
            (int8_t)(round->is_stable ? CLIENT_READ_COMMITTED : operation->config->isolation_level),
        .timeout_ms = (int32_t)operation->config->request_timeout_ms,
        .topics = list_offsets_request_topic_new(&round->arena, count),
    };
    struct list_offsets_request_partition *next =
        list_offsets_request_partition_new(&round->arena, count);
    struct list_offsets_response response;
    struct exchange exchange = {EXCHANGE(list_offsets, 2, 11, &request, &response),
                                .arena = &round->arena};
    for (size_t i = 0; i < round->list->items.count; i++) {
        const klamm_offset *query = outcomes[i].input;
        if (round->leaders[i] != leader)
            continue;
        if (request.topic_count == 0 ||
            !text_equal(request.topics[request.topic_count - 1].name, query->topic))
            request.topics[request.topic_count++] =
                (struct list_offsets_request_topic){query->topic, next};
        request.topics[request.topic_count - 1].partition_count++;
        *next++ = (struct list_offsets_request_partition){query->partition, -1, query->offset};
        if (query->offset < 0 && exchange.versions.min < first_versions[-query->offset])
            exchange.versions.min = first_versions[-query->offset];
    }
    struct err err;
    bool ok = client_call(operation->client, leader, &exchange, operation->retry.deadline_ms, &err);
    if (ok)
        take_reply(round, &response);
    for (size_t i = 0; i < round->list->items.count; i++) {
        if (round->leaders[i] != leader)
            continue;
        round->leaders[i] = NOBODY;
        if (!ok)
            note_trouble(round, &outcomes[i], &err);
    }
}

/* Returns whether every item now has its answer. */
static bool run_round(struct operation *operation, klamm_outcome_list *list, bool is_stable,
                      const struct metadata_response *metadata) {
    struct round round = {operation, list, is_stable};
    klamm_outcome *outcomes = list->items.items;
    round.leaders = ARENA_ARRAY(&round.arena, int32_t, list->items.count);
    err_set(&operation->err, UNKNOWN_SERVER_ERROR, "the broker's reply left it out");
    for (size_t i = 0; i < list->items.count; i++)
        round.leaders[i] =
            outcomes[i].is_answered ? NOBODY : find_leader(&round, metadata, &outcomes[i]);
    bool is_done = true;
    for (size_t i = 0; i < list->items.count; i++) {
        if (round.leaders[i] != NOBODY)
            ask_leader(&round, round.leaders[i]);
        is_done = is_done && outcomes[i].is_answered;
    }
    arena_free(&round.arena);
    return is_done;
}

static bool list_offsets(struct operation *operation, klamm_outcome_list *list, bool is_stable) {
    struct text_list names = {ARENA_ARRAY(&operation->arena, const char *, list->items.count)};
    for (int32_t i = 0; i < (int32_t)list->items.count; i++) {
        if (outcomes_start_topic(list, i))
            names.items[names.count++] = list->items.items[i].name;
    }
    struct metadata_response metadata;
    if (!operation_metadata(operation, &names, &metadata))
        return false;
    while (!run_round(operation, list, is_stable, &metadata) &&
           client_retry(operation->client, &operation->retry, &operation->err) &&
           operation_metadata(operation, &names, &metadata)) {
    }
    for (size_t i = 0; i < list->items.count; i++) {
        if (!list->items.items[i].is_answered)
            outcomes_fail(list, &list->items.items[i], &operation->err);
    }
    return true;
}

klamm_error *admin_list_offsets(klamm_admin *admin, const klamm_offset *queries, size_t count,
                                bool is_stable, const klamm_call_options *options,
                                klamm_outcome_list **outcomes) {
    struct operation operation = {0};
    klamm_outcome_list *list = NEW(klamm_outcome_list);
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", outcomes) &&
              outcomes_expect_offsets(list, &operation, queries, count,
                                      KLAMM_OFFSET_EARLIEST_PENDING_UPLOAD) &&
              (count == 0 || list_offsets(&operation, list, is_stable));
    return outcomes_end_take(list, &operation, ok, outcomes);
}

klamm_error *klamm_admin_list_offsets(klamm_admin *admin, const klamm_offset *queries, size_t count,
                                      const klamm_call_options *options,
                                      klamm_outcome_list **outcomes) {
    return admin_list_offsets(admin, queries, count, false, options, outcomes);
}
