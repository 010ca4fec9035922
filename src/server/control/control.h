/* server/control/control.h: a node's part in the control of its cluster. Every node follows the
 * committed metadata and can reach the active controller; a voter may also be that controller.
 *
 *     voter_links   long polls to every voter: who is active, and what it has committed
 *     feed          the committed image, and the polls of other nodes for it
 *     router        takes each call to the active controller, and its answer back
 *     succession    a voter's watch on the active controller, and its takeover
 *     runtime       the active controller: decide, replay, append, answer
 *     placing       its placer, which may be a plug-in
 *     liveness      its probes of brokers whose connections have closed
 *
 * Threads: the control loop. */
#pragma once

#include "metadata/image.h"
#include "server/broker.h"
#include "store/quorum.h"

enum voter_role { VOTER_UNKNOWN = -1, VOTER_STANDBY, VOTER_CLAIMING, VOTER_ACTIVE };

/* What it tells the node. Neither may stop the control from inside the call. */
struct control_observer {
    void *context;
    void (*committed)(void *context, const struct image *image);
    void (*failed)(void *context, const struct err *err); /* The node cannot go on. */
};

struct control {
    struct broker *broker;
    struct control_observer observer;
    const char *cluster_id;  /* As the data folders have it, or NULL. */
    int64_t seen_sequence;   /* The last entry that an earlier run is known to have had, or -1. */
    struct quorum *quorum;   /* NULL unless this node is a voter; as are the last three parts. */
    struct placing *placing; /* The node's. */
    struct pool *lookup_pool;
    enum voter_role role;
    int32_t epoch;        /* The latest that it knows of. */
    bool reaches_journal; /* When it last tried. */
    bool owes_snapshot; /* The level was lowered: an older release must find none of its records. */
    bool is_stopping;

    struct voter_links *links;
    struct feed *feed;
    struct router *router;
    struct succession *succession;
    struct controller_runtime *runtime;
    struct liveness *liveness;
};

/* The cluster id and the quorum are borrowed. */
struct control *control_new(struct broker *broker, const char *cluster_id, int64_t seen_sequence,
                            struct quorum *quorum, struct control_observer observer);
/* `image` is what the journal is known to hold, or NULL. */
void control_start(struct control *control, const struct image *image);
/* Resigns, and from now on refuses every call. */
void control_stop(struct control *control);
/* Waits for its pools, whose results are left in the control loop's mailbox. */
void control_join(struct control *control);
/* Takes NULL. */
void control_free(struct control *control);

/* The id of the active controller, as far as this node knows, or NO_BROKER. */
int32_t control_active_id(const struct control *control);
/* Whether so many voters refuse connections that no controller can be expected soon. */
bool control_quorum_is_down(const struct control *control);
/* The shards serve this entry of the journal. */
void control_view_published(struct control *control, int64_t sequence);

/* Fails with CORRUPT_MESSAGE if a journal that ends at `sequence` lacks entries that this node has
 * seen. To act on it would be to take newer replicas for those of past assignments. */
MUST_USE bool check_journal_is_whole(int64_t sequence, int64_t seen_sequence, struct err *err);

/* For the parts. */

/* That of its metadata, else of its folders, else NULL. */
const char *control_cluster_id(const struct control *control);
/* Fails with INCONSISTENT_CLUSTER_ID if both ids are known and they differ. */
MUST_USE bool control_check_cluster(const struct control *control, const char *cluster_id,
                                    struct err *err);
void control_set_role(struct control *control, enum voter_role role);
void control_image_committed(struct control *control);
void control_voters_changed(struct control *control);
void control_fail(struct control *control, const struct err *err);
