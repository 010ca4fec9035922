/* server/replica_watch.h: looks into the faults that partitions meet, and tells the controller what
 * the view says of this broker's replicas, again and again until the metadata agrees.
 * Threads: the control loop. */
#pragma once

#include "os/pool.h"
#include "server/broker.h"

struct replica_watch;

/* Once the first view has been published. */
struct replica_watch *replica_watch_start(struct broker *broker);
void replica_watch_stop(struct replica_watch *watch);
/* Waits for its pool, whose result is left in the control loop's mailbox. */
void replica_watch_join(struct replica_watch *watch);
void replica_watch_free(struct replica_watch *watch);
