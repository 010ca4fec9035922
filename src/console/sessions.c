#include "console/sessions.h"

#include "admin/operation.h"
#include "base/text.h"
#include "client/deadline.h"
#include "console/entry.h"
#include "os/machine.h"
#include "os/thread.h"

#include <malloc.h>
#include <stdio.h>

struct followed {
    struct shared shared;
    struct session *session;
    char *group_id;
    klamm_admin *admin; /* The keeper's. NULL if it could not be opened. */

    /* The rest is under the mutex. */
    struct link link;
    struct history *history;
    int64_t viewed_ms;
};

struct sessions {
    int64_t idle_timeout_ms;
    pthread_mutex_t mutex;
    pthread_cond_t closing;
    struct list sessions, followed; /* In both, the one used longest ago is first. */
    int session_count, followed_count;
    pthread_t keeper;
    bool has_keeper, is_keeper_running, is_closing;
};

struct sessions *sessions_new(int64_t idle_timeout_ms) {
    struct sessions *sessions = NEW(struct sessions);
    sessions->idle_timeout_ms = idle_timeout_ms;
    mutex_init(&sessions->mutex);
    condition_init(&sessions->closing);
    return sessions;
}

static void session_destroy(void *value) {
    struct session *session = value;
    properties_free(&session->client);
    free(session->user);
    free(session);
}

static void followed_destroy(void *value) {
    struct followed *followed = value;
    klamm_admin_close(followed->admin);
    history_free(followed->history);
    shared_unref(followed->session);
    free(followed->group_id);
    free(followed);
}

/* These are called with the mutex held. */

static void drop_followed(struct sessions *sessions, struct followed *followed) {
    if (followed->admin)
        admin_interrupt(followed->admin);
    list_remove(&sessions->followed, &followed->link);
    sessions->followed_count--;
    shared_unref(followed);
}

static void drop_session(struct sessions *sessions, struct session *session) {
    LIST_EACH(&sessions->followed, struct followed, followed, link)
        if (followed->session == session)
            drop_followed(sessions, followed);
    list_remove(&sessions->sessions, &session->link);
    sessions->session_count--;
    shared_unref(session);
}

static void drop_idle(struct sessions *sessions) {
    int64_t now_ms = clock_now_ms();
    LIST_EACH(&sessions->sessions, struct session, session, link)
        if (now_ms - session->used_ms >= sessions->idle_timeout_ms ||
            (session->user && now_ms - session->began_ms >= SESSION_MAX_AGE_MS))
            drop_session(sessions, session);
    LIST_EACH(&sessions->followed, struct followed, followed, link)
        if (now_ms - followed->viewed_ms >= sessions->idle_timeout_ms)
            drop_followed(sessions, followed);
}

static struct session *use(struct sessions *sessions, struct session *session) {
    session->used_ms = clock_now_ms();
    list_remove(&sessions->sessions, &session->link);
    list_append(&sessions->sessions, &session->link);
    return shared_ref(session);
}

/* The keeper */

/* A sample that fails is only missing: the page says why, when it fails too. */
static void sample(struct sessions *sessions, struct followed *followed) {
    struct arena arena = {0};
    struct err err;
    struct survey survey = {followed->admin, &arena, &err, CONSOLE_CALL_TIMEOUT_MS,
                            deadline_in(CONSOLE_PAGE_TIMEOUT_MS)};
    struct group_report report;
    if (followed->admin && group_report_read(&report, &survey, followed->group_id)) {
        mutex_lock(&sessions->mutex);
        history_add(followed->history, &report, clock_now_ms());
        mutex_unlock(&sessions->mutex);
    }
    arena_free(&arena);
}

/* It lets go of the mutex meanwhile. */
static void sample_all(struct sessions *sessions) {
    struct followed *all[MAX_FOLLOWED_GROUPS];
    int count = 0;
    LIST_EACH(&sessions->followed, struct followed, followed, link)
        all[count++] = shared_ref(followed);
    mutex_unlock(&sessions->mutex);
    for (int i = 0; i < count; i++) {
        sample(sessions, all[i]);
        shared_unref(all[i]);
    }
    mutex_lock(&sessions->mutex);
}

static void *keep(void *argument) {
    struct sessions *sessions = argument;
    mutex_lock(&sessions->mutex);
    while (sessions->session_count > 0) {
        int64_t due_ms = deadline_in(MIN(HISTORY_INTERVAL_MS, sessions->idle_timeout_ms));
        while (!sessions->is_closing &&
               condition_wait(&sessions->closing, &sessions->mutex, due_ms))
            continue;
        drop_idle(sessions);
        sample_all(sessions);
    }
    sessions->is_keeper_running = false;
    mutex_unlock(&sessions->mutex);
#ifdef __GLIBC__
    malloc_trim(0); /* Else the node would keep what the largest page needed. */
#endif
    return NULL;
}

