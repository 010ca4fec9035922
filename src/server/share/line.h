/* server/share/line.h: a connection, as the homes of share groups see it. A session ends with the
 * connection on which it was last used, which frees a lost member's records at once. */
#pragma once

#include "server/peer.h"

struct line {
    struct shared shared;
    atomic_bool is_closed;

    /* The rest is its own. */
    struct attachment attachment;
    struct shard *shard;
    struct task task;
    int visited_count;
};

/* Both are for the request's loop. The first gives a reference. */
NEVER_NULL struct line *line_of(struct request *req);
void line_close(struct line *line);
