/* libklamm's call about the brokers and the quorum. */
#include "admin/operation.h"
#include "admin/results.h"
#include "client/deadline.h"
#include "schema/describe_cluster.h"
#include "schema/describe_quorum.h"

enum {
    QUORUM_PATIENCE_MS = 5000, /* Enough for an election. */
    MAX_VOTER_LAG_MS = 2000,   /* The default of controller.quorum.fetch.timeout.ms. */
};

struct owned_cluster {
    klamm_cluster cluster;
    struct arena arena;
};

void klamm_cluster_free(klamm_cluster *cluster) {
    if (!cluster)
        return;
    struct owned_cluster *owned = CONTAINER_OF(cluster, struct owned_cluster, cluster);
    arena_free(&owned->arena);
    free(owned);
}

static int compare_brokers(const void *a, const void *b) {
    return COMPARE(((const struct describe_cluster_response_broker *)a)->broker_id,
                   ((const struct describe_cluster_response_broker *)b)->broker_id);
}

static bool ask_for_brokers(struct operation *operation,
                            struct describe_cluster_response *response) {
    struct describe_cluster_request request = describe_cluster_request_defaults;
    request.include_fenced_brokers = true;
    struct exchange exchange = {EXCHANGE(describe_cluster, 0, 2, &request, response),
                                .arena = &operation->arena};
    while (!client_call(operation->client, ANY_BROKER, &exchange, operation->retry.deadline_ms,
                        &operation->err))
        if (!client_retry(operation->client, &operation->retry, &operation->err))
            return false;
    return client_check_code(response->error_code, response->error_message, &operation->err);
}

static bool describe_brokers(struct operation *operation, klamm_cluster *cluster) {
    struct describe_cluster_response response;
    if (!ask_for_brokers(operation, &response))
        return false;
    array_sort(response.brokers, (size_t)response.broker_count, sizeof(*response.brokers),
               compare_brokers);
    const klamm_broker **brokers =
        ARENA_ARRAY(&operation->arena, const klamm_broker *, response.broker_count);
    for (int32_t i = 0; i < response.broker_count; i++) {
        const struct describe_cluster_response_broker *found = &response.brokers[i];
        klamm_broker broker = {.id = found->broker_id,
                               .flags = found->is_fenced ? KLAMM_BROKER_FENCED : 0,
                               .host = found->host,
                               .rack = found->rack,
                               .port = found->port};
        brokers[i] = arena_copy(&operation->arena, &broker, sizeof(broker));
        if (!found->is_fenced)
            client_learn_broker(operation->client, found->broker_id, found->host, found->port);
    }
    cluster->id = response.cluster_id;
    cluster->brokers = brokers;
    cluster->broker_count = (uint32_t)response.broker_count;
    return true;
}

static const struct describe_quorum_response_partition *
ask_for_quorum(struct operation *operation, int64_t deadline_ms, struct err *err) {
    struct describe_quorum_request_topic topic = {
        "__cluster_metadata", &(struct describe_quorum_request_partition){0}, 1};
    struct describe_quorum_request request = {&topic, 1};
    struct describe_quorum_response response;
    struct exchange exchange = {EXCHANGE(describe_quorum, 1, 2, &request, &response),
                                .arena = &operation->arena};
    if (!client_call(operation->client, ANY_BROKER, &exchange, deadline_ms, err) ||
        !client_check_code(response.error_code, response.error_message, err) ||
        !operation_check_result_count(response.topic_count, err) ||
        !operation_check_result_count(response.topics->partition_count, err))
        return NULL;
    const struct describe_quorum_response_partition *quorum = response.topics->partitions;
    return client_check_code(quorum->error_code, quorum->error_message, err) ? quorum : NULL;
}

static int compare_voters(const void *a, const void *b) {
    return COMPARE(((const struct describe_quorum_response_replica *)a)->replica_id,
                   ((const struct describe_quorum_response_replica *)b)->replica_id);
}

/* The times are the active controller's, and its own is the present. */
static void publish_voters(const struct describe_quorum_response_partition *quorum,
                           struct arena *arena, klamm_cluster *cluster) {
    struct describe_quorum_response_replica *found = quorum->current_voters;
    int32_t count = quorum->current_voter_count;
    array_sort(found, (size_t)count, sizeof(*found), compare_voters);
    int64_t now_ms = 0;
    for (int32_t i = 0; i < count; i++)
        now_ms = MAX(now_ms, found[i].last_caught_up_timestamp);
    const klamm_voter **voters = ARENA_ARRAY(arena, const klamm_voter *, count);
    for (int32_t i = 0; i < count; i++) {
        bool is_in_sync = found[i].replica_id == quorum->leader_id ||
                          (found[i].log_end_offset >= 0 &&
                           found[i].last_caught_up_timestamp >= now_ms - MAX_VOTER_LAG_MS);
        klamm_voter voter = {found[i].replica_id, is_in_sync ? KLAMM_VOTER_IN_SYNC : 0};
        voters[i] = arena_copy(arena, &voter, sizeof(voter));
    }
    cluster->controller_id = quorum->leader_id;
    cluster->voters = voters;
    cluster->voter_count = (uint32_t)count;
}

static void describe_quorum(struct operation *operation, klamm_cluster *cluster) {
    struct retry retry = {MIN(operation->retry.deadline_ms, deadline_in(QUORUM_PATIENCE_MS))};
    const struct describe_quorum_response_partition *quorum;
    struct err err;
    while (!(quorum = ask_for_quorum(operation, retry.deadline_ms, &err)) &&
           client_retry(operation->client, &retry, &err))
        continue;
    if (quorum)
        publish_voters(quorum, &operation->arena, cluster);
    else
        cluster->quorum_problem = arena_text(&operation->arena, err.message);
}

klamm_error *admin_describe_cluster(klamm_admin *admin, bool wants_quorum,
                                    const klamm_call_options *options, klamm_cluster **cluster) {
    struct operation operation = {0};
    klamm_cluster found = {.controller_id = -1};
    if (cluster)
        *cluster = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the cluster", cluster) &&
              describe_brokers(&operation, &found);
    if (ok) {
        if (wants_quorum)
            describe_quorum(&operation, &found);
        struct owned_cluster *owned = NEW(struct owned_cluster);
        *owned = (struct owned_cluster){found, operation.arena};
        operation.arena = (struct arena){0};
        *cluster = &owned->cluster;
    }
    return operation_end(&operation, ok);
}

klamm_error *klamm_admin_describe_cluster(klamm_admin *admin, const klamm_call_options *options,
                                          klamm_cluster **cluster) {
    return admin_describe_cluster(admin, true, options, cluster);
}
