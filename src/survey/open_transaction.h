/* survey/open_transaction.h: who is holding back a partition's read_committed consumers. */
#pragma once

#include "survey/extents.h"

struct open_transaction {
    int64_t producer_id; /* -1 if none is open any more. */
    int64_t first_offset;
    const char *id;        /* NULL if no coordinator that answered would name it. */
    int64_t start_wall_ms; /* This and the next are -1 without an id. */
    int32_t timeout_ms;
};

/* Finds the oldest. It needs the right to read the topic. */
MUST_USE bool open_transaction_find(struct survey *survey, const klamm_cluster *cluster,
                                    const struct extent *extent, struct open_transaction *found);
