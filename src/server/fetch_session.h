/* server/fetch_session.h: incremental fetch (KIP-227). A session remembers the partitions that a
 * client reads and what it was last told of each, so that neither side repeats what is unchanged.
 * A client that cannot have one just keeps sending full requests. Threads: any. */
#pragma once

#include "base/rng.h"
#include "schema/fetch.h"

/* Over all sessions; each takes about 150 bytes. */
enum { MAX_SESSION_PARTITIONS = 2 * 1000 * 1000 };

struct fetch_sessions;

struct fetch_sessions *fetch_sessions_new(int32_t max_count);
/* Takes NULL. */
void fetch_sessions_free(struct fetch_sessions *sessions);

/* One partition to read. From v13 on its topic has only an id, and before only a name. */
struct fetch_target {
    const char *topic_name;
    struct uuid topic_id;
    int32_t index, leader_epoch, last_fetched_epoch, max_bytes;
    int64_t offset;
};

/* What one request stands for. It lives in the request's arena, which also holds its session. */
struct fetch_plan {
    struct fetch_target *targets;
    int32_t target_count;
    struct fetch_session *session; /* May be null. */
    int32_t session_id;
    bool is_incremental;
};

/* Opens, continues or closes a session as the request says. Fails with FETCH_SESSION_ID_NOT_FOUND,
 * INVALID_FETCH_SESSION_EPOCH or FETCH_SESSION_TOPIC_ID_ERROR. */
MUST_USE bool fetch_sessions_plan(struct fetch_sessions *sessions, const struct fetch_request *in,
                                  int version, int64_t now_ms, struct rng *rng, struct arena *arena,
                                  struct fetch_plan *plan, struct err *err);

/* For each target, as the reply is sent: notes the result, and says if the reply must include it.
 */
bool fetch_plan_report(const struct fetch_plan *plan, const struct fetch_target *target,
                       const struct fetch_response_partition *result);
