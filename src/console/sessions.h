/* console/sessions.h: who is looking, and the groups that are followed for them.
 *
 * While there is a session a thread samples those groups, each with its own viewer's login, and
 * ends the sessions that are idle. With the last it ends too. Threads: any. */
#pragma once

#include "base/list.h"
#include "base/shared.h"
#include "config/properties.h"
#include "console/history.h"

enum {
    MAX_SESSIONS = 64,
    MAX_SESSIONS_OF_USER = 8,
    MAX_FOLLOWED_GROUPS = 16,
    SESSION_TOKEN_LENGTH = 64,
    CONSOLE_CALL_TIMEOUT_MS = 3000,
    CONSOLE_PAGE_TIMEOUT_MS = 10000,
};

#define SESSION_MAX_AGE_MS (12 * HOUR_MS)

/* Release one with shared_unref(). */
struct session {
    struct shared shared;
    char token[SESSION_TOKEN_LENGTH + 1];
    char *user; /* NULL in the one that all visitors to an open cluster share. */
    struct properties client;

    /* The rest is under the sessions' mutex. */
    struct link link;
    int64_t began_ms, used_ms;
};

struct sessions;

struct sessions *sessions_new(int64_t idle_timeout_ms);
/* Ends them all, and the thread. */
void sessions_free(struct sessions *sessions);

/* Makes room by ending the one that has been idle for longest: the user's own, if they have many.
 * With a null user it gives the shared one, if there is one. */
struct session *sessions_begin(struct sessions *sessions, const char *user,
                               const struct properties *client);
/* NULL if it has ended, or never was. */
struct session *sessions_find(struct sessions *sessions, const char *token);
void sessions_end(struct sessions *sessions, struct session *session);

/* Adds the report to what this session has seen of the group, and goes on sampling it. */
struct trends sessions_follow(struct sessions *sessions, struct session *session,
                              const struct group_report *report, struct arena *arena);
