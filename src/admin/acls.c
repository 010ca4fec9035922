/* libklamm's calls about ACLs. */
#include "admin/operation.h"
#include "protocol/acl.h"
#include "schema/create_acls.h"
#include "schema/delete_acls.h"
#include "schema/describe_acls.h"

#include <klamm/acl.h>

struct klamm_acl_list {
    struct arena arena;
    ARRAY(klamm_acl) acls;
};

size_t klamm_acl_list_count(const klamm_acl_list *list) { return list ? list->acls.count : 0; }

const klamm_acl *klamm_acl_list_get(const klamm_acl_list *list, size_t index) {
    return index < klamm_acl_list_count(list) ? &list->acls.items[index] : NULL;
}

void klamm_acl_list_free(klamm_acl_list *list) {
    if (!list)
        return;
    ARRAY_FREE(&list->acls);
    arena_free(&list->arena);
    free(list);
}

static int compare_acls(const void *left, const void *right) {
    const klamm_acl *a = left, *b = right;
    const int orders[] = {
        COMPARE(a->resource, b->resource),     strcmp(a->name, b->name),
        COMPARE(a->pattern, b->pattern),       strcmp(a->principal, b->principal),
        COMPARE(a->permission, b->permission), COMPARE(a->operation, b->operation),
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return strcmp(a->host, b->host);
}

/* Sorts it, drops repeats, and gives it the reply from which it borrows. */
static void finish_list(klamm_acl_list *list, struct operation *operation) {
    ARRAY_SORT(&list->acls, compare_acls);
    klamm_acl *acls = list->acls.items;
    size_t kept = 0;
    for (size_t i = 0; i < list->acls.count; i++)
        if (kept == 0 || compare_acls(&acls[kept - 1], &acls[i]) != 0)
            acls[kept++] = acls[i];
    list->acls.count = kept;
    list->arena = operation->arena;
    operation->arena = (struct arena){0};
}

/* One that does not fit must not wrap round to another meaning. */
static int8_t number_or(int32_t number, int fallback) {
    return (int8_t)(number == 0 ? fallback : MAX(MIN(number, INT8_MAX), INT8_MIN));
}

static bool read_filter(struct operation *operation, const klamm_acl *given, struct acl *filter) {
    *filter = (struct acl){number_or(given->resource, RESOURCE_ANY),
                           given->name,
                           number_or(given->pattern, ACL_ANY_PATTERN),
                           given->principal,
                           given->host,
                           number_or(given->operation, ACL_ANY_OPERATION),
                           number_or(given->permission, ACL_ANY_PERMISSION)};
    const char *const texts[] = {given->name, given->principal, given->host};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i] && !operation_check_text(operation, "a filter's text", texts[i]))
            return false;
    return acl_check_filter(filter, &operation->err);
}

static bool check_items(struct operation *operation, const klamm_acl *items, size_t count) {
    if (count > ACL_MAX_PER_REQUEST)
        return fail(&operation->err, INVALID_REQUEST,
                    "there are %zu ACLs or filters; the limit is %d", count, ACL_MAX_PER_REQUEST);
    return operation_check_array(operation, "the array of ACLs", items, count);
}

/* Listing */

static bool check_described(const void *reply, struct err *err) {
    const struct describe_acls_response *response = reply;
    return client_check_code(response->error_code, response->error_message, err);
}

