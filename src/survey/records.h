/* survey/records.h: a look at a stretch of one partition. Unlike a consumer it keeps no records, so
 * its memory is bounded, and it shows those of aborted and open transactions for what they are. */
#pragma once

#include "protocol/record.h"
#include "survey/extents.h"

enum { SURVEY_MAX_PLAIN_BATCH_BYTES = 64 * 1024 * 1024 };

enum standing {
    RECORD_SETTLED,
    RECORD_ABORTED,
    RECORD_UNSETTLED,   /* In a transaction, at or after one that is still open. */
    RECORD_HELD_BACK,   /* In none, but after one that is still open. */
    RECORD_COMMIT_MARK, /* These two have no key or value to speak of. */
    RECORD_ABORT_MARK,
};

/* Borrows the record. Returns whether to go on. */
typedef bool record_visitor(void *context, const struct record *record, enum standing standing);

/* Visits the records from `first` on, up to but not including `end`. */
MUST_USE bool records_visit(struct survey *survey, const struct extent *extent, int64_t first,
                            int64_t end, record_visitor *visit, void *context);
