/* protocol/record.h: the records inside a batch. Numbers are zigzag varints; a length of -1 is
 * null.
 *
 *     length, attributes (one unused byte), timestamp delta, offset delta,
 *     key length, key, value length, value,
 *     header count, then for each: key length, key, value length, value
 *
 * To read a batch:
 *
 *     struct record_reader reader;
 *     if (!record_reader_open(&reader, &batch, workspace, err))
 *         return false;
 *     for (struct record record; record_reader_next(&reader, &record);)
 *         use(&record);
 *     return record_reader_finish(&reader, err);
 */
#pragma once

#include "protocol/batch.h"
#include "protocol/wire.h"

/* All its bytes are borrowed. A zeroed record has a null key, a null value and no headers. */
struct record {
    int64_t offset;
    int64_t timestamp;
    struct bytes key, value;
    int32_t header_count;
    struct bytes headers; /* Encoded: see record_header_next() and record_header_append(). */
};

struct record_header {
    struct bytes key; /* Never null. */
    struct bytes value;
};

struct record_reader {
    struct reader bytes;
    struct batch batch;
    int32_t records_read;
};

/* Decompresses the batch if need be; its records then borrow from the workspace until its next
 * decompression. The workspace may be NULL for a batch known to be uncompressed. */
MUST_USE bool record_reader_open(struct record_reader *reader, const struct batch *batch,
                                 struct workspace *workspace, struct err *err);
/* False after the last record, or at a malformed one. Timestamps honour LogAppendTime. */
MUST_USE bool record_reader_next(struct record_reader *reader, struct record *record);
/* Once record_reader_next() has returned false: fails with INVALID_RECORD unless the batch held
 * exactly the records that it counted. */
MUST_USE bool record_reader_finish(const struct record_reader *reader, struct err *err);

/* Takes the first header off `headers`, a copy of a record's; false when none is left. */
MUST_USE bool record_header_next(struct bytes *headers, struct record_header *header);
void record_header_append(struct buffer *headers, struct record_header header);

/* What a control batch says of its producer's transaction. Its one record's key is an int16 version
 * and an int16 type, and the value an int16 version and the int32 epoch. */
enum marker_type { MARKER_ABORT, MARKER_COMMIT };

struct transaction_marker {
    bool is_commit;
    int32_t coordinator_epoch;
};

/* False for a control batch of another kind, or one that compaction has emptied. */
MUST_USE bool record_read_marker(const struct batch *batch, struct transaction_marker *marker);
