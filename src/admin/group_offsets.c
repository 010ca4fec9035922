/* libklamm's calls about the offsets that groups have committed, and those of share groups. */
#include "admin/outcomes.h"
#include "schema/alter_share_group_offsets.h"
#include "schema/delete_share_group_offsets.h"
#include "schema/describe_share_group_offsets.h"
#include "schema/offset_commit.h"
#include "schema/offset_delete.h"
#include "schema/offset_fetch.h"

struct offsets_call {
    struct operation operation;
    struct group_route route;
    klamm_outcome_list *list;
};

static bool begin(struct offsets_call *call, klamm_admin *admin, const char *group_id,
                  const klamm_call_options *options) {
    *call = (struct offsets_call){.list = NEW(klamm_outcome_list)};
    bool ok = operation_begin_call(&call->operation, admin, options) &&
              operation_check_text(&call->operation, "the group's id", group_id);
    call->route = (struct group_route){call->operation.client, group_id};
    return ok;
}

static bool run(struct offsets_call *call, struct exchange exchange,
                bool (*check)(const void *response, struct err *err)) {
    struct operation_request request = {exchange, .is_repeatable = true, .check = check};
    return operation_run_for_group(&call->operation, &call->route, &request) ||
           err_prefix(&call->operation.err, "group '%s'", call->route.group_id);
}

/* Committed offsets */

static bool check_fetched(const void *reply, struct err *err) {
    const struct offset_fetch_response *response = reply;
    return operation_check_group_code(response->error_code, NULL, err);
}

static bool fetch_offsets(struct offsets_call *call) {
    struct offset_fetch_request request = {.group_id = call->route.group_id, .topic_count = -1};
    struct offset_fetch_response response;
    if (!run(call, (struct exchange){EXCHANGE(offset_fetch, 2, 7, &request, &response)},
             check_fetched))
        return false;
    for (int32_t i = 0; i < response.topic_count; i++) {
        const struct offset_fetch_response_topic *topic = &response.topics[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            const struct offset_fetch_response_partition *found = &topic->partitions[j];
            klamm_outcome *outcome = outcomes_add(call->list, topic->name, found->partition_index);
            outcomes_settle(call->list, outcome, found->error_code, NULL);
            outcome->offset = found->committed_offset;
            outcome->leader_epoch = found->committed_leader_epoch;
            outcome->metadata = arena_text(&call->list->arena, found->metadata);
        }
    }
    return outcomes_sort(call->list, &call->operation.err);
}

klamm_error *klamm_admin_list_group_offsets(klamm_admin *admin, const char *group_id,
                                            const klamm_call_options *options,
                                            klamm_outcome_list **outcomes) {
    struct offsets_call call;
    bool ok = begin(&call, admin, group_id, options) &&
              operation_check_pointer(&call.operation, "the place for the list", outcomes) &&
              fetch_offsets(&call);
    return outcomes_end_take(call.list, &call.operation, ok, outcomes);
}

/* This reply has no code of its own, so each partition carries the coordinator's. */
static bool check_committed(const void *reply, struct err *err) {
    const struct offset_commit_response *response = reply;
    for (int32_t i = 0; i < response->topic_count; i++) {
        for (int32_t j = 0; j < response->topics[i].partition_count; j++) {
            int code = response->topics[i].partitions[j].error_code;
            if (operation_is_coordinator_trouble(code))
                return client_check_code(code, NULL, err);
        }
    }
    return true;
}

/* `metadata` goes with `offsets`, which are in the caller's order. */
static bool commit_offsets(struct offsets_call *call, const klamm_offset *offsets,
                           const char *const *metadata) {
    struct arena *arena = &call->operation.arena;
    int32_t count = (int32_t)call->list->items.count;
    struct offset_commit_request request = offset_commit_request_defaults;
    request.group_id = call->route.group_id;
    request.topics = offset_commit_request_topic_new(arena, count);
    struct offset_commit_request_partition *partitions =
        offset_commit_request_partition_new(arena, count);
    for (int32_t i = 0; i < count; i++) {
        const klamm_offset *wanted = call->list->items.items[i].input;
        if (outcomes_start_topic(call->list, i))
            request.topics[request.topic_count++] = (struct offset_commit_request_topic){
                .name = wanted->topic, .partitions = &partitions[i]};
        request.topics[request.topic_count - 1].partition_count++;
        partitions[i].partition_index = wanted->partition;
        partitions[i].committed_offset = wanted->offset;
        if (metadata && metadata[wanted - offsets])
            partitions[i].committed_metadata = metadata[wanted - offsets];
    }
    struct offset_commit_response response;
    if (!run(call, (struct exchange){EXCHANGE(offset_commit, 2, 9, &request, &response)},
             check_committed))
        return false;
    for (int32_t i = 0; i < response.topic_count; i++) {
        const struct offset_commit_response_topic *topic = &response.topics[i];
        for (int32_t j = 0; j < topic->partition_count; j++)
            outcomes_answer(call->list, topic->name, topic->partitions[j].partition_index,
                            topic->partitions[j].error_code, NULL);
    }
    return true;
}

