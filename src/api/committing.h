/* api/committing.h: what OffsetCommit and TxnOffsetCommit have in common. The second is handled in
 * the messages of the first. */
#pragma once

#include "server/group_service.h"

/* A response that mirrors the request. A partition has the `refusal`, if that is one, or an
 * error if the client may not commit it. `has_work` is whether any has neither. */
NEVER_NULL struct offset_commit_response *
commit_response_for(struct request *req, const struct offset_commit_request *in, bool has_topic_ids,
                    enum kafka_code refusal, bool *has_work);
/* Gives the code to each partition that has none. */
void commit_response_refuse(struct offset_commit_response *out, enum kafka_code code);
