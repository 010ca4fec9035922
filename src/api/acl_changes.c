#include "api/acl_changes.h"

#include "base/logger.h"

bool acl_changes_admit(const struct controller_call *call, int32_t count, struct err *err) {
    return controller_call_authorize(call, ACL_ALTER, CLUSTER_RESOURCE, err) &&
           check_has_authorizer(call->controller->config, err) &&
           (count <= ACL_MAX_PER_REQUEST ||
            fail(err, POLICY_VIOLATION, "the request has %d ACLs or filters, but may have %d",
                 count, ACL_MAX_PER_REQUEST));
}

void acl_changes_log(const struct controller_call *call, const char *verb, const struct acl *acl) {
    LOG_INFO("%.300s %s the ACL: %s %s on %s %s '%.300s' to %.300s from %s", call->principal.name,
             verb, acl_permission_name(acl->permission), acl_operation_name(acl->operation),
             acl_pattern_type_name(acl->pattern_type), acl_resource_type_name(acl->resource_type),
             acl->name, acl->principal, acl->host);
}
