/* protocol/batch_validate.h: checks what a producer sent for one partition, in place, and makes it
 * ready for the log. It needs no lock. */
#pragma once

#include "protocol/batch.h"

/* The topic's settings, for the most part. */
struct batch_rules {
    int32_t max_message_bytes;
    int32_t max_decompressed_message_bytes; /* Of one record; 0 for no limit. */
    size_t max_plain_bytes;                 /* Of all its records, decompressed. */
    bool requires_key;                      /* cleanup.policy has "compact". */
    bool log_append_time;                   /* message.timestamp.type */
    int64_t timestamp_before_max_ms, timestamp_after_max_ms;
    bool forces_codec; /* compression.type is not "producer", but: */
    struct compression compression;
};

enum { BATCH_MAX_RECORD_ERRORS = 16 };

/* The first records that were at fault, for a Produce reply. Needs no initializing. */
struct record_errors {
    int32_t count;
    struct record_error {
        int32_t batch_index;
        char message[156];
    } items[BATCH_MAX_RECORD_ERRORS];
};

/* `records` must be writable: the header may be corrected in place. On success `batch` borrows from
 * it or, when it was recompressed, from the workspace until that is next used. Under LogAppendTime
 * its max timestamp is `wall_ms`. Failures carry the code that Kafka gives. A transactional batch
 * passes: whether its transaction is open is for the caller to decide. */
MUST_USE bool batch_validate(struct bytes records, const struct batch_rules *rules,
                             int produce_version, int64_t wall_ms, struct workspace *workspace,
                             struct batch *batch, struct record_errors *errors, struct err *err);
