/* metadata/record.h: writing the records of schema/klamm/metadata_record.schema.
 * Each is its key and its version as unsigned varints, then its body. They follow one another with
 * nothing between, in the journal's entries and snapshots alike. */
#pragma once

#include "metadata/image.h"
#include "schema/metadata_record.h"

/* Appends one record. Prefer the macro, which checks the body's type:
 *     WRITE_RECORD(out, topic_record, .topic_id = id, .name = name); */
void metadata_record_write(struct buffer *out, const struct message_type *type, const void *body);
#define WRITE_RECORD(out, type, ...)                                                               \
    metadata_record_write(out, &type##_type, &(struct type){__VA_ARGS__})

/* The record that would give that state, for changing and writing. It borrows from the state. */
struct broker_record broker_record_of(const struct broker_state *broker, struct arena *arena);
struct partition_record partition_record_of(struct uuid topic_id,
                                            const struct partition_state *partition,
                                            struct arena *arena);

/* Appends records that rebuild the image from an empty one, less the memory of topics that were
 * removed more than a month before `wall_ms`. */
void image_write_snapshot(const struct image *image, int64_t wall_ms, struct buffer *out);

/* Gives the record those of the partition's choices that are for its own replicas. */
void partition_record_keep_folder_choices(struct partition_record *record,
                                          const struct partition_state *partition,
                                          struct arena *arena);
