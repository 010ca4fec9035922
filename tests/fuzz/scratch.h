/* A folder for the targets whose input is a file. It is in memory where that can be had, and goes
 * when the program ends. A program that uses it never syncs. */
#pragma once

#include "base/bytes.h"

/* Empties it, and returns its path. */
const char *scratch_empty(void);
/* Returns the file's path, which lasts until the next call. */
const char *scratch_write(const char *name, struct bytes contents);
