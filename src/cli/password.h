/* cli/password.h: a new password, from anywhere but the command line, which others can read. */
#pragma once

#include "base/arena.h"
#include "base/err.h"

/* From the file, if one is named; else asked for twice, unseen, if standard input is a terminal;
 * else from standard input. It is one line, whose ending is no part of it. NULL on failure. */
MUST_USE const char *password_read(const char *path, struct arena *arena, struct err *err);
