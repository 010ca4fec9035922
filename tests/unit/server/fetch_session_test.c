#include "server/fetch_session.h"
#include "support/test.h"

static void free_sessions(void *sessions) { fetch_sessions_free(sessions); }

static struct fetch_sessions *cache_of(struct test *t, int32_t slots) {
    struct fetch_sessions *sessions = fetch_sessions_new(slots);
    arena_defer(t->arena, free_sessions, sessions);
    return sessions;
}

/* The session id of the reply to a fetch of one partition, or -1 for an error. */
static int32_t fetch(struct test *t, struct fetch_sessions *sessions, int32_t id, int32_t epoch,
                     int64_t now_ms) {
    struct fetch_request *in = fetch_request_new(t->arena);
    in->session_id = id;
    in->session_epoch = epoch;
    in->topics = fetch_request_topic_new(t->arena, in->topic_count = 1);
    in->topics->partitions = fetch_request_partition_new(t->arena, in->topics->partition_count = 1);
    struct fetch_plan plan;
    if (!fetch_sessions_plan(sessions, in, 12, now_ms, t->rng, t->arena, &plan, t->err))
        return -1;
    EXPECT_INT(plan.target_count, 1);
    return plan.session_id;
}

TEST(fetch_session, a_full_cache_gives_up_only_a_session_that_has_been_idle_for_two_minutes) {
    struct fetch_sessions *sessions = cache_of(t, 2);
    int32_t busy = fetch(t, sessions, 0, 0, 0), idle = fetch(t, sessions, 0, 0, 1);
    EXPECT(busy > 0 && idle > 0);
    EXPECT_INT(fetch(t, sessions, busy, 1, MINUTE_MS), busy);
    EXPECT_INT(fetch(t, sessions, 0, 0, 2 * MINUTE_MS), 0);
    EXPECT(fetch(t, sessions, 0, 0, 2 * MINUTE_MS + 1) > 0);
    EXPECT_INT(fetch(t, sessions, busy, 2, 3 * MINUTE_MS), busy);
    EXPECT_ERROR(fetch(t, sessions, idle, 1, 3 * MINUTE_MS) >= 0, FETCH_SESSION_ID_NOT_FOUND,
                 "there is no session");
}

TEST(fetch_session, a_new_last_stable_offset_is_reported_once) {
    struct fetch_sessions *sessions = cache_of(t, 1);
    struct fetch_request *in = fetch_request_new(t->arena);
    in->session_id = fetch(t, sessions, 0, 0, 0);
    in->session_epoch = 1;
    struct fetch_plan plan;
    EXPECT_OK(fetch_sessions_plan(sessions, in, 12, 0, t->rng, t->arena, &plan, t->err));
    struct fetch_response_partition result = fetch_response_partition_defaults;
    result.high_watermark = 9;
    for (result.last_stable_offset = 3; result.last_stable_offset < 5;
         result.last_stable_offset++) {
        EXPECT(fetch_plan_report(&plan, plan.targets, &result));
        EXPECT(!fetch_plan_report(&plan, plan.targets, &result));
    }
}
