/* A disk that counts, fails and crashes on demand. disk.c defines the C library's file functions
 * itself, so the code under test needs no hooks. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct disk {
    atomic_int calls;                  /* Opens, reads and all of the below. */
    atomic_int writes, syncs, changes; /* A change is a write, sync, cut, rename or removal. */
    atomic_long bytes_read;

    bool is_full; /* A write stores half of its bytes, and then one fails with ENOSPC. */
    bool fails_syncs, fails_cuts;
    int dies_after; /* If above 0, every change after that many fails, as if the process were gone.
                     */

    /* For what another process does just before a file is opened by its whole path. */
    void (*before_open)(void *context, const char *path);
    void *context;
};

/* Syncs are counted and not made; power.h shows what they would have saved. */
extern struct disk disk;
