/* protocol/batch_builder.h: writes a record batch at the end of a buffer.
 *
 *     struct batch_builder builder;
 *     batch_builder_start(&builder, &buffer);
 *     batch_builder_add(&builder, &(struct record){.timestamp = now, .key = k, .value = v});
 *     struct batch batch = batch_builder_finish(&builder, (struct compression){0}, NULL);
 */
#pragma once

#include "protocol/record.h"

struct batch_builder {
    struct buffer *out;
    size_t start;
    /* The header so far. Set the producer's id, epoch and sequence here before finishing. */
    struct batch header;
};

/* Nothing else may append to `out` until the batch is finished. */
void batch_builder_start(struct batch_builder *builder, struct buffer *out);
/* Copies the record and gives it the next offset, ignoring its own. */
void batch_builder_add(struct batch_builder *builder, const struct record *record);
/* Before compression, header included. */
size_t batch_builder_size(const struct batch_builder *builder);
/* What that size would be after batch_builder_add(). */
size_t batch_builder_size_with(const struct batch_builder *builder, const struct record *record);
/* Compresses the records and writes the header. The batch borrows from `out` until that next
 * grows. The workspace may be NULL for CODEC_NONE; otherwise its scratch buffer is used. */
struct batch batch_builder_finish(struct batch_builder *builder, struct compression compression,
                                  struct workspace *workspace);

/* Writes the whole control batch that ends a producer's transaction. */
struct batch batch_build_marker(struct buffer *out, int64_t producer_id, int16_t producer_epoch,
                                struct transaction_marker marker, int64_t timestamp);

/* For compaction: starts a batch with the offset range, producer and attributes of `original`, and
 * with the delete horizon given, unless that is NO_TIMESTAMP. */
void batch_builder_start_thinned(struct batch_builder *builder, struct buffer *out,
                                 const struct batch *original, int64_t delete_horizon_ms);
/* Copies a record of the original, which keeps its offset. */
void batch_builder_keep(struct batch_builder *builder, const struct record *record);
