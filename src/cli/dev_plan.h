/* cli/dev_plan.h: the nodes of `klamm dev`, and the folder that holds them:
 *
 *     dev.properties             what must not change between runs: version=0, brokers, racks,
 *                                tiered, N.port and, for a voter, N.controller.port and N.etcd.port
 *     node-N/server.properties   written anew by each run
 *     node-N/node.log, ready.json and data/
 *     tier/                      the tiered storage of all nodes
 */
#pragma once

#include "base/arena.h"
#include "cli/command.h"

enum { DEV_DEFAULT_PORT = 9092, MAX_DEV_BROKERS = 100 };

struct dev_options {
    int64_t broker_count;     /* 0 for as many as before, or else three. */
    int64_t port;             /* The first broker's, or 0. */
    const char *racks, *data; /* Either may be null. */
    bool is_tiered;
    word_array overrides;
};

struct dev_node {
    int32_t id;
    const char *rack; /* May be null. */
    bool is_voter;
    int port, controller_port, etcd_port;
    const char *folder, *address, *properties_file;
    word_array settings; /* What is in that file, as KEY=VALUE. */
};

struct dev_plan {
    const char *folder; /* Absolute. */
    bool is_temporary, is_tiered;
    struct dev_node *nodes;
    int count, voter_count;
    const char *racks, *bootstrap_servers;
    ARRAY(int) held_fds; /* The lock on the folder, and the ports. */
    struct arena arena;
};

/* Exits for wrong usage. */
void dev_options_check(const struct dev_options *options, const char *path);
/* The plan starts zeroed, and needs closing even after a failure. */
MUST_USE bool dev_plan_make(struct dev_plan *plan, const struct dev_options *options,
                            struct err *err);
/* Removes the folder if it is temporary. */
void dev_plan_close(struct dev_plan *plan);
