#include "schema/delete_acls.h"

#include "api/acl_changes.h"
#include "api/handlers.h"
#include "controller/acls.h"

static bool delete_matching(struct controller_call *call,
                            const struct delete_acls_request_filter *in,
                            struct acl_removal *removal,
                            struct delete_acls_response_filter_result *out, struct err *err) {
    struct acl filter = {in->resource_type_filter, in->resource_name_filter,
                         in->pattern_type_filter,  in->principal_filter,
                         in->host_filter,          in->operation,
                         in->permission_type};
    size_t first = removal->matches.count;
    if (!controller_remove_acls(call->controller, &filter, removal, &call->step, err))
        return false;
    struct arena *arena = &call->arena;
    out->error_message = NULL;
    out->matching_acls =
        delete_acls_response_matching_acl_new(arena, (int32_t)(removal->matches.count - first));
    for (size_t i = first; i < removal->matches.count; i++) {
        const struct acl *acl = removal->matches.items[i];
        acl_changes_log(call, "removes", acl);
        out->matching_acls[out->matching_acl_count++] = (struct delete_acls_response_matching_acl){
            .resource_type = acl->resource_type,
            .resource_name = arena_text(arena, acl->name),
            .pattern_type = acl->pattern_type,
            .principal = arena_text(arena, acl->principal),
            .host = arena_text(arena, acl->host),
            .operation = acl->operation,
            .permission_type = acl->permission,
        };
    }
    return true;
}

struct delete_acls_response *decide_delete_acls(struct controller_call *call,
                                                const struct delete_acls_request *in) {
    struct delete_acls_response *out = delete_acls_response_new(&call->arena);
    out->filter_results = delete_acls_response_filter_result_new(&call->arena, in->filter_count);
    out->filter_result_count = in->filter_count;
    struct acl_removal removal = {0};
    struct err err;
    bool is_admitted = acl_changes_admit(call, in->filter_count, &err);
    const char *refusal = is_admitted ? NULL : arena_text(&call->arena, err.message);
    for (int32_t i = 0; i < in->filter_count; i++) {
        struct delete_acls_response_filter_result *result = &out->filter_results[i];
        if (!is_admitted || !delete_matching(call, &in->filters[i], &removal, result, &err))
            *result = (struct delete_acls_response_filter_result){
                (int16_t)err.code, refusal ? refusal : arena_text(&call->arena, err.message)};
    }
    acl_removal_free(&removal);
    controller_call_settle(call, true);
    return out;
}
