/* server/control/feed.h: the committed metadata as this node has it, and on a voter the long polls
 * by which other nodes follow it. The latest entries are kept; a node that is further behind gets a
 * snapshot. Threads: the control loop. */
#pragma once

#include "base/table.h"
#include "schema/quorum_calls.h"
#include "server/control/control.h"
#include "server/request.h"

struct feed;

struct feed *feed_new(struct control *control);
void feed_free(struct feed *feed);

/* NULL until there is one. */
const struct image *feed_image(const struct feed *feed);
/* -1 until then. */
int64_t feed_sequence(const struct feed *feed);

/* Copies the image. */
void feed_replace(struct feed *feed, const struct image *image);
/* The next entry, and the image that it leads to. Both are copied. */
void feed_extend(struct feed *feed, const struct image *image, struct bytes records);
/* Replays a run of entries that ends at `sequence`, less those that it has. The first may be a
 * snapshot. A failure is one that the node cannot get over. */
MUST_USE bool feed_replay(struct feed *feed, const struct follow_response_entry *entries,
                          int32_t count, bool starts_with_snapshot, int64_t sequence,
                          struct err *err);

void feed_serve(struct feed *feed, struct request *req, const struct follow_request *in);
/* The voter's role has changed. */
void feed_answer_polls(struct feed *feed);

/* A node that polls this one, or did within the last minutes. */
struct follower {
    struct table_entry entry;
    int32_t node_id;
    int32_t parked_count;
    bool has_hung_up;   /* Since its last poll. */
    bool lacks_journal; /* It is a voter, but could not take over. */
    int64_t sequence;
    int64_t answered_ms;                       /* Monotonic. */
    int64_t polled_wall_ms, caught_up_wall_ms; /* The second is -1 if it never has. */
};

/* Of struct follower, by node id. */
const struct table *feed_followers(const struct feed *feed);
