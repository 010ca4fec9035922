/* log/index.h: a segment's indexes, in Kafka's formats. Each file is a run of big-endian entries in
 * rising order. The first two are sparse, with offsets relative to the segment's base offset.
 *
 *     N.index      int32 last offset of a batch, int32 position of that batch
 *     N.timeindex  int64 largest timestamp so far, int32 last offset of the first batch that has it
 *     N.txnindex   aborted transactions (aborts.h), which count as being at their markers' offsets
 *
 * Files are neither preallocated nor mapped. New entries wait in memory for the next checkpoint,
 * after which the front of an index may be dropped from memory. Its size and CRC are remembered, so
 * a file that has been damaged is noticed when it is loaded again. */
#pragma once

#include "log/directory.h"

enum index_kind { OFFSET_INDEX, TIME_INDEX, ABORT_INDEX, INDEX_KINDS };

struct index {
    enum index_kind kind;
    int32_t dropped_bytes; /* The front, which is only in the file. */
    uint32_t dropped_crc;
    int32_t saved_bytes; /* How much the file has, or -1 if it must be written from its start. */
    int64_t base_offset;
    struct buffer entries; /* All that follows the front. */
};

struct index_entry {
    int32_t relative_offset;
    int64_t value; /* A position or a timestamp. */
};

struct file_name index_file_name(enum index_kind kind, int64_t base_offset);
/* False for a name that is no index's. */
MUST_USE bool index_file_name_parse(const char *name, enum index_kind *kind, int64_t *base_offset);

size_t index_entry_bytes(const struct index *index);
/* Counting those in memory. */
struct index_entry index_entry_at(const struct index *index, size_t number);

/* Dropped entries included, in all three. */
int32_t index_size_bytes(const struct index *index);
uint32_t index_crc(const struct index *index);
bool index_is_full(const struct index *index, int32_t max_bytes);

/* To one of the sparse ones. */
void index_append(struct index *index, struct index_entry entry);
/* The last entry in memory that is above neither bound. */
MUST_USE bool index_floor(const struct index *index, int64_t max_relative_offset, int64_t max_value,
                          struct index_entry *entry);

/* Fills an empty index with the entries below an offset, from one that is all in memory. */
void index_copy_front(struct index *index, const struct index *whole, int64_t relative_offset);
/* Drops from memory the saved entries below an offset. */
void index_drop_front(struct index *index, int64_t relative_offset);
/* Reads into `front` what `index`, which may be a copy, has dropped. Fails with CORRUPT_MESSAGE if
 * the file has changed. */
MUST_USE bool index_read_front(const struct index *index, int fd, struct buffer *front,
                               struct err *err);
/* Puts it back, and leaves `front` empty. */
void index_restore_front(struct index *index, struct buffer *front);
/* Replaces the dropped front by that of an index rebuilt from the batches. */
void index_repair_front(struct index *index, const struct index *rebuilt);

/* What the file lacks, copied so that it can be written without the partition's mutex. */
struct index_update {
    struct file_name name;
    int32_t position;
    struct bytes bytes;
    bool removes_file;
};

bool index_is_saved(const struct index *index);
struct index_update index_plan_update(const struct index *index, struct arena *arena);
MUST_USE bool index_write_update(const struct index_update *update,
                                 const struct directory *directory, enum durability durability,
                                 struct err *err);
void index_commit_update(struct index *index, const struct index_update *update);