static bool list_matches(struct operation *operation, const struct acl *filter,
                         klamm_acl_list **result) {
    struct describe_acls_request request = {
        filter->resource_type, filter->name,      filter->pattern_type, filter->principal,
        filter->host,          filter->operation, filter->permission};
    struct describe_acls_response response;
    struct operation_request sent = {
        {EXCHANGE(describe_acls, 1, 3, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = true,
        .check = check_described,
    };
    if (!operation_run(operation, &sent))
        return false;
    klamm_acl_list *list = *result = NEW(klamm_acl_list);
    for (int32_t r = 0; r < response.resource_count; r++) {
        const struct describe_acls_response_resource *resource = &response.resources[r];
        for (int32_t i = 0; i < resource->acl_count; i++) {
            const struct describe_acls_response_acl *entry = &resource->acls[i];
            ARRAY_PUSH(&list->acls,
                       (klamm_acl){entry->principal, entry->host, resource->resource_name,
                                   resource->resource_type, resource->pattern_type,
                                   entry->operation, entry->permission_type});
        }
    }
    finish_list(list, operation);
    return true;
}

klamm_error *klamm_admin_list_acls(klamm_admin *admin, const klamm_acl *filter,
                                   const klamm_call_options *options, klamm_acl_list **list) {
    struct operation operation = {0};
    struct acl wanted;
    if (list)
        *list = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", list) &&
              read_filter(&operation, filter ? filter : &(klamm_acl){0}, &wanted) &&
              list_matches(&operation, &wanted, list);
    return operation_end(&operation, ok);
}

/* Adding */

static bool check_answer_count(int32_t count, int32_t expected, struct err *err) {
    return count == expected ||
           fail(err, UNKNOWN_SERVER_ERROR, "the broker answered with %d results; expected %d",
                count, expected);
}

static bool check_created(const void *reply, struct err *err) {
    const struct create_acls_response *response = reply;
    for (int32_t i = 0; i < response->result_count; i++)
        if (!client_check_code(response->results[i].error_code, response->results[i].error_message,
                               err))
            return false;
    return true;
}

static bool create(struct operation *operation, const klamm_acl *acls, int32_t count) {
    struct create_acls_request request = {
        create_acls_request_creation_new(&operation->arena, count), count};
    for (int32_t i = 0; i < count; i++) {
        const klamm_acl *given = &acls[i];
        bool is_for_cluster = given->resource == KLAMM_ACL_CLUSTER && !given->name;
        struct acl acl = {number_or(given->resource, 0),
                          is_for_cluster ? ACL_CLUSTER_NAME : given->name,
                          number_or(given->pattern, ACL_LITERAL),
                          given->principal,
                          given->host ? given->host : ACL_WILDCARD,
                          number_or(given->operation, 0),
                          number_or(given->permission, ACL_ALLOW)};
        if (!acl_check(&acl, &operation->err))
            return false;
        request.creations[i] = (struct create_acls_request_creation){
            acl.resource_type, acl.name,      acl.pattern_type, acl.principal,
            acl.host,          acl.operation, acl.permission};
    }
    struct create_acls_response response;
    struct operation_request sent = {
        {EXCHANGE(create_acls, 1, 3, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = true,
        .check = check_created,
    };
    return operation_run(operation, &sent) &&
           check_answer_count(response.result_count, count, &operation->err);
}

klamm_error *klamm_admin_create_acls(klamm_admin *admin, const klamm_acl *acls, size_t count,
                                     const klamm_call_options *options) {
    struct operation operation = {0};
    bool ok = operation_begin_call(&operation, admin, options) &&
              check_items(&operation, acls, count) && create(&operation, acls, (int32_t)count);
    return operation_end(&operation, ok);
}

/* Removing */

static bool check_deleted(const void *reply, struct err *err) {
    const struct delete_acls_response *response = reply;
    for (int32_t f = 0; f < response->filter_result_count; f++) {
        const struct delete_acls_response_filter_result *result = &response->filter_results[f];
        if (!client_check_code(result->error_code, result->error_message, err))
            return false;
        for (int32_t i = 0; i < result->matching_acl_count; i++)
            if (!client_check_code(result->matching_acls[i].error_code,
                                   result->matching_acls[i].error_message, err))
                return false;
    }
    return true;
}

static klamm_acl_list *list_removed(struct operation *operation,
                                    const struct delete_acls_response *response) {
    klamm_acl_list *list = NEW(klamm_acl_list);
    for (int32_t f = 0; f < response->filter_result_count; f++) {
        const struct delete_acls_response_filter_result *result = &response->filter_results[f];
        for (int32_t i = 0; i < result->matching_acl_count; i++) {
            const struct delete_acls_response_matching_acl *acl = &result->matching_acls[i];
            ARRAY_PUSH(&list->acls, (klamm_acl){acl->principal, acl->host, acl->resource_name,
                                                acl->resource_type, acl->pattern_type,
                                                acl->operation, acl->permission_type});
        }
    }
    finish_list(list, operation);
    return list;
}

static bool delete_matches(struct operation *operation, const klamm_acl *filters, int32_t count,
                           klamm_acl_list **removed) {
    struct delete_acls_request request = {delete_acls_request_filter_new(&operation->arena, count),
                                          count};
    for (int32_t i = 0; i < count; i++) {
        struct acl filter;
        if (!read_filter(operation, &filters[i], &filter))
            return false;
        request.filters[i] = (struct delete_acls_request_filter){
            filter.resource_type, filter.name,      filter.pattern_type, filter.principal,
            filter.host,          filter.operation, filter.permission};
    }
    struct delete_acls_response response;
    /* A second try would not list what the first removed. */
    struct operation_request sent = {
        {EXCHANGE(delete_acls, 1, 3, &request, &response)},
        TO_CONTROLLER,
        .check = check_deleted,
    };
    if (!operation_run(operation, &sent) ||
        !check_answer_count(response.filter_result_count, count, &operation->err))
        return false;
    if (removed)
        *removed = list_removed(operation, &response);
    return true;
}

klamm_error *klamm_admin_delete_acls(klamm_admin *admin, const klamm_acl *filters, size_t count,
                                     const klamm_call_options *options, klamm_acl_list **removed) {
    struct operation operation = {0};
    if (removed)
        *removed = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              check_items(&operation, filters, count) &&
              delete_matches(&operation, filters, (int32_t)count, removed);
    return operation_end(&operation, ok);
}
