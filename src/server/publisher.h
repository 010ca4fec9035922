/* server/publisher.h: turns committed metadata into the view that every shard serves. The work of
 * opening and removing partitions is done in a pool, for one image at a time; images that arrive
 * meanwhile are passed over for the newest. Threads: the control loop. */
#pragma once

#include "base/list.h"
#include "os/loop.h"
#include "server/broker.h"
#include "server/hosting.h"

struct publisher;

struct publication_wait {
    int64_t sequence;
    struct loop *loop;
    struct task task;
    struct link link;
};

struct publisher *publisher_new(struct broker *broker, struct hosting *hosting);
/* Takes NULL. Nothing may be waiting. */
void publisher_free(struct publisher *publisher);

/* The view that all shards have; at first an empty one. */
const struct view *publisher_view(const struct publisher *publisher);
/* Copies the image. */
void publisher_offer(struct publisher *publisher, const struct image *image);
/* Posts `wait->task` to the loop once every shard has the journal's entry `sequence`, which is no
 * lower than in the previous call. */
void publisher_wait(struct publisher *publisher, struct publication_wait *wait, int64_t sequence,
                    struct loop *loop, void (*run)(struct task *task));