static void start_keeper(struct sessions *sessions) {
    if (sessions->is_keeper_running)
        return;
    if (sessions->has_keeper)
        thread_join(sessions->keeper);
    sessions->keeper = thread_start("klamm-console", keep, sessions);
    sessions->has_keeper = sessions->is_keeper_running = true;
}

void sessions_free(struct sessions *sessions) {
    mutex_lock(&sessions->mutex);
    sessions->is_closing = true;
    LIST_EACH(&sessions->sessions, struct session, session, link)
        drop_session(sessions, session);
    pthread_cond_broadcast(&sessions->closing);
    mutex_unlock(&sessions->mutex);
    if (sessions->has_keeper)
        thread_join(sessions->keeper);
    condition_destroy(&sessions->closing);
    mutex_destroy(&sessions->mutex);
    free(sessions);
}

/* Sessions */

static struct session *session_new(const char *user, const struct properties *client) {
    struct session *session = NEW(struct session);
    shared_init(&session->shared, session_destroy);
    struct rng seed = machine_rng(); /* The kernel's own bytes, with no generator between. */
    _Static_assert(2 * sizeof(seed) == SESSION_TOKEN_LENGTH, "a token is the seed in hexadecimal");
    for (size_t i = 0; i < sizeof(seed); i++)
        snprintf(session->token + 2 * i, 3, "%02x", ((const uint8_t *)&seed)[i]);
    session->user = text_copy(user);
    session->client = properties_copy(client);
    session->began_ms = clock_now_ms();
    return session;
}

struct session *sessions_begin(struct sessions *sessions, const char *user,
                               const struct properties *client) {
    mutex_lock(&sessions->mutex);
    drop_idle(sessions);
    struct session *session = NULL;
    int own_count = 0;
    LIST_EACH(&sessions->sessions, struct session, other, link)
        if (text_equal(other->user, user) && own_count++ == 0)
            session = other;
    if (user || !session) {
        if (session && own_count >= MAX_SESSIONS_OF_USER)
            drop_session(sessions, session);
        else if (sessions->session_count >= MAX_SESSIONS)
            drop_session(sessions, LIST_FIRST_ITEM(&sessions->sessions, struct session, link));
        session = session_new(user, client);
        list_append(&sessions->sessions, &session->link);
        sessions->session_count++;
        start_keeper(sessions);
    }
    use(sessions, session);
    mutex_unlock(&sessions->mutex);
    return session;
}

/* In a time that does not tell how near it came. */
static bool has_token(const struct session *session, const char *token) {
    volatile int difference = 0;
    for (size_t i = 0; i < SESSION_TOKEN_LENGTH; i++)
        difference |= session->token[i] ^ token[i];
    return difference == 0;
}

struct session *sessions_find(struct sessions *sessions, const char *token) {
    if (!token || strlen(token) != SESSION_TOKEN_LENGTH)
        return NULL;
    mutex_lock(&sessions->mutex);
    drop_idle(sessions);
    struct session *found = NULL;
    LIST_EACH(&sessions->sessions, struct session, session, link)
        if (has_token(session, token))
            found = session;
    if (found)
        use(sessions, found);
    mutex_unlock(&sessions->mutex);
    return found;
}

void sessions_end(struct sessions *sessions, struct session *session) {
    mutex_lock(&sessions->mutex);
    if (list_holds(&sessions->sessions, &session->link))
        drop_session(sessions, session);
    mutex_unlock(&sessions->mutex);
}

/* Following */

static struct followed *followed_new(struct session *session, const char *group_id) {
    struct followed *followed = NEW(struct followed);
    shared_init(&followed->shared, followed_destroy);
    followed->session = shared_ref(session);
    followed->group_id = text_copy(group_id);
    followed->history = history_new();
    struct err err; /* The page has only just opened one like it. */
    followed->admin = entry_open_admin(&session->client, &err);
    return followed;
}

struct trends sessions_follow(struct sessions *sessions, struct session *session,
                              const struct group_report *report, struct arena *arena) {
    const char *id = klamm_group_id(report->group);
    mutex_lock(&sessions->mutex);
    struct followed *followed = NULL;
    LIST_EACH(&sessions->followed, struct followed, other, link)
        if (other->session == session && text_equal(other->group_id, id))
            followed = other;
    if (followed) {
        list_remove(&sessions->followed, &followed->link);
    } else {
        if (sessions->followed_count >= MAX_FOLLOWED_GROUPS)
            drop_followed(sessions, LIST_FIRST_ITEM(&sessions->followed, struct followed, link));
        followed = followed_new(session, id);
        sessions->followed_count++;
    }
    list_append(&sessions->followed, &followed->link);
    followed->viewed_ms = clock_now_ms();
    history_add(followed->history, report, followed->viewed_ms);
    struct trends trends = history_trends(followed->history, report, arena);
    if (!list_holds(&sessions->sessions, &session->link)) /* It ended while the page was drawn. */
        drop_followed(sessions, followed);
    mutex_unlock(&sessions->mutex);
    return trends;
}
