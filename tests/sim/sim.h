/* sim.h: a cluster in one thread, in simulated time, where a seed decides everything.
 *
 * The controller, the metadata and the replicas' state machines are the product's. Around them are
 * small models of what the server does (voter.c, broker.c, replication.c), of the network (world.c)
 * and of the disk (disk.c). For a while nemesis.c injects faults and an operator's requests; then
 * all is healed and the cluster must recover. checker.c looks at it after every event. A run may
 * also have transactions: see txn_world.h. */
#pragma once

#include "base/base.h"

#include <stdio.h>

/* How often a run did the things that make it worth running. */
#define SIM_COUNTERS(X)                                                                            \
    X(events)                                                                                      \
    X(acknowledged_writes)                                                                         \
    X(truncations)                                                                                 \
    X(fresh_starts)                                                                                \
    X(crashes)                                                                                     \
    X(records_lost_from_disks)                                                                     \
    X(controller_failovers)                                                                        \
    X(leader_changes)                                                                              \
    X(elections_from_elr)                                                                          \
    X(elections_of_last_leader)                                                                    \
    X(elections_by_log_end)                                                                        \
    X(ineligible_replicas)                                                                         \
    X(completed_reassignments)                                                                     \
    X(mended_replicas)

/* The same, of runs with transactions. */
#define SIM_TXN_COUNTERS(X)                                                                        \
    X(committed_transactions)                                                                      \
    X(transaction_timeouts)                                                                        \
    X(fenced_producers)                                                                            \
    X(endings_taken_over)                                                                          \
    X(late_ends_refused)                                                                           \
    X(late_markers_refused)

struct sim_counters {
#define X(name) int64_t name;
    SIM_COUNTERS(X)
    SIM_TXN_COUNTERS(X)
#undef X
};

struct sim_options {
    uint64_t seed;
    const struct machines *machines; /* NULL for the product's own. */
    FILE *trace;                     /* May be NULL. */
    struct sim_counters *counters;   /* Added to. */
    bool has_transactions;           /* See txn_world.h. */
};

struct sim_result {
    char violation[256];  /* Empty if there was none. */
    uint64_t fingerprint; /* Of every event and its time. */
};

struct sim_result sim_run(const struct sim_options *options);
