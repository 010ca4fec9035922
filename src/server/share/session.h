/* server/share/session.h: one member's dealings with this broker: which partitions it fetches, and
 * the epoch that its next request must have. Its locks end with it. Threads: its group's home. */
#pragma once

#include "server/share/line.h"
#include "server/share/queue.h"

enum { OPENING_EPOCH = 0, FINAL_EPOCH = -1, MAX_SESSION_PARTITIONS = 100 * 1000 };

struct session_partition {
    struct table_entry entry;
    struct queue *queue;
};

struct share_session {
    struct table_entry entry;
    struct link link;
    struct share_group *group;
    struct line *line;
    uint64_t holder;
    int32_t epoch;
    int64_t fetch_count;
    struct table partitions;
    struct visit *visit; /* The one that may still acquire for it, if any. */
    char member_id[];
};

/* Opens, or opens anew with no partitions, for OPENING_EPOCH; else checks and counts the request.
 * Fails with SHARE_SESSION_LIMIT_REACHED, SHARE_SESSION_NOT_FOUND or INVALID_SHARE_SESSION_EPOCH.
 */
struct share_session *session_enter(struct share_group *group, const char *member_id, int32_t epoch,
                                    struct line *line, struct err *err);
/* Fails at a limit, with INVALID_REQUEST or SHARE_SESSION_LIMIT_REACHED. */
MUST_USE bool session_add(struct share_session *session, struct partition_key key, struct err *err);
void session_forget(struct share_session *session, struct partition_key key);
void session_close(struct share_session *session);
