#include "console/sessions.h"
#include "console/turnstile.h"
#include "support/test.h"

static const char *begun(struct test *t, struct sessions *sessions, const char *user) {
    struct session *session = sessions_begin(sessions, user, &(struct properties){0});
    arena_hold(t->arena, session);
    return session->token;
}

static bool is_live(struct sessions *sessions, const char *token) {
    struct session *session = sessions_find(sessions, token);
    shared_unref(session);
    return session != NULL;
}

TEST(sessions, the_one_idle_for_longest_makes_room) {
    struct sessions *sessions = sessions_new(HOUR_MS);
    const char *tokens[MAX_SESSIONS];
    for (int i = 0; i < MAX_SESSIONS; i++)
        tokens[i] = begun(t, sessions, arena_printf(t->arena, "user-%d", i));
    EXPECT(is_live(sessions, tokens[0]));
    begun(t, sessions, "another");
    for (int i = 0; i < MAX_SESSIONS; i++)
        EXPECT_INT(is_live(sessions, tokens[i]), i != 1);
    sessions_free(sessions);
}

TEST(turnstile, those_beyond_its_room_are_refused_at_their_deadline) {
    struct turnstile turnstile;
    struct turn first, second;
    const struct properties client = {0};
    turnstile_init(&turnstile, 1);
    EXPECT_OK(turnstile_enter(&turnstile, &first, &client, 0, t->err));
    EXPECT_ERROR(turnstile_enter(&turnstile, &second, &client, 0, t->err), REQUEST_TIMED_OUT,
                 "too many");
    turnstile_leave(&turnstile, &first);
    EXPECT_OK(turnstile_enter(&turnstile, &second, &client, 0, t->err));
    turnstile_shut(&turnstile);
    turnstile_leave(&turnstile, &second);
    EXPECT_ERROR(turnstile_enter(&turnstile, &first, &client, INT64_MAX, t->err),
                 BROKER_NOT_AVAILABLE, "stopping");
    turnstile_destroy(&turnstile);
}
