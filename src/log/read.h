/* log/read.h: finding batches in a log, by offset or by time. log.h explains Locked and Worker. */
#pragma once

#include "log/aborts.h"
#include "log/log.h"

struct log_query {
    int64_t offset;
    int64_t upper_offset; /* Only batches that end below it, such as the high watermark. */
    int32_t max_bytes;
    bool at_least_one; /* The first batch is returned even if it is above max_bytes. */
    bool lists_aborts; /* For an upper offset that is not above the last stable one. */
};

/* Whole batches of one segment, checked and in the page cache, for sendfile() or pread(). */
struct log_range {
    struct descriptor *descriptor; /* A reference. NULL if the size is 0. */
    int64_t position;
    int32_t size_bytes;
    /* The offset after the range. If it is below the upper offset, more can be read at once: the
     * range was ended by max_bytes or by the end of its segment. */
    int64_t next_offset;
    abort_array aborts; /* If asked for: those that may have batches in it, by first offset. */
};

/* Leaves it empty. */
void log_range_release(struct log_range *range);

enum log_read_result { LOG_READ_DONE, LOG_READ_COLD, LOG_READ_FAILED };

/* Locked. Finds the batches from the one that holds the offset, or from the next after a gap. For a
 * reader that is caught up it makes no system call. Returns LOG_READ_COLD, having done nothing, if
 * the answer needs the disk: then use log_read_cold(). Fails with OFFSET_OUT_OF_RANGE below the
 * local start offset or above the end offset. Unless it is done, the range is empty. */
MUST_USE enum log_read_result log_read(struct log *log, const struct log_query *query,
                                       struct log_range *range, struct err *err);
/* Worker. The same for any offset. It reads the range in, and ahead of a steady reader, whose next
 * few log_read() calls are then not cold. It checks the CRC of what this process has not yet seen:
 * a range stops before damage, and one that would start with it fails with CORRUPT_MESSAGE. */
MUST_USE bool log_read_cold(struct log *log, const struct log_query *query, struct log_range *range,
                            struct err *err);

/* Returns false, with `err` set, to end the scan. The batch lasts until it returns. */
typedef bool log_visitor(void *context, const struct batch *batch, struct err *err);
/* Worker. Visits, with no lock held, each batch from the one that holds `offset` (or from the start
 * offset, if that is higher) up to `upper_offset` or the end. */
MUST_USE bool log_scan(struct log *log, int64_t offset, int64_t upper_offset, log_visitor *visit,
                       void *context, struct err *err);

/* All three are -1 when no record matches. */
struct log_match {
    int64_t offset, timestamp;
    int32_t leader_epoch;
};

/* Worker, both. They look at records from the start offset to below `upper_offset`. */
/* The first record whose timestamp is at or after the one given. */
MUST_USE bool log_find_timestamp(struct log *log, int64_t timestamp, int64_t upper_offset,
                                 struct log_match *match, struct err *err);
/* The first record with the largest timestamp. */
MUST_USE bool log_find_max_timestamp(struct log *log, int64_t upper_offset, struct log_match *match,
                                     struct err *err);
