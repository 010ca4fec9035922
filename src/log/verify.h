/* log/verify.h: checks every byte of a partition's files, which may be Kafka's or a running node's.
 * It changes nothing. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

enum fault_kind {
    FAULT_DAMAGE,    /* Records are lost or wrong. */
    FAULT_TORN_TAIL, /* As a crash leaves the end of a log. Recovery cuts it off. */
    FAULT_BAD_INDEX, /* In a file that can be made again from the segments. */
    FAULT_UNREADABLE,
};

struct fault {
    enum fault_kind kind;
    const char *path, *message;
    int64_t position;
};

/* A zeroed one is empty. */
struct verdict {
    int64_t segment_count, batch_count, record_count, size_bytes;
    ARRAY(struct fault) faults;
    bool is_partial; /* A node kept changing some of the files, which are not judged. */
    struct arena arena;
};

void verdict_free(struct verdict *verdict);
PRINTF_LIKE(5, 6)
void verdict_add(struct verdict *verdict, enum fault_kind kind, const char *path, int64_t position,
                 const char *format, ...);

/* All of a partition's folder, or only the segment in it that `file_name` names, with its indexes.
 * That name need not be a segment's, and the file is then checked by itself. */
struct verdict log_verify(const char *folder, const char *file_name);
/* With none of the pauses that allow for a running node. */
struct verdict log_verify_at_rest(const char *folder);
