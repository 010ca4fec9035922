/* log/relocate.h: moves a log to another folder while it is in use. log.h explains Worker.
 *
 * Its files are copied, in rounds, until little is left. Then flushes wait while the copy is made
 * durable, and appends wait while the last few batches follow and the copy takes its final name.
 * From that rename on the copy is the log. A loss of power may undo the rename, but only before any
 * flush has returned, so the old folder then still has all that was flushed. */
#pragma once

#include "log/log.h"

struct relocation {
    const char *copy_path;  /* An existing folder. Files of the caller's may be in it. */
    const char *final_path; /* On the same file system. */
    /* Both are called with no lock. The first may sleep to limit the rate, and returns false to
     * give up. The second tells what the copy holds, and how many offsets it lacks. */
    bool (*pace)(void *context, size_t bytes);
    void (*progress)(void *context, int64_t size_bytes, int64_t offset_lag);
    void *context;
};

/* Worker, one at a time. Whatever else happens, `*is_moved` tells which of the two folders is the
 * log's; the caller removes the other. Giving up is no failure. */
MUST_USE bool log_relocate(struct log *log, const struct relocation *relocation, bool *is_moved,
                           struct err *err);
