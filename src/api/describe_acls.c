#include "schema/describe_acls.h"

#include "api/handlers.h"
#include "base/text.h"

struct matches {
    ARRAY(const struct acl *) acls;
    int32_t pattern_count;
};

static bool starts_pattern(const struct matches *matches, size_t index) {
    if (index == 0)
        return true;
    const struct acl *a = matches->acls.items[index - 1], *b = matches->acls.items[index];
    return a->resource_type != b->resource_type || a->pattern_type != b->pattern_type ||
           !text_equal(a->name, b->name);
}

static bool gather(void *context, const struct acl_state *state) {
    struct matches *matches = context;
    ARRAY_PUSH(&matches->acls, &state->acl);
    matches->pattern_count += starts_pattern(matches, matches->acls.count - 1);
    return true;
}

static void describe(struct request *req, const struct acl *filter,
                     struct describe_acls_response *out) {
    struct matches matches = {0};
    acls_search(&request_view(req)->image.acls, filter, gather, &matches);
    struct describe_acls_response_acl *entries =
        describe_acls_response_acl_new(req->arena, (int32_t)matches.acls.count);
    out->error_message = NULL;
    out->resources = describe_acls_response_resource_new(req->arena, matches.pattern_count);
    for (size_t i = 0; i < matches.acls.count; i++) {
        const struct acl *acl = matches.acls.items[i];
        if (starts_pattern(&matches, i))
            out->resources[out->resource_count++] = (struct describe_acls_response_resource){
                acl->resource_type, acl->name, acl->pattern_type, &entries[i]};
        out->resources[out->resource_count - 1].acl_count++;
        entries[i] = (struct describe_acls_response_acl){acl->principal, acl->host, acl->operation,
                                                         acl->permission};
    }
    ARRAY_FREE(&matches.acls);
}

/* Only a super user gets this far on a controller that is starting. */
static bool check_is_loaded(const struct view *view, struct err *err) {
    return *view->image.cluster_id ||
           fail(err, BROKER_NOT_AVAILABLE, "node %d has no metadata yet", view->config->node_id);
}

void handle_describe_acls(struct request *req, const struct describe_acls_request *in) {
    struct describe_acls_response *out = describe_acls_response_new(req->arena);
    struct acl filter = {in->resource_type_filter, in->resource_name_filter,
                         in->pattern_type_filter,  in->principal_filter,
                         in->host_filter,          in->operation,
                         in->permission_type};
    struct err err;
    if (request_authorize(req, ACL_DESCRIBE, CLUSTER_RESOURCE, &err) &&
        check_has_authorizer(request_view(req)->config, &err) &&
        check_is_loaded(request_view(req), &err) && acl_check_filter(&filter, &err)) {
        describe(req, &filter, out);
    } else {
        out->error_code = (int16_t)err.code;
        out->error_message = err.message;
    }
    request_reply(req, out);
}
