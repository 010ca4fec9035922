/* log/state.h: the inside of a log, for the files of this folder alone. */
#pragma once

#include "log/epochs.h"
#include "log/holds.h"
#include "log/identity.h"
#include "log/partition_mutex.h"
#include "log/producers.h"
#include "log/segment.h"
#include "log/snapshot.h"
#include "os/thread.h"

enum { RECENT_BATCHES = 32 };

/* Where the active segment's latest batches start, so that a reader that is caught up needs neither
 * the index nor the file. Batch n is in slot n % RECENT_BATCHES. */
struct recent_batches {
    int64_t count;
    struct {
        int32_t relative_offset, position;
    } slots[RECENT_BATCHES];
};

struct log {
    char *path;              /* It changes only under all three mutexes. */
    ARRAY(char *) old_paths; /* A worker may still be holding one. */
    pthread_mutex_t *mutex;  /* The partition's. It guards all that follows. */
    struct descriptor_budget *budget;
    struct log_config config;

    ARRAY(struct segment *) segments; /* Never empty. The last is the active one. */
    struct recent_batches *recent;    /* NULL while the log is idle. */
    struct producers producers;
    hold_array holds;
    struct table newcomers; /* See transactions.c. */
    struct epochs epochs;
    int64_t start_offset; /* Of what is on disk. */
    /* The partition's start. Below `start_offset`, its records are only in the tier. */
    int64_t tiered_start_offset;
    int64_t tiered_end_offset; /* The tier is known to have what lies below it. It is not saved. */
    int64_t size_bytes;
    int64_t rolled_ms, aged_ms, expired_ms; /* When each last happened. */
    uint32_t jitter_seed;
    int64_t high_watermark;
    /* Counts truncations and moves, under both mutexes. A worker that sees it change must not trust
     * what it read meanwhile. */
    int64_t generation;
    bool is_retired, has_failed, is_damaged;
    bool has_gaps_file;

    /* Held by retention, which removes files without `files_mutex`, and by whoever could reuse
     * their names. It is taken first. */
    pthread_mutex_t removal_mutex;
    /* Held by a worker while it writes, renames or removes files, and taken before `mutex`. No
     * event loop ever takes it. */
    pthread_mutex_t files_mutex;
    int64_t flushed_offset;
    int64_t unflushed_since_ms; /* INT64_MAX if no append has come since a flush began. */
    struct start_offsets saved_start;
    int64_t recovery_point; /* The end offset in the last checkpoint. */
    int64_t saved_high_watermark;
    int unsaved_periods; /* For how many the high watermark has differed from that. */
    struct snapshot snapshot;
    struct fallbacks fallbacks;
    int64_t bytes_since_checkpoint;
    bool wants_checkpoint;
    bool is_being_truncated;
    bool has_unsynced_names;  /* A segment file has been made. */
    bool has_synced_identity; /* The folder's own name, and the topic id in it. */

    int64_t first_dirty_offset; /* No key occurs twice below it. */
    int64_t clean_again_ms;     /* After a failure. */
    bool is_being_cleaned, has_unfinished_cleaning;
};

/* All of these are for a caller that holds the partition's mutex. */

static inline struct segment *log_active_segment(const struct log *log) {
    return log->segments.items[log->segments.count - 1];
}

/* Where the next segment starts, or the end offset for the active one. */
static inline int64_t log_segment_limit(const struct log *log, size_t number) {
    return number + 1 < log->segments.count ? log->segments.items[number + 1]->summary.base_offset
                                            : log_end_offset(log);
}

/* How many segments end at or below the offset. */
size_t log_count_segments_below(const struct log *log, int64_t offset);
/* The first segment with a batch that ends at or above the offset, or NULL. */
struct segment *log_find_segment(const struct log *log, int64_t offset);
MUST_USE bool log_check_not_retired(const struct log *log, struct err *err);
/* Neither retired nor failed. */
MUST_USE bool log_check_writable(const struct log *log, struct err *err);
/* Seals the active segment, which is not empty, and starts another. */
MUST_USE bool log_roll(struct log *log, int64_t wall_ms, struct err *err);
void log_forget_recent_batches(struct log *log);
/* As segment_open(). A file that has gone missing is damage. */
MUST_USE struct descriptor *log_open_segment(struct log *log, struct segment *segment,
                                             struct err *err);

/* From transactions.c. Forgets the newcomers that were last heard of at or before the time. */
void log_expire_newcomers(struct log *log, int64_t heard_ms);

/* From retention.c. */
bool log_retention_is_due(const struct log *log, int64_t wall_ms);

/* From flush.c, for a worker that holds `files_mutex` and not the partition's mutex. */
MUST_USE bool log_checkpoint_holding_files(struct log *log, struct err *err);
