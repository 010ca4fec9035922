/* metadata/replica_condition.h: what a broker may report of one of its replicas. */
#pragma once

enum replica_condition {
    /* It can neither lead nor follow, as when its folder has failed. It leaves the in-sync and
     * eligible sets even if it is their last member, and is listed as offline until its broker
     * registers again or reports it as mended. */
    REPLICA_OFFLINE,
    /* Some of its records are unreadable. If another replica is in sync it is treated as offline;
     * else nothing changes, since what it can still serve is all there is. */
    REPLICA_DAMAGED,
    /* It was offline, has been emptied, and will copy the leader's log. */
    REPLICA_MENDED,
    /* For a partition that awaits log ends: the epoch of its last batch, and its end offset. */
    REPLICA_LOG_END,
    /* It has failed to append, as on a full disk. It leaves the in-sync set unless it is the last
     * member, and may rejoin like any follower. */
    REPLICA_UNWRITABLE,
};
