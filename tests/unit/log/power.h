/* A loss of power, for one partition's folder. It keeps what was synced. Of the rest, each change
 * of a name may be kept or lost whatever became of the others, and a file may have any length from
 * its synced one up, with zeroes in any sector. For tests with one thread. */
#pragma once

#include "support/test.h"

/* Watches a folder that does not exist yet, until the test ends or the next call. */
void power_watch(struct test *t, const char *folder);
/* Leaves in the folder what a disk might hold afterwards. No file in it may be open. */
void power_lose(struct rng *rng);

/* For disk.c, after a call that succeeded. */
void power_note_open(const char *path, int fd);
void power_note_sync(int fd);
/* `to` is NULL for a removal. */
void power_note_rename(const char *from, const char *to);
