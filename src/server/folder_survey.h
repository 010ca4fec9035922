/* server/folder_survey.h: the partitions that start-up finds in the data folders, and what
 * committed metadata makes of each. It writes nothing. Threads: one at a time, and each may block.
 */
#pragma once

#include "base/table.h"
#include "metadata/image.h"
#include "server/data_folders.h"
#include "server/folder_names.h"

/* An operator creates it, in any data folder, to start without the partitions that are missing. */
#define ACCEPT_LOSS_FILE "klamm.accept-loss"

enum verdict { KEEP, DISCARD, SET_ASIDE };

struct finding {
    struct table_entry entry;
    const char *name, *topic;
    int32_t index;
    int folder_index;
    struct uuid topic_id;      /* Zero if it cannot be read. */
    struct uuid moved_from_id; /* Zero unless it has a move's note. */
    bool is_at_rest;
    enum verdict verdict;
};

/* A folder marked for deletion, or as the copy of an unfinished move. */
struct leftover {
    const char *name;
    int folder_index;
    const char *moving_partition; /* Or NULL. */
};

struct folder_survey {
    struct data_folders *data;
    ARRAY(struct finding) findings;
    ARRAY(struct leftover) leftovers;
    struct arena arena;

    /* As of the last judgement. */
    struct table kept;     /* Of the findings, by name. */
    int64_t missing_count; /* Replicas that should have records, and have no folder. */
    int64_t lost_count;    /* Those of them that are their partition's only one. */
    bool is_at_rest;       /* None is missing, and each is as a clean shutdown leaves it. */
};

/* The survey starts zeroed, and needs freeing even after a failure. `checks_rest` costs a read of
 * each checkpoint. */
MUST_USE bool folder_survey_take(struct folder_survey *survey, struct data_folders *data,
                                 bool checks_rest, int max_threads, struct err *err);
void folder_survey_free(struct folder_survey *survey);

/* Gives every finding its verdict; it may be repeated with a later image. Fails if a partition is
 * in two folders, and then keeps the first. */
MUST_USE bool folder_survey_judge(struct folder_survey *survey, const struct image *image,
                                  struct err *err);
/* Fails if partitions with no other replica are missing along with a whole folder, as when a disk
 * is not mounted: serving those as empty would lose their records in silence. */
MUST_USE bool folder_survey_check_losses(struct folder_survey *survey, const struct image *image,
                                         struct err *err);
