/* replica/replica.h: one replica's part in replicating its partition: its role, and how much of its
 * log is committed. leader.h and follower.h have what each role adds.
 *
 * It decides, and its caller acts. It never touches the log: each call is told how that stands.
 * Times are monotonic. Threads: one at a time. */
#pragma once

#include "base/err.h"
#include "metadata/image.h"
#include "protocol/batch.h"

/* A leader epoch, and the offset at which it ends. */
struct epoch_bound {
    int32_t epoch;
    int64_t end_offset;
};

#define NO_EPOCH_BOUND ((struct epoch_bound){NO_EPOCH, -1})

/* The replica's log, as it stands during one call. */
struct replica_log {
    int64_t start_offset, end_offset;
    /* The end, or less while the topic's flush settings have records wait for the disk. */
    int64_t stored_offset;
    int32_t last_epoch; /* Of its last batch, or NO_EPOCH. */
    /* The largest epoch not above the one asked for, and where it ends. That counts the epoch in
     * which the replica leads, even before its first batch. For an epoch older than all it is that
     * epoch and the first one's start; for one newer than all, NO_EPOCH_BOUND. */
    struct epoch_bound (*find_epoch)(const void *context, int32_t epoch);
    const void *context;
    int64_t
        local_start_offset; /* If it is above the start, what lies between is only in the tier. */
};

struct replica_settings {
    int32_t broker_id; /* The replica's own. */
    int32_t min_insync_replicas;
    int64_t max_lag_ms; /* replica.lag.time.max.ms */
};

enum replica_role {
    REPLICA_IDLE, /* The partition has no leader, or this replica is listed as offline. */
    REPLICA_FOLLOWER,
    REPLICA_LEADER,
};

/* What a leader knows of another replica, in the current epoch. */
struct follower_state {
    int32_t id;
    bool is_in_sync, is_in_elr, is_offline; /* As the metadata has it. */
    bool is_proposed; /* It is in the pending proposal, under `proposed_broker_epoch`. */
    bool is_awaited;  /* It keeps up, so the high watermark lets it draw level. */
    int64_t proposed_broker_epoch;
    int64_t broker_epoch, start_offset, end_offset; /* From its last fetch, or -1. */
    int64_t caught_up_ms;                           /* When it last had all that the leader had. */
    int64_t fetched_ms, leader_end_at_fetch;
};

/* Anyone may read it; only this folder's functions change it. */
struct replica {
    enum replica_role role;
    int32_t broker_id, leader_id, leader_epoch, partition_epoch;
    int64_t high_watermark;

    /* A follower's. */
    int64_t leader_start_offset;
    bool is_cutting;

    /* A leader's. */
    bool has_proposal;
    int32_t in_sync_count, min_in_sync_count, follower_count;
    int64_t epoch_start_offset, max_lag_ms;
    struct follower_state *followers;
};

/* What a follower asks of its leader. */
struct replica_fetch {
    int32_t broker_id;
    int32_t leader_epoch, last_epoch;
    int64_t broker_epoch;
    int64_t offset, start_offset, high_watermark;
    bool skips_tiered; /* It is empty, and would go on from the end of what is tiered. */
};

/* What the leader answers, apart from batches. */
struct replica_reply {
    enum kafka_code code;
    /* NO_EPOCH_BOUND unless the follower's log has diverged. With OFFSET_MOVED_TO_TIERED_STORAGE,
     * it is where to go on from, and the epoch of the record before. */
    struct epoch_bound diverging;
    int64_t high_watermark, start_offset;
};

/* An idle one. The high watermark is any that the replica once had, within its log's offsets. */
void replica_init(struct replica *replica, int64_t high_watermark);
void replica_free(struct replica *replica);

/* Takes in committed metadata, of which it may miss some, or new settings. Not while a cut is under
 * way. If it then leads, the caller begins `leader_epoch` in the log before anything else. */
void replica_set_state(struct replica *replica, const struct partition_state *state,
                       const struct replica_settings *settings, const struct replica_log *log,
                       int64_t now_ms);

/* Its log has been replaced by an empty one that follows tiered records, which were all committed.
 * If it leads, it has served nothing yet in this epoch. */
void replica_start_after_tier(struct replica *replica, const struct replica_log *log);

/* `leader_epoch` is what a client takes the epoch to be, or NO_EPOCH. Fails with
 * FENCED_LEADER_EPOCH or UNKNOWN_LEADER_EPOCH. */
MUST_USE bool replica_check_epoch(const struct replica *replica, int32_t leader_epoch,
                                  struct err *err);
/* The same, and fails with NOT_LEADER_OR_FOLLOWER unless it leads. */
MUST_USE bool replica_check_leader(const struct replica *replica, int32_t leader_epoch,
                                   struct err *err);
