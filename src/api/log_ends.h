/* api/log_ends.h: asks partitions' leaders, wherever they are, for their high watermarks. */
#pragma once

#include "server/request.h"

struct log_end_question {
    const struct topic_state *topic; /* Of a view that the request holds. */
    int32_t index;
    void *context;
    int64_t high_watermark; /* The answer, or -1. */
};

/* Calls `done` on the request's loop, perhaps from inside this call. It reorders the questions. */
void request_ask_log_ends(struct request *req, struct log_end_question *questions, int32_t count,
                          void (*done)(void *context), void *context);
