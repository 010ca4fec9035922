/* libklamm's calls that list, describe and delete groups. */
#include "admin/described.h"
#include "admin/outcomes.h"
#include "base/text.h"
#include "schema/delete_groups.h"
#include "schema/list_groups.h"

#include <strings.h>

struct klamm_group_list {
    ARRAY(klamm_group *) groups;
};

size_t klamm_group_list_count(const klamm_group_list *list) {
    return list ? list->groups.count : 0;
}

const klamm_group *klamm_group_list_get(const klamm_group_list *list, size_t index) {
    return index < klamm_group_list_count(list) ? list->groups.items[index] : NULL;
}

static void empty_list(klamm_group_list *list) {
    for (size_t i = 0; i < list->groups.count; i++)
        klamm_group_free(list->groups.items[i]);
    ARRAY_FREE(&list->groups);
}

void klamm_group_list_free(klamm_group_list *list) {
    if (list)
        empty_list(list);
    free(list);
}

static klamm_group_options unknown_group(const char *id) {
    return (klamm_group_options){.id = id, .epoch = -1, .assignment_epoch = -1, .coordinator = -1};
}

/* Listing */

static klamm_group_type type_named(const char *name) {
    for (klamm_group_type type = KLAMM_GROUP_CLASSIC; type <= KLAMM_GROUP_STREAMS; type++) {
        if (strcasecmp(name, klamm_group_type_name(type)) == 0)
            return type;
    }
    return *name ? KLAMM_GROUP_UNKNOWN : KLAMM_GROUP_CLASSIC; /* An old broker has no other. */
}

static bool list_on_broker(struct operation *operation, int32_t broker_id, klamm_group_list *list) {
    struct list_groups_request request = list_groups_request_defaults;
    struct list_groups_response response;
    struct arena arena = {0};
    struct exchange exchange = {EXCHANGE(list_groups, 0, 5, &request, &response), .arena = &arena};
    bool ok = client_call(operation->client, broker_id, &exchange, operation->retry.deadline_ms,
                          &operation->err) &&
              client_check_code(response.error_code, NULL, &operation->err);
    for (int32_t i = 0; ok && i < response.group_count; i++) {
        klamm_group_options options = unknown_group(response.groups[i].group_id);
        options.type = (int32_t)type_named(response.groups[i].group_type);
        options.state = response.groups[i].group_state;
        options.protocol_type = response.groups[i].protocol_type;
        options.coordinator = broker_id;
        ARRAY_PUSH(&list->groups, description_new(&options));
    }
    arena_free(&arena);
    return ok || err_prefix(&operation->err, "listing the groups of broker %d", broker_id);
}

static int compare_groups(const void *a, const void *b) {
    return strcmp((*(klamm_group *const *)a)->id, (*(klamm_group *const *)b)->id);
}

/* A group that is moving may have been listed by two brokers. */
static void sort_without_repeats(klamm_group_list *list) {
    ARRAY_SORT(&list->groups, compare_groups);
    size_t kept = 0;
    for (size_t i = 0; i < list->groups.count; i++) {
        klamm_group *group = list->groups.items[i];
        if (kept > 0 && text_equal(group->id, list->groups.items[kept - 1]->id))
            klamm_group_free(group);
        else
            list->groups.items[kept++] = group;
    }
    list->groups.count = kept;
}

/* After any trouble it starts again, since groups may have moved to a broker that was asked. */
static bool list_groups(struct operation *operation, klamm_group_list *list) {
    bool ok;
    do {
        struct metadata_response metadata;
        if (!operation_metadata(operation, &(struct text_list){0}, &metadata))
            return false;
        empty_list(list);
        ok = true;
        for (int32_t i = 0; ok && i < metadata.broker_count; i++)
            ok = list_on_broker(operation, metadata.brokers[i].node_id, list);
    } while (!ok && client_retry(operation->client, &operation->retry, &operation->err));
    sort_without_repeats(list);
    return ok;
}

static klamm_error *end_take(klamm_group_list *list, struct operation *operation, bool ok,
                             klamm_group_list **result) {
    if (result)
        *result = ok ? list : NULL;
    if (!ok || !result)
        klamm_group_list_free(list);
    return operation_end(operation, ok);
}

klamm_error *klamm_admin_list_groups(klamm_admin *admin, const klamm_call_options *options,
                                     klamm_group_list **list) {
    struct operation operation = {0};
    klamm_group_list *found = NEW(klamm_group_list);
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", list) &&
              list_groups(&operation, found);
    return end_take(found, &operation, ok, list);
}

/* Describing. Each type of group has an API of its own, which does not find the other types. */

static bool ask(struct operation *operation, struct group_route *route, struct exchange exchange,
                bool (*check)(const void *response, struct err *err)) {
    struct operation_request request = {exchange, .is_repeatable = true, .check = check};
    return operation_run_for_group(operation, route, &request);
}

static bool check_classic(const void *reply, struct err *err) {
    const struct describe_groups_response *response = reply;
    const struct describe_groups_response_group *group = response->groups;
    return operation_check_result_count(response->group_count, err) &&
           client_check_code(group->error_code, group->error_message, err) &&
           (!text_equal(group->group_state, "Dead") ||
            client_check_code(GROUP_ID_NOT_FOUND, NULL, err));
}

static klamm_group *ask_classic(struct operation *operation, struct group_route *route) {
    struct describe_groups_request request = {.groups = &route->group_id, .group_count = 1};
    struct describe_groups_response response;
    struct exchange exchange = {EXCHANGE(describe_groups, 0, 6, &request, &response)};
    return ask(operation, route, exchange, check_classic) ? described_classic(response.groups)
                                                          : NULL;
}

