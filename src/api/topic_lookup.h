/* api/topic_lookup.h: finding the topic that a request names, if the caller may know of it. */
#pragma once

#include "server/request.h"

/* By id if `name` is null. Fails with TOPIC_AUTHORIZATION_FAILED, which for a name comes first so
 * as not to give away whether it exists, or with UNKNOWN_TOPIC_OR_PARTITION or UNKNOWN_TOPIC_ID. */
MUST_USE const struct hosted_topic *request_find_topic(const struct request *req,
                                                       enum acl_operation operation,
                                                       const char *name, struct uuid id,
                                                       struct err *err);

/* The same for one partition of a named topic. */
MUST_USE struct partition *request_find_partition(const struct request *req,
                                                  enum acl_operation operation, const char *name,
                                                  int32_t index, struct err *err);
