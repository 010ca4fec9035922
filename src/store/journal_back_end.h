/* store/journal_back_end.h: what a back end of store/journal.h provides. */
#pragma once

#include "store/journal.h"

/* The first member of the back end's own struct. */
struct journal {
    const struct journal_operations *operations;
};

struct journal_operations {
    bool (*read_head)(struct journal *journal, struct journal_head *head, struct err *err);
    bool (*claim)(struct journal *journal, int32_t epoch, int32_t controller_id, struct err *err);
    bool (*load)(struct journal *journal, int64_t sequence, journal_visitor *visit, void *context,
                 struct err *err);
    bool (*append)(struct journal *journal, int64_t sequence, struct bytes records,
                   struct err *err);
    bool (*wants_snapshot)(const struct journal *journal, int64_t limit_bytes);
    bool (*snapshot)(struct journal *journal, struct bytes records, struct err *err);
};
