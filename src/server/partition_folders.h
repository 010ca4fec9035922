/* server/partition_folders.h: which data folder holds each partition, and the removal of those that
 * are gone. server/folder_names.h lists the names. Threads: any; all may block. */
#pragma once

#include "server/folder_survey.h"

struct partition_folders;

/* Matches what is on disk with committed metadata, writing nothing; server/folder_survey.h says
 * what it refuses. If `*is_at_rest`, it finds out whether that is true. */
MUST_USE struct partition_folders *partition_folders_survey(struct data_folders *data,
                                                            const struct image *image,
                                                            int max_threads, bool *is_at_rest,
                                                            struct err *err);
/* Waits for removals that are under way. Takes NULL. */
void partition_folders_free(struct partition_folders *folders);
/* Before tidying: whether a replica that should have records has no folder. */
bool partition_folders_lack_replicas(const struct partition_folders *folders);
struct data_folders *partition_folders_data(const struct partition_folders *folders);

/* Acts on the survey, by an image that has this run's registration and so cannot be stale: discards
 * what is gone, and sets strays aside. Failures are logged, here and below. */
void partition_folders_tidy(struct partition_folders *folders, const struct image *image);
/* Once that image's partitions have been placed. */
void partition_folders_end_survey(struct partition_folders *folders);

/* The data folder where the survey found the partition; else, during the survey, a failed one that
 * it may be in. Otherwise it `is_new`, and goes to the one that is preferred for it, that was
 * `chosen` by a placer unless that is -1, or that has the fewest. */
int partition_folders_place(struct partition_folders *folders, const char *name, int chosen,
                            bool *is_new);
/* For a partition that is not here yet; -1 for no preference. Only the latest are remembered. */
enum { MAX_PREFERENCES = 100000 };
void partition_folders_prefer(struct partition_folders *folders, const char *name,
                              int folder_index);
/* The data folder to which the last run was moving the partition, or -1. It tells only once. */
int partition_folders_take_unfinished_move(struct partition_folders *folders, const char *name);
/* On the heap. */
char *partition_folders_path(const struct partition_folders *folders, int folder_index,
                             const char *name);

/* Frees the partition's name at once, unless its data folder has failed. */
void partition_folders_discard(struct partition_folders *folders, int folder_index,
                               const char *name);
/* Frees the name for a new copy in the same data folder. Returns false if it could not. */
bool partition_folders_set_damaged_aside(struct partition_folders *folders, int folder_index,
                                         const char *name);
/* Makes those changes durable, and starts removing files in the background. */
void partition_folders_empty_trash(struct partition_folders *folders);

/* A move. The first makes the folder for the copy, durably, and returns its path on the heap; one
 * of the other two takes that path. */
MUST_USE char *partition_folders_begin_move(struct partition_folders *folders, const char *name,
                                            int from, int to, struct err *err);
void partition_folders_abandon_move(struct partition_folders *folders, char *copy_path, int to);
/* The copy has taken the partition's name. */
void partition_folders_finish_move(struct partition_folders *folders, char *copy_path,
                                   const char *name, int from, int to);
