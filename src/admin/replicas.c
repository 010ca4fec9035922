/* libklamm's calls about where replicas are, and where they are to be. */
#include "admin/outcomes.h"
#include "admin/results.h"
#include "schema/alter_partition_reassignments.h"
#include "schema/describe_log_dirs.h"
#include "schema/elect_leaders.h"
#include "schema/list_partition_reassignments.h"

/* Folders */

struct klamm_folder_list {
    struct arena arena;
    klamm_folder *folders;
    size_t count;
};

size_t klamm_folder_list_count(const klamm_folder_list *list) { return list ? list->count : 0; }

const klamm_folder *klamm_folder_list_get(const klamm_folder_list *list, size_t index) {
    return index < klamm_folder_list_count(list) ? &list->folders[index] : NULL;
}

void klamm_folder_list_free(klamm_folder_list *list) {
    if (list)
        arena_free(&list->arena);
    free(list);
}

static klamm_folder publish_folder(const struct describe_log_dirs_response_result *result,
                                   struct arena *arena) {
    size_t count = 0;
    for (int32_t i = 0; i < result->topic_count; i++)
        count += (size_t)result->topics[i].partition_count;
    const klamm_stored_replica **replicas = ARENA_ARRAY(arena, const klamm_stored_replica *, count);
    klamm_folder folder = {
        .flags = (result->error_code != NO_ERROR ? KLAMM_FOLDER_FAILED : 0) |
                 (result->is_cordoned ? KLAMM_FOLDER_CORDONED : 0),
        .path = result->log_dir,
        .total_bytes = result->total_bytes,
        .usable_bytes = result->usable_bytes,
        .replicas = replicas,
    };
    for (int32_t i = 0; i < result->topic_count; i++) {
        for (int32_t j = 0; j < result->topics[i].partition_count; j++) {
            const struct describe_log_dirs_response_partition *found =
                &result->topics[i].partitions[j];
            klamm_stored_replica replica = {found->partition_index,
                                            found->is_future_key ? KLAMM_REPLICA_FUTURE : 0,
                                            result->topics[i].name, found->partition_size};
            replicas[folder.replica_count++] = arena_copy(arena, &replica, sizeof(replica));
        }
    }
    return folder;
}

static bool check_folders(const void *reply, struct err *err) {
    return client_check_code(((const struct describe_log_dirs_response *)reply)->error_code, NULL,
                             err);
}

klamm_error *klamm_admin_describe_folders(klamm_admin *admin, int32_t broker_id,
                                          const klamm_call_options *options,
                                          klamm_folder_list **list) {
    struct operation operation = {0};
    struct describe_log_dirs_request request = {.topic_count = -1};
    struct describe_log_dirs_response response = {0};
    struct operation_request sent = {{EXCHANGE(describe_log_dirs, 1, 5, &request, &response)},
                                     broker_id,
                                     .is_repeatable = true,
                                     .check = check_folders};
    if (list)
        *list = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", list) &&
              (broker_id >= 0 || fail(&operation.err, INVALID_REQUEST,
                                      "the broker's id is %d; expected 0 or more", broker_id)) &&
              operation_run(&operation, &sent);
    if (ok) {
        klamm_folder_list *found = *list = NEW(klamm_folder_list);
        found->arena = operation.arena;
        operation.arena = (struct arena){0};
        found->folders = ARENA_ARRAY(&found->arena, klamm_folder, response.result_count);
        for (int32_t i = 0; i < response.result_count; i++)
            found->folders[found->count++] = publish_folder(&response.results[i], &found->arena);
    }
    return operation_end(&operation, ok);
}

/* Reassigning */

static bool check_reassigned(const void *reply, struct err *err) {
    const struct alter_partition_reassignments_response *response = reply;
    return client_check_code(response->error_code, response->error_message, err);
}

