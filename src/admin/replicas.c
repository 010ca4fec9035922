/* libklamm's calls about where replicas are, and where they are to be. */
#include "admin/operation.h"
#include "base/text.h"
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
        .struct_size = sizeof(folder),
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
            klamm_stored_replica replica = {sizeof(replica), found->partition_index,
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

static int compare_assignments(const void *a, const void *b) {
    return strcmp(((const klamm_assignment *)a)->topic, ((const klamm_assignment *)b)->topic);
}

/* A copy in which each topic's are side by side, or NULL. */
static const klamm_assignment *gather(struct operation *operation,
                                      const klamm_assignment *assignments, size_t count) {
    bool ok = operation_check_array(operation, "the array of assignments", assignments, count);
    klamm_assignment *sorted = ARENA_ARRAY(&operation->arena, klamm_assignment, ok ? count : 0);
    for (size_t i = 0; ok && i < count; i++) {
        sorted[i] = assignments[i];
        ok = operation_check_text(operation, "a topic's name", sorted[i].topic) &&
             operation_check_array(operation, "a list of replicas", sorted[i].replicas,
                                   sorted[i].replica_count);
    }
    if (ok)
        array_sort(sorted, count, sizeof(*sorted), compare_assignments);
    return ok ? sorted : NULL;
}

static bool starts_topic(const klamm_assignment *sorted, size_t index) {
    return index == 0 || !text_equal(sorted[index].topic, sorted[index - 1].topic);
}

static bool check_reassigned(const void *reply, struct err *err) {
    const struct alter_partition_reassignments_response *response = reply;
    for (int32_t i = 0; i < response->response_count; i++) {
        const struct alter_partition_reassignments_response_topic *topic = &response->responses[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            const struct alter_partition_reassignments_response_partition *result =
                &topic->partitions[j];
            if (result->error_code != NO_REASSIGNMENT_IN_PROGRESS &&
                !client_check_code(result->error_code, result->error_message, err))
                return err_prefix(err, "%s-%d", topic->name, result->partition_index);
        }
    }
    return client_check_code(response->error_code, response->error_message, err);
}

static bool reassign(struct operation *operation, const klamm_assignment *sorted, size_t count) {
    struct alter_partition_reassignments_request request = {
        .timeout_ms = operation_time_left_ms(operation),
        .allow_replication_factor_change = true,
        .topics =
            alter_partition_reassignments_request_topic_new(&operation->arena, (int32_t)count),
    };
    struct alter_partition_reassignments_request_partition *partitions =
        alter_partition_reassignments_request_partition_new(&operation->arena, (int32_t)count);
    for (size_t i = 0; i < count; i++) {
        if (starts_topic(sorted, i))
            request.topics[request.topic_count++] =
                (struct alter_partition_reassignments_request_topic){sorted[i].topic,
                                                                     &partitions[i]};
        request.topics[request.topic_count - 1].partition_count++;
        partitions[i] = (struct alter_partition_reassignments_request_partition){
            sorted[i].partition, (int32_t *)sorted[i].replicas,
            sorted[i].replicas ? (int32_t)sorted[i].replica_count : -1};
    }
    struct alter_partition_reassignments_response response;
    struct operation_request sent = {
        {EXCHANGE(alter_partition_reassignments, 0, 1, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = true,
        .check = check_reassigned};
    return operation_run(operation, &sent);
}

klamm_error *klamm_admin_reassign(klamm_admin *admin, const klamm_assignment *assignments,
                                  size_t count, const klamm_call_options *options) {
    struct operation operation = {0};
    const klamm_assignment *sorted = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              (sorted = gather(&operation, assignments, count)) &&
              (count == 0 || reassign(&operation, sorted, count));
    return operation_end(&operation, ok);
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
        klamm_reassignment next = {sizeof(next), found->partition_index, .topic = topic->name};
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
    for (int32_t i = 0; i < response->replica_election_result_count; i++) {
        const struct elect_leaders_response_topic *topic = &response->replica_election_results[i];
        for (int32_t j = 0; j < topic->partition_result_count; j++) {
            const struct elect_leaders_response_partition *result = &topic->partition_result[j];
            if (result->error_code != ELECTION_NOT_NEEDED &&
                result->error_code != PREFERRED_LEADER_NOT_AVAILABLE &&
                !client_check_code(result->error_code, result->error_message, err))
                return err_prefix(err, "%s-%d", topic->topic, result->partition_id);
        }
    }
    return client_check_code(response->error_code, NULL, err);
}

static bool elect(struct operation *operation, const klamm_assignment *sorted, size_t count) {
    struct elect_leaders_request request = {
        .topic_partitions = elect_leaders_request_topic_new(&operation->arena, (int32_t)count),
        .timeout_ms = operation_time_left_ms(operation),
    };
    int32_t *indexes = ARENA_ARRAY(&operation->arena, int32_t, count);
    for (size_t i = 0; i < count; i++) {
        if (starts_topic(sorted, i))
            request.topic_partitions[request.topic_partition_count++] =
                (struct elect_leaders_request_topic){sorted[i].topic, &indexes[i]};
        request.topic_partitions[request.topic_partition_count - 1].partition_count++;
        indexes[i] = sorted[i].partition;
    }
    struct elect_leaders_response response;
    struct operation_request sent = {{EXCHANGE(elect_leaders, 0, 2, &request, &response)},
                                     TO_CONTROLLER,
                                     .is_repeatable = true,
                                     .check = check_elected};
    return operation_run(operation, &sent);
}

klamm_error *klamm_admin_elect_preferred_leaders(klamm_admin *admin,
                                                 const klamm_assignment *partitions, size_t count,
                                                 const klamm_call_options *options) {
    struct operation operation = {0};
    const klamm_assignment *sorted = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              (sorted = gather(&operation, partitions, count)) &&
              (count == 0 || elect(&operation, sorted, count));
    return operation_end(&operation, ok);
}