static bool check_consumer(const void *reply, struct err *err) {
    const struct consumer_group_describe_response *response = reply;
    return operation_check_result_count(response->group_count, err) &&
           client_check_code(response->groups->error_code, response->groups->error_message, err);
}

static klamm_group *ask_consumer(struct operation *operation, struct group_route *route) {
    struct consumer_group_describe_request request = {.group_ids = &route->group_id,
                                                      .group_id_count = 1};
    struct consumer_group_describe_response response;
    struct exchange exchange = {EXCHANGE(consumer_group_describe, 0, 1, &request, &response)};
    return ask(operation, route, exchange, check_consumer) ? described_consumer(response.groups)
                                                           : NULL;
}

static bool check_share(const void *reply, struct err *err) {
    const struct share_group_describe_response *response = reply;
    return operation_check_result_count(response->group_count, err) &&
           client_check_code(response->groups->error_code, response->groups->error_message, err);
}

static klamm_group *ask_share(struct operation *operation, struct group_route *route) {
    struct share_group_describe_request request = {.group_ids = &route->group_id,
                                                   .group_id_count = 1};
    struct share_group_describe_response response;
    struct exchange exchange = {EXCHANGE(share_group_describe, 1, 1, &request, &response)};
    return ask(operation, route, exchange, check_share) ? described_share(response.groups) : NULL;
}

static bool check_streams(const void *reply, struct err *err) {
    const struct streams_group_describe_response *response = reply;
    return operation_check_result_count(response->group_count, err) &&
           client_check_code(response->groups->error_code, response->groups->error_message, err);
}

static klamm_group *ask_streams(struct operation *operation, struct group_route *route) {
    struct streams_group_describe_request request = {.group_ids = &route->group_id,
                                                     .group_id_count = 1};
    struct streams_group_describe_response response;
    struct exchange exchange = {EXCHANGE(streams_group_describe, 0, 1, &request, &response)};
    return ask(operation, route, exchange, check_streams) ? described_streams(response.groups)
                                                          : NULL;
}

static klamm_group *describe_group(struct operation *operation, const char *id) {
    /* The last is for a classic group that became a consumer group between the first two. */
    static klamm_group *(*const questions[])(struct operation *, struct group_route *) = {
        ask_consumer, ask_classic, ask_share, ask_streams, ask_consumer};
    struct group_route route = {operation->client, id};
    struct err *err = &operation->err;
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        klamm_group *group = questions[i](operation, &route);
        arena_free(&operation->arena);
        if (group) {
            group->coordinator = route.broker_id;
            return group;
        }
        if (err->code != GROUP_ID_NOT_FOUND && err->code != UNSUPPORTED_VERSION) {
            err_add_context(err, "group '%s'", id);
            break;
        }
        err_set(err, GROUP_ID_NOT_FOUND, "group '%s' does not exist", id);
    }
    klamm_group_options options = unknown_group(id);
    klamm_group *group = description_new(&options);
    group->error = item_error_new(&group->arena, err);
    return group;
}

/* So that a cluster which is out of reach fails the call, rather than each group in turn. */
static bool reach_cluster(struct operation *operation) {
    struct metadata_response metadata;
    return operation_metadata(operation, &(struct text_list){0}, &metadata);
}

klamm_error *klamm_admin_describe_groups(klamm_admin *admin, const char *const *ids, size_t count,
                                         const klamm_call_options *options,
                                         klamm_group_list **list) {
    struct operation operation = {0};
    klamm_group_list *found = NEW(klamm_group_list);
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", list) &&
              operation_check_array(&operation, "the array of ids", ids, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = operation_check_text(&operation, "a group's id", ids[i]);
    ok = ok && reach_cluster(&operation);
    for (size_t i = 0; ok && i < count; i++)
        ARRAY_PUSH(&found->groups, describe_group(&operation, ids[i]));
    return end_take(found, &operation, ok, list);
}

/* Deleting */

static bool check_deleted(const void *reply, struct err *err) {
    const struct delete_groups_response *response = reply;
    return operation_check_result_count(response->result_count, err) &&
           operation_check_group_code(response->results->error_code,
                                      response->results->error_message, err);
}

static bool delete_group(struct operation *operation, const char *id) {
    struct group_route route = {operation->client, id};
    struct delete_groups_request request = {&id, 1};
    struct delete_groups_response response;
    struct operation_request sent = {{EXCHANGE(delete_groups, 0, 3, &request, &response)},
                                     .check = check_deleted};
    return operation_run_for_group(operation, &route, &sent);
}

klamm_error *klamm_admin_delete_groups(klamm_admin *admin, const char *const *ids, size_t count,
                                       const klamm_call_options *options,
                                       klamm_outcome_list **outcomes) {
    struct operation operation = {0};
    klamm_outcome_list *list = NEW(klamm_outcome_list);
    bool ok = operation_begin_call(&operation, admin, options) &&
              outcomes_expect_names(list, &operation, ids, count) && reach_cluster(&operation);
    for (size_t i = 0; ok && i < list->items.count; i++) {
        klamm_outcome *outcome = &list->items.items[i];
        if (delete_group(&operation, outcome->name))
            outcomes_settle(list, outcome, NO_ERROR, NULL);
        else
            outcomes_fail(list, outcome, &operation.err);
    }
    return outcomes_end_take(list, &operation, ok, outcomes);
}
