/* tail.h: follows one path, through rotation and truncation, and also across restarts.
 *
 * Its offset is {"position"}, as Kafka's, with {"inode","head_bytes","head_hash"} to tell whether
 * the file at the path is still the one that the position is in. If it is not, the old one is
 * looked for in the same folder, under any name or as a copy, and is read to its end first. */
#pragma once

#include "file.h"

#include <sys/types.h>

struct tail {
    const char *path;
    const char *name; /* The "filename" of its offsets. */
    int fd;           /* -1 while there is no file. */
    int64_t position; /* After the last line that was emitted. */
    /* The file that the position is in. An inode of 0 is unknown, as in Kafka's offsets. */
    int64_t inode, head_bytes, head_hash;
    int64_t drained_size; /* Up to here there is no further whole line. */
    struct timespec modified;
    bool has_said_missing;
    const klamm_config *config; /* Every file is opened through it. */
};

/* Reads its stored offset. */
klamm_error *tail_open(struct tail *tail, klamm_context *context, klamm_arena *arena);
void tail_close(struct tail *tail);

struct unread {
    int64_t size_bytes; /* From the position on; 0 if there is nothing new. */
    bool is_last;       /* Nothing more will come, so a last line needs no end. */
};

/* Moves on to another file, or back to the start, if it is time to. */
klamm_error *tail_look(struct tail *tail, klamm_context *context, klamm_arena *arena,
                       struct unread *unread);
/* Once the lines before the position have been emitted. */
klamm_error *tail_mark(struct tail *tail, klamm_context *context);
