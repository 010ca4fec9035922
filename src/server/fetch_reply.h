/* server/fetch_reply.h: puts together the reply to a Fetch, a consumer's or a follower's.
 * Threads: the request's loop. */
#pragma once

#include "schema/fetch.h"
#include "server/long_poll.h"
#include "server/request.h"

struct fetch_reply {
    struct request *req;
    struct fetch_response *out;
    struct fetch_response_partition *next;
};

/* The most record bytes that the reply may hold, beyond a first batch. */
int32_t fetch_limit_bytes(const struct view *view, int32_t wanted_bytes);
/* Takes the range's descriptor, and makes it the records of a reply that lasts no longer than the
 * arena. */
MUST_USE bool fetch_attach_records(struct arena *arena, struct log_range range,
                                   struct records *records, struct err *err);

struct fetch_reply fetch_reply_begin(struct request *req, int32_t session_id,
                                     int32_t max_partition_count);
/* What was read of one partition, for fetch_reply_add(). It takes the part's range. */
struct fetch_response_partition fetch_reply_result(const struct fetch_reply *reply, int32_t index,
                                                   const struct poll_part *part);
/* The name is borrowed until the reply is sent. */
void fetch_reply_add(struct fetch_reply *reply, const char *topic_name, struct uuid topic_id,
                     const struct fetch_response_partition *result);
