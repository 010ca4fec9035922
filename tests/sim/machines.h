/* machines.h: the calls into the product at which a bug can be planted. A planted bug wraps the
 * real function and falsifies what goes in or comes out, so the product itself has no switch for
 * it. */
#pragma once

#include "controller/brokers.h"
#include "controller/replicas.h"
#include "disk.h"
#include "log/transactions.h"
#include "replica/follower.h"
#include "replica/leader.h"
#include "txn/txns.h"

struct machines {
    /* replica_set_state(), with the log itself in reach. */
    void (*set_state)(struct replica *replica, const struct partition_state *state,
                      const struct replica_settings *settings, struct disk_log *log,
                      int64_t now_ms);
    __typeof__(leader_take_fetch) *take_fetch;
    __typeof__(leader_judge_write) *judge_write;
    __typeof__(controller_register_broker) *register_broker;
    __typeof__(controller_alter_isr) *alter_isr;
    __typeof__(txns_enlist) *enlist;
    __typeof__(txns_end) *end;
    __typeof__(txns_take_ending) *take_ending;
    __typeof__(log_check_marker) *check_marker;
};

extern const struct machines real_machines;

struct planted_bug {
    const char *name;
    struct machines machines; /* Those that are null are the real ones. */
};

/* The last has no name. */
extern const struct planted_bug planted_bugs[];
/* NULL for an unknown name. */
const struct machines *planted_bug_find(const char *name);
