/* server/node_private.h: the inside of a node. node_open.c puts it together, and node_run.c takes
 * it from start-up to shutdown. */
#pragma once

#include "os/pool.h"
#include "server/control/control.h"
#include "server/control/membership.h"
#include "server/node.h"
#include "server/publisher.h"
#include "server/storage.h"

/* In order. A node that is only a controller goes from PREPARING to SERVING. */
enum node_phase {
    AWAITING_METADATA,
    PREPARING,   /* Its folders, in a pool. */
    REGISTERING, /* Then it gives up the proof of its last clean shutdown, in the pool. */
    OPENING,     /* Its logs; then it waits to be unfenced. */
    SERVING,
};

enum node_ending { NOT_ENDING, HANDING_OVER, STOPPING };

struct node {
    struct broker broker;
    struct storage storage;
    struct partition_services services;
    struct hosting hosting;
    struct listeners *listeners;
    struct pages *pages;       /* NULL without http.listener. */
    struct loop_door *door;    /* By which they reach the loops. */
    atomic_bool has_caught_up; /* See health_is_ready(). */
    struct membership *membership;
    struct upkeep *upkeep;
    struct tiering *tiering; /* NULL without tiered storage. */
    struct local_snapshot *local_snapshot;
    int64_t opened_ms;
    /* What the folders are checked against: from a voter's own file, else the first to arrive. */
    struct image first_image;
    bool has_first_image;
    bool has_lowered_level; /* In that file, since its snapshot. */
    int64_t seen_sequence;  /* The last entry of this node's own snapshot, or -1. */

    /* During node_run(). */
    enum node_phase phase;
    enum node_ending ending;
    struct watch *stop_watch;
    struct task stop_task, control_shard_stopped;
    node_ready *ready;
    void *ready_context;
    struct err *err;
    bool has_failed;

    struct pool *pool;
    struct job job;
    bool job_succeeded;
    struct err job_err;
};

/* From node_run.c, for the parts that tell the node things. */
struct control_observer node_control_observer(struct node *node);
struct membership_observer node_membership_observer(struct node *node);
void node_view_published(void *context, const struct view *view);
