/* server/folder_moves.h: moves of replicas between this broker's data folders, one at a time and in
 * the order in which they were asked for. log/relocate.h tells how. Threads: any. */
#pragma once

#include "server/partition_folders.h"
#include "server/partition_upkeep.h"

struct folder_moves;

/* It takes up the moves that the last run left unfinished, among the view's partitions. */
struct folder_moves *folder_moves_start(struct partition_folders *folders, const struct view *view);
/* Gives up what is under way, for the next run to start again, and waits for that. */
void folder_moves_stop(struct folder_moves *moves);
void folder_moves_free(struct folder_moves *moves);
void folder_moves_set_rate(struct folder_moves *moves, int64_t bytes_per_second);

/* Worker. Replaces any other move of the partition; one to its own folder only cancels that. Fails
 * with KAFKA_STORAGE_ERROR. */
MUST_USE bool folder_moves_request(struct folder_moves *moves, struct partition *partition,
                                   int folder_index, struct err *err);
/* Worker. For a partition that has been retired or withdrawn, whose folder stays put afterwards. */
void folder_moves_cancel(struct folder_moves *moves, struct partition *partition);

struct move_progress {
    int folder_index; /* -1 unless the partition is being moved. */
    int64_t size_bytes, offset_lag;
};

struct move_progress folder_moves_progress(struct folder_moves *moves, struct partition *partition);
