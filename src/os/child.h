/* os/child.h: another program, run as a child that cannot outlive this process, even after kill -9.
 * It has a process group of its own, so a Ctrl-C reaches only this process, which can then stop it
 * in good order. It inherits no descriptor but standard output and error, and any channel.
 *
 * Threads: the kernel kills a child when the *thread* that started it ends, so start it from one
 * that lasts. Afterwards, one at a time. */
#pragma once

#include "base/err.h"

#include <sys/types.h>

struct child;

struct child_options {
    const char *program;            /* A path; see child_find_program(). */
    const char *const *arguments;   /* From argv[0] on, and then NULL. */
    const char *const *environment; /* NAME=VALUE, and then NULL; or NULL for this process's. */
    const char *folder;             /* To run in, or NULL. */
    bool captures_output;           /* Both streams go to one pipe, in place of this process's. */
    bool has_channel;               /* A socket to this process, at CHILD_CHANNEL_FD. */
};

enum { CHILD_CHANNEL_FD = 3 };

/* Returned by value: "exited with status 1", or "was killed by signal 9 (Killed)". */
struct child_ending {
    bool is_success;
    char text[80];
};

/* The absolute path, on the heap, of a program named as a shell would take it; NULL if there is
 * none that may be run. */
char *child_find_program(const char *name);

/* Fails with UNKNOWN_SERVER_ERROR if the program could not be executed. */
MUST_USE struct child *child_start(const struct child_options *options, struct err *err);
/* Kills it if it still runs, and waits for that. Takes NULL. */
void child_free(struct child *child);

pid_t child_id(const struct child *child);
/* The pipe, which does not block and must be drained; it ends when the child does. Else -1. */
int child_output_fd(const struct child *child);
/* This end of the channel, or -1. */
int child_channel_fd(const struct child *child);
void child_close_channel(struct child *child);
/* Does nothing once the child has been seen to end, as its id may be another's by then. */
void child_signal(struct child *child, int number);
/* Whether it has ended, waiting that long for it; 0 only looks. */
bool child_wait(struct child *child, int64_t timeout_ms);
/* Once child_wait() has returned true. */
struct child_ending child_ending(const struct child *child);
