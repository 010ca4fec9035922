/* server/control/voter_links.h: this node's connections to the other voters. It keeps a long poll
 * parked at each, so that it hears at once when one becomes active, and needs no search for the
 * controller. What the active one sends goes to the feed. Threads: the control loop. */
#pragma once

#include "net/outbound.h"
#include "server/control/control.h"

/* Each is a connection for calls, so that neither heartbeats nor other calls wait for a placer. */
enum { URGENT_LANE, USUAL_LANE, PLACING_LANE, LANE_COUNT };

struct voter_link {
    int32_t node_id; /* -1 until it is known. */
    enum voter_role role;
    int32_t epoch;
    int64_t heard_ms;
    bool is_answering; /* Its last poll was answered. */
    bool is_refusing;  /* Nothing listens at its address. */
    struct outbound *lanes[LANE_COUNT];
};

struct voter_links *voter_links_new(struct control *control);
void voter_links_start(struct voter_links *links);
/* Fails whatever is on its way. */
void voter_links_stop(struct voter_links *links);
void voter_links_free(struct voter_links *links);

/* The one that answers as active in the latest epoch, or NULL. Calls that are on their way to a
 * voter fail when it ceases to be that one. */
const struct voter_link *voter_links_active(const struct voter_links *links);
/* Until when some voter has to be taken for active, given that much patience with its silence. */
int64_t voter_links_busy_until_ms(const struct voter_links *links, int64_t patience_ms);
/* Whether those that do not refuse connections are too few for a majority. */
bool voter_links_most_refuse(const struct voter_links *links);

struct voter_ids {
    int32_t items[2 * MAX_VOTERS + 1]; /* Sorted. */
    int32_t count;
};
/* This node's too, if it is a voter. One without an id in the settings is left out until it has
 * answered or registered. */
struct voter_ids voter_links_ids(const struct voter_links *links);
