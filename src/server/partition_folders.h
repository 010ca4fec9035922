/* server/partition_folders.h: which data folder holds each partition, and the removal of those that
 * are gone. In a data folder:
 *
 *     TOPIC-N             a partition
 *     TOPIC-N.ID-delete   one whose topic was deleted, until it has been removed
 *     TOPIC-N.ID-stray    one that the metadata knows nothing of; it is the operator's to remove
 *
 * Anything else, such as lost+found, is left alone. Threads: one at a time, and each may block. */
#pragma once

#include "metadata/image.h"
#include "server/data_folders.h"

struct partition_folders;

struct partition_folder_name {
    char text[256];
};

struct partition_folder_name partition_folder_name(const char *topic, int32_t index);
/* Whether that entry of a data folder is a partition's. `topic` and `index` may be NULL. */
bool partition_folder_is_at(const char *folder, const char *name, struct arena *arena,
                            const char **topic, int32_t *index);

/* Matches what is on disk with the committed metadata, writing nothing. Fails if a partition is in
 * two folders, or if partitions are missing along with a whole folder, as when a disk is not
 * mounted: serving those as empty would lose their records in silence. */
MUST_USE struct partition_folders *partition_folders_survey(const struct data_folders *folders,
                                                            const struct image *image,
                                                            int max_threads, struct err *err);
/* Acts on the survey: discards what was deleted, and sets strays aside. */
MUST_USE bool partition_folders_tidy(struct partition_folders *folders, struct err *err);
/* Waits for removals that are under way. Takes NULL. */
void partition_folders_free(struct partition_folders *folders);

/* The data folder where the survey found the partition, or else the one that has the fewest. */
int partition_folders_place(struct partition_folders *folders, const char *name);
/* On the heap. From any thread. */
char *partition_folders_path(const struct partition_folders *folders, int folder_index,
                             const char *name);
/* Frees the partition's name at once. Failures are logged, here and below. */
void partition_folders_discard(struct partition_folders *folders, int folder_index,
                               const char *name);
/* Makes the discards durable, and starts removing their files in the background. */
void partition_folders_empty_trash(struct partition_folders *folders);