static bool reassign(struct operation *operation, klamm_outcome_list *list) {
    int32_t count = (int32_t)list->items.count;
    struct alter_partition_reassignments_request request = {
        .timeout_ms = operation_time_left_ms(operation),
        .allow_replication_factor_change = true,
        .topics = alter_partition_reassignments_request_topic_new(&operation->arena, count),
    };
    struct alter_partition_reassignments_request_partition *partitions =
        alter_partition_reassignments_request_partition_new(&operation->arena, count);
    for (int32_t i = 0; i < count; i++) {
        const klamm_assignment *wanted = list->items.items[i].input;
        if (outcomes_start_topic(list, i))
            request.topics[request.topic_count++] =
                (struct alter_partition_reassignments_request_topic){wanted->topic, &partitions[i]};
        request.topics[request.topic_count - 1].partition_count++;
        partitions[i] = (struct alter_partition_reassignments_request_partition){
            wanted->partition, (int32_t *)wanted->replicas,
            wanted->replicas ? (int32_t)wanted->replica_count : -1};
    }
    struct alter_partition_reassignments_response response;
    struct operation_request sent = {
        {EXCHANGE(alter_partition_reassignments, 0, 1, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = true,
        .check = check_reassigned};
    if (!operation_run(operation, &sent))
        return false;
    for (int32_t i = 0; i < response.response_count; i++) {
        const struct alter_partition_reassignments_response_topic *topic = &response.responses[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            const struct alter_partition_reassignments_response_partition *result =
                &topic->partitions[j];
            int code =
                result->error_code == NO_REASSIGNMENT_IN_PROGRESS ? NO_ERROR : result->error_code;
            outcomes_answer(list, topic->name, result->partition_index, code,
                            result->error_message);
        }
    }
    return true;
}

klamm_error *klamm_admin_reassign(klamm_admin *admin, const klamm_assignment *assignments,
                                  size_t count, const klamm_call_options *options,
                                  klamm_outcome_list **outcomes) {
    struct operation operation = {0};
    klamm_outcome_list *list = NEW(klamm_outcome_list);
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_array(&operation, "the array of assignments", assignments, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = outcomes_expect(list, &operation, assignments[i].topic, assignments[i].partition,
                             &assignments[i]) &&
             operation_check_array(&operation, "a list of replicas", assignments[i].replicas,
                                   assignments[i].replica_count);
    ok = ok && outcomes_sort(list, &operation.err) && (count == 0 || reassign(&operation, list));
    return outcomes_end_take(list, &operation, ok, outcomes);
}

struct klamm_reassignment_list {
    struct arena arena;
    ARRAY(klamm_reassignment) items;
};

size_t klamm_reassignment_list_count(const klamm_reassignment_list *list) {
    return list ? list->items.count : 0;
}

const klamm_reassignment *klamm_reassignment_list_get(const klamm_reassignment_list *list,
                                                      size_t index) {
    return index < klamm_reassignment_list_count(list) ? &list->items.items[index] : NULL;
}

void klamm_reassignment_list_free(klamm_reassignment_list *list) {
    if (!list)
        return;
    ARRAY_FREE(&list->items);
    arena_free(&list->arena);
    free(list);
}

/* The partition's replicas but for some. */
static const int32_t *leave_out(const struct list_partition_reassignments_response_partition *from,
                                const int32_t *ids, int32_t id_count, struct arena *arena,
                                uint32_t *count) {
    int32_t *kept = ARENA_ARRAY(arena, int32_t, from->replica_count);
    for (int32_t i = 0; i < from->replica_count; i++) {
        int32_t j = 0;
        while (j < id_count && ids[j] != from->replicas[i])
            j++;
        if (j == id_count)
            kept[(*count)++] = from->replicas[i];
    }
    return kept;
}

static void publish_reassignments(const struct list_partition_reassignments_response_topic *topic,
                                  klamm_reassignment_list *list) {
    for (int32_t i = 0; i < topic->partition_count; i++) {
        const struct list_partition_reassignments_response_partition *found = &topic->partitions[i];
        klamm_reassignment next = {.partition = found->partition_index, .topic = topic->name};
        next.from = leave_out(found, found->adding_replicas, found->adding_replica_count,
                              &list->arena, &next.from_count);
        next.to = leave_out(found, found->removing_replicas, found->removing_replica_count,
                            &list->arena, &next.to_count);
        ARRAY_PUSH(&list->items, next);
    }
}

static bool check_listed(const void *reply, struct err *err) {
    const struct list_partition_reassignments_response *response = reply;
    return client_check_code(response->error_code, response->error_message, err);
}

klamm_error *klamm_admin_list_reassignments(klamm_admin *admin, const klamm_call_options *options,
                                            klamm_reassignment_list **list) {
    struct operation operation = {0};
    struct list_partition_reassignments_request request =
        list_partition_reassignments_request_defaults;
    struct list_partition_reassignments_response response = {0};
    struct operation_request sent = {
        {EXCHANGE(list_partition_reassignments, 0, 0, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = true,
        .check = check_listed};
    if (list)
        *list = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", list) &&
              operation_run(&operation, &sent);
    if (ok) {
        *list = memory_copy(&(klamm_reassignment_list){operation.arena}, sizeof(**list));
        operation.arena = (struct arena){0};
        for (int32_t i = 0; i < response.topic_count; i++)
            publish_reassignments(&response.topics[i], *list);
    }
    return operation_end(&operation, ok);
}

/* Electing */

static bool check_elected(const void *reply, struct err *err) {
    const struct elect_leaders_response *response = reply;
    return client_check_code(response->error_code, NULL, err);
}

static bool elect(struct operation *operation, klamm_election election, klamm_outcome_list *list) {
    int32_t count = (int32_t)list->items.count;
    struct elect_leaders_request request = {
        .election_type = (int8_t)election,
        .topic_partitions = elect_leaders_request_topic_new(&operation->arena, count),
        .timeout_ms = operation_time_left_ms(operation),
    };
    int32_t *indexes = ARENA_ARRAY(&operation->arena, int32_t, count);
    for (int32_t i = 0; i < count; i++) {
        if (outcomes_start_topic(list, i))
            request.topic_partitions[request.topic_partition_count++] =
                (struct elect_leaders_request_topic){list->items.items[i].name, &indexes[i]};
        request.topic_partitions[request.topic_partition_count - 1].partition_count++;
        indexes[i] = list->items.items[i].partition;
    }
    struct elect_leaders_response response;
    struct operation_request sent = {{EXCHANGE(elect_leaders, 1, 2, &request, &response)},
                                     TO_CONTROLLER,
                                     .is_repeatable = true,
                                     .check = check_elected};
    if (!operation_run(operation, &sent))
        return false;
    for (int32_t i = 0; i < response.replica_election_result_count; i++) {
        const struct elect_leaders_response_topic *topic = &response.replica_election_results[i];
        for (int32_t j = 0; j < topic->partition_result_count; j++) {
            const struct elect_leaders_response_partition *result = &topic->partition_result[j];
            int code = result->error_code == ELECTION_NOT_NEEDED ? NO_ERROR : result->error_code;
            outcomes_answer(list, topic->topic, result->partition_id, code, result->error_message);
        }
    }
    return true;
}

klamm_error *klamm_admin_elect_leaders(klamm_admin *admin, klamm_election election,
                                       const klamm_topic_partition *partitions, size_t count,
                                       const klamm_call_options *options,
                                       klamm_outcome_list **outcomes) {
    struct operation operation = {0};
    klamm_outcome_list *list = NEW(klamm_outcome_list);
    bool ok = operation_begin_call(&operation, admin, options) &&
              (election == KLAMM_ELECTION_PREFERRED || election == KLAMM_ELECTION_UNCLEAN ||
               fail(&operation.err, INVALID_REQUEST, "there is no klamm_election %d", election)) &&
              outcomes_expect_partitions(list, &operation, partitions, count) &&
              (count == 0 || elect(&operation, election, list));
    return outcomes_end_take(list, &operation, ok, outcomes);
}
