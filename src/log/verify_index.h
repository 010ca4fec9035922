/* log/verify_index.h: holds a segment's three indexes against its batches, as those go by. Only the
 * first fault of each is told. */
#pragma once

#include "log/checkpoint.h"
#include "log/scan.h"
#include "log/verify.h"

struct audited_index {
    struct index index;
    const char *path;
    size_t count, next;
    bool is_there, has_failed;
};

struct index_audit {
    struct verdict *verdict;
    const struct checkpoint_segment *saved;
    struct audited_index indexes[INDEX_KINDS];
    int64_t max_timestamp;
    int64_t written_until; /* The aborts below this offset must have entries. */
    bool is_in_entry;      /* The offset index's next entry has its position, but not its offset. */
};

/* Read the indexes before the segment is opened, so that they cannot be ahead of it. `saved` is
 * what the checkpoint says of the segment, or NULL. */
void index_audit_open(struct index_audit *audit, const char *folder, int64_t base_offset,
                      const struct checkpoint_segment *saved, struct verdict *verdict);
/* `ending` is what producers_apply() says of the scan's batch. */
void index_audit_batch(struct index_audit *audit, const struct scan *scan, struct ending ending);
/* Nothing can be told of the entries for bad bytes, so it is not blamed on them. */
void index_audit_skip(struct index_audit *audit, struct place good);
void index_audit_close(struct index_audit *audit);
