/* cli/lines.h: what `produce` and `consume` share: how a record is written as a line, and ending
 * cleanly on SIGINT or SIGTERM. */
#pragma once

#include "base/arena.h"
#include "base/err.h"

/* The bytes of a --key-separator, in which \t is a tab. Null stays null. Exits for wrong usage. */
struct bytes lines_separator(const char *path, const char *option, struct arena *arena);

/* The first signal makes lines_interrupted() true; the second ends the process at once. */
void lines_catch_signals(void);
/* Has the signal handler call `hook`, or nothing for NULL. Threads other than the caller's must
 * have the signals blocked. */
void lines_on_signal(void (*hook)(void *context), void *context);
bool lines_interrupted(void);

/* Waits for poll() events on a descriptor. False if a signal has come first. */
bool lines_wait(int fd, short events);
