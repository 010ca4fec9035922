/* api/acl_changes.h: what CreateAcls and DeleteAcls share. */
#pragma once

#include "server/controller_call.h"

/* Whether the caller may change ACLs, and that many at once. It is asked once for a request, whose
 * own changes so cannot cut it short. */
MUST_USE bool acl_changes_admit(const struct controller_call *call, int32_t count, struct err *err);
/* `verb` is such as "adds". */
void acl_changes_log(const struct controller_call *call, const char *verb, const struct acl *acl);