klamm_error *klamm_admin_commit_group_offsets(klamm_admin *admin, const char *group_id,
                                              const klamm_offset *offsets,
                                              const char *const *metadata, size_t count,
                                              const klamm_call_options *options,
                                              klamm_outcome_list **outcomes) {
    struct offsets_call call;
    bool ok = begin(&call, admin, group_id, options) &&
              outcomes_expect_offsets(call.list, &call.operation, offsets, count, 0);
    for (size_t i = 0; ok && metadata && i < count; i++)
        ok = !metadata[i] ||
             operation_check_text(&call.operation, "an offset's metadata", metadata[i]);
    ok = ok && (count == 0 || commit_offsets(&call, offsets, metadata));
    return outcomes_end_take(call.list, &call.operation, ok, outcomes);
}

klamm_error *klamm_admin_alter_group_offsets(klamm_admin *admin, const char *group_id,
                                             const klamm_offset *offsets, size_t count,
                                             const klamm_call_options *options,
                                             klamm_outcome_list **outcomes) {
    return klamm_admin_commit_group_offsets(admin, group_id, offsets, NULL, count, options,
                                            outcomes);
}

static bool check_deleted(const void *reply, struct err *err) {
    const struct offset_delete_response *response = reply;
    return operation_check_group_code(response->error_code, NULL, err);
}

static bool delete_offsets(struct offsets_call *call) {
    struct arena *arena = &call->operation.arena;
    int32_t count = (int32_t)call->list->items.count;
    struct offset_delete_request request = {call->route.group_id,
                                            offset_delete_request_topic_new(arena, count)};
    struct offset_delete_request_partition *partitions =
        offset_delete_request_partition_new(arena, count);
    for (int32_t i = 0; i < count; i++) {
        const klamm_outcome *wanted = &call->list->items.items[i];
        if (outcomes_start_topic(call->list, i))
            request.topics[request.topic_count++] =
                (struct offset_delete_request_topic){wanted->name, &partitions[i]};
        request.topics[request.topic_count - 1].partition_count++;
        partitions[i].partition_index = wanted->partition;
    }
    struct offset_delete_response response;
    if (!run(call, (struct exchange){EXCHANGE(offset_delete, 0, 0, &request, &response)},
             check_deleted))
        return false;
    for (int32_t i = 0; i < response.topic_count; i++) {
        const struct offset_delete_response_topic *topic = &response.topics[i];
        for (int32_t j = 0; j < topic->partition_count; j++)
            outcomes_answer(call->list, topic->name, topic->partitions[j].partition_index,
                            topic->partitions[j].error_code, NULL);
    }
    return true;
}

klamm_error *klamm_admin_delete_group_offsets(klamm_admin *admin, const char *group_id,
                                              const klamm_topic_partition *partitions, size_t count,
                                              const klamm_call_options *options,
                                              klamm_outcome_list **outcomes) {
    struct offsets_call call;
    bool ok = begin(&call, admin, group_id, options) &&
              outcomes_expect_partitions(call.list, &call.operation, partitions, count) &&
              (count == 0 || delete_offsets(&call));
    return outcomes_end_take(call.list, &call.operation, ok, outcomes);
}

/* Share groups */

static bool check_share_described(const void *reply, struct err *err) {
    const struct describe_share_group_offsets_response *response = reply;
    return operation_check_result_count(response->group_count, err) &&
           operation_check_group_code(response->groups->error_code, response->groups->error_message,
                                      err);
}

static bool describe_share_offsets(struct offsets_call *call) {
    struct describe_share_group_offsets_request_group group = {.group_id = call->route.group_id,
                                                               .topic_count = -1};
    struct describe_share_group_offsets_request request = {&group, 1};
    struct describe_share_group_offsets_response response;
    if (!run(call,
             (struct exchange){EXCHANGE(describe_share_group_offsets, 0, 1, &request, &response)},
             check_share_described))
        return false;
    for (int32_t i = 0; i < response.groups->topic_count; i++) {
        const struct describe_share_group_offsets_response_topic *topic =
            &response.groups->topics[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            const struct describe_share_group_offsets_response_partition *found =
                &topic->partitions[j];
            klamm_outcome *outcome =
                outcomes_add(call->list, topic->topic_name, found->partition_index);
            outcomes_settle(call->list, outcome, found->error_code, found->error_message);
            if (outcome->error)
                continue;
            outcome->offset = found->start_offset;
            outcome->leader_epoch = found->leader_epoch;
            outcome->lag = found->lag;
        }
    }
    return outcomes_sort(call->list, &call->operation.err);
}

