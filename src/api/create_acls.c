#include "schema/create_acls.h"

#include "api/acl_changes.h"
#include "api/handlers.h"
#include "controller/acls.h"

static bool create(struct controller_call *call, const struct create_acls_request_creation *in,
                   struct err *err) {
    struct acl acl = {in->resource_type,  in->resource_name, in->resource_pattern_type,
                      in->principal,      in->host,          in->operation,
                      in->permission_type};
    size_t count_before = acls_count(&call->controller->image.acls);
    bool ok = controller_create_acl(call->controller, &acl, &call->step, err);
    controller_call_settle(call, true);
    if (acls_count(&call->controller->image.acls) > count_before)
        acl_changes_log(call, "adds", &acl);
    return ok;
}

struct create_acls_response *decide_create_acls(struct controller_call *call,
                                                const struct create_acls_request *in) {
    struct create_acls_response *out = create_acls_response_new(&call->arena);
    out->results = create_acls_response_result_new(&call->arena, in->creation_count);
    out->result_count = in->creation_count;
    struct err err;
    bool is_admitted = acl_changes_admit(call, in->creation_count, &err);
    const char *refusal = is_admitted ? NULL : arena_text(&call->arena, err.message);
    for (int32_t i = 0; i < in->creation_count; i++)
        if (!is_admitted || !create(call, &in->creations[i], &err))
            out->results[i] = (struct create_acls_response_result){
                (int16_t)err.code, refusal ? refusal : arena_text(&call->arena, err.message)};
    return out;
}
