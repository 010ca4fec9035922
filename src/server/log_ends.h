/* server/log_ends.h: asks partitions' leaders, wherever they are, for their high watermarks. */
#pragma once

#include "server/broker_links.h"
#include "server/view.h"

struct log_end_question {
    const struct topic_state *topic; /* Of a view that the caller holds. */
    int32_t index;
    void *context;
    int64_t high_watermark; /* The answer, or -1. */
    int32_t leader;         /* This and the next are results too. */
    bool is_unanswered;     /* The leader was asked, and did not reply. */
};

/* Sets the leader, and if that is this broker, the answer. Returns whether it is. Threads: any. */
bool log_end_answer_here(const struct view *view, struct log_end_question *question);

struct log_end_asker {
    struct shard *shard;
    struct arena *arena;
    enum lane_use lane;
    int64_t timeout_ms;
};

/* On the shard's loop, where it calls `done`, perhaps from inside this call. It reorders the
 * questions. */
void log_ends_ask(struct log_end_asker asker, struct log_end_question *questions, int32_t count,
                  void (*done)(void *context), void *context);