klamm_error *klamm_admin_list_share_offsets(klamm_admin *admin, const char *group_id,
                                            const klamm_call_options *options,
                                            klamm_outcome_list **outcomes) {
    struct offsets_call call;
    bool ok = begin(&call, admin, group_id, options) &&
              operation_check_pointer(&call.operation, "the place for the list", outcomes) &&
              describe_share_offsets(&call);
    return outcomes_end_take(call.list, &call.operation, ok, outcomes);
}

static bool check_share_altered(const void *reply, struct err *err) {
    const struct alter_share_group_offsets_response *response = reply;
    return operation_check_group_code(response->error_code, response->error_message, err);
}

static bool alter_share_offsets(struct offsets_call *call) {
    struct arena *arena = &call->operation.arena;
    int32_t count = (int32_t)call->list->items.count;
    struct alter_share_group_offsets_request request = {
        call->route.group_id, alter_share_group_offsets_request_topic_new(arena, count)};
    struct alter_share_group_offsets_request_partition *partitions =
        alter_share_group_offsets_request_partition_new(arena, count);
    for (int32_t i = 0; i < count; i++) {
        const klamm_offset *wanted = call->list->items.items[i].input;
        if (outcomes_start_topic(call->list, i))
            request.topics[request.topic_count++] =
                (struct alter_share_group_offsets_request_topic){wanted->topic, &partitions[i]};
        request.topics[request.topic_count - 1].partition_count++;
        partitions[i].partition_index = wanted->partition;
        partitions[i].start_offset = wanted->offset;
    }
    struct alter_share_group_offsets_response response;
    if (!run(call,
             (struct exchange){EXCHANGE(alter_share_group_offsets, 0, 0, &request, &response)},
             check_share_altered))
        return false;
    for (int32_t i = 0; i < response.response_count; i++) {
        const struct alter_share_group_offsets_response_topic *topic = &response.responses[i];
        for (int32_t j = 0; j < topic->partition_count; j++)
            outcomes_answer(call->list, topic->topic_name, topic->partitions[j].partition_index,
                            topic->partitions[j].error_code, topic->partitions[j].error_message);
    }
    return true;
}

klamm_error *klamm_admin_alter_share_offsets(klamm_admin *admin, const char *group_id,
                                             const klamm_offset *offsets, size_t count,
                                             const klamm_call_options *options,
                                             klamm_outcome_list **outcomes) {
    struct offsets_call call;
    bool ok = begin(&call, admin, group_id, options) &&
              outcomes_expect_offsets(call.list, &call.operation, offsets, count, 0) &&
              (count == 0 || alter_share_offsets(&call));
    return outcomes_end_take(call.list, &call.operation, ok, outcomes);
}

static bool check_share_deleted(const void *reply, struct err *err) {
    const struct delete_share_group_offsets_response *response = reply;
    return operation_check_group_code(response->error_code, response->error_message, err);
}

static bool delete_share_offsets(struct offsets_call *call) {
    int32_t count = (int32_t)call->list->items.count;
    struct delete_share_group_offsets_request request = {
        call->route.group_id,
        delete_share_group_offsets_request_topic_new(&call->operation.arena, count), count};
    for (int32_t i = 0; i < count; i++)
        request.topics[i].topic_name = call->list->items.items[i].name;
    struct delete_share_group_offsets_response response;
    if (!run(call,
             (struct exchange){EXCHANGE(delete_share_group_offsets, 0, 0, &request, &response)},
             check_share_deleted))
        return false;
    for (int32_t i = 0; i < response.response_count; i++)
        outcomes_answer(call->list, response.responses[i].topic_name, NO_PARTITION,
                        response.responses[i].error_code, response.responses[i].error_message);
    return true;
}

klamm_error *klamm_admin_delete_share_offsets(klamm_admin *admin, const char *group_id,
                                              const char *const *topics, size_t count,
                                              const klamm_call_options *options,
                                              klamm_outcome_list **outcomes) {
    struct offsets_call call;
    bool ok = begin(&call, admin, group_id, options) &&
              outcomes_expect_names(call.list, &call.operation, topics, count) &&
              (count == 0 || delete_share_offsets(&call));
    return outcomes_end_take(call.list, &call.operation, ok, outcomes);
}
