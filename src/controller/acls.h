/* controller/acls.h: adding and removing ACLs. */
#pragma once

#include "base/array.h"
#include "controller/controller.h"

enum {
    MAX_ACLS = 1000 * 1000,
    MAX_ACL_TEXT_BYTES = 256 * 1024 * 1024, /* Their names, principals and hosts together. */
    /* Between a request's filters, which bounds how long it holds up the controller. */
    MAX_ACLS_SEARCHED = 5 * MAX_ACLS,
};

/* One that exists is left as it is. Fails with INVALID_REQUEST, with POLICY_VIOLATION at a limit,
 * or with UNSUPPORTED_VERSION below ACCESS_LEVEL. */
MUST_USE bool controller_create_acl(const struct controller *controller, const struct acl *acl,
                                    struct controller_step *step, struct err *err);

/* What one request has removed so far. Starts zeroed; free it with acl_removal_free(). */
struct acl_removal {
    ARRAY(const struct acl *) matches; /* Borrowed from the controller, filter after filter. */
    size_t searched_count;
};

/* Adds what the filter matches to the removal, and emits the records; or does neither. Replay them
 * after the last filter, so that each filter reports all that it matches, as in Kafka. */
MUST_USE bool controller_remove_acls(const struct controller *controller, const struct acl *filter,
                                     struct acl_removal *removal, struct controller_step *step,
                                     struct err *err);
void acl_removal_free(struct acl_removal *removal);
