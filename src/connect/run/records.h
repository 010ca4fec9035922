/* connect/run/records.h: what the code that takes a plug-in's records shares. */
#pragma once

#include "client/producer.h"

#include <klamm/data.h>

/* Copies a record of any release's size into ours. */
MUST_USE static inline bool record_copy_in(const klamm_record *theirs, klamm_record *ours,
                                           struct err *err) {
    /* There has been only one size so far. A shorter, older one would be padded with zeros. */
    if (!theirs || theirs->struct_size < sizeof(*ours))
        return fail(err, INVALID_REQUEST, "a record must start from KLAMM_RECORD_INIT");
    *ours = *theirs;
    ours->struct_size = sizeof(*ours);
    return true;
}

/* Whether it can be sent. */
MUST_USE static inline bool record_check_address(const klamm_record *record, struct err *err) {
    if (!record->topic)
        return fail(err, INVALID_RECORD, "the record has no topic");
    if (record->partition < KLAMM_ANY_PARTITION || record->timestamp_ms < KLAMM_NO_TIMESTAMP)
        return fail(err, INVALID_RECORD, "the record's partition or timestamp is negative");
    return true;
}
