/* controller/partition_change.h: the one way in which a partition's state changes. Begin a change,
 * edit it, and end it; ending draws the consequences, so these hold of every partition:
 *
 * - The in-sync set (ISR) has only replicas that can serve. It has the leader, or it is empty.
 * - While it is below the minimum the leader's high watermark stands still, so a replica that
 *   leaves it then keeps every committed record, and is eligible to lead (the ELR of KIP-966).
 * - A leader comes from the ISR, else from the ELR. If both are empty it is the last known leader;
 *   or if that one's log is gone or offline, the replica with the longest log, once all have told
 *   theirs. Any other choice is unclean, and is made only on request or by the topic's setting.
 * - The partition epoch rises with each change, and the leader epoch with each change of leader,
 *   to or from none included. */
#pragma once

#include "controller/broker_set.h"
#include "controller/controller.h"

enum election { ELECT_IF_NEEDED, ELECT_PREFERRED, ELECT_UNCLEAN };

struct partition_change {
    /* To edit. */
    struct broker_set replicas, isr, elr, adding, removing, offline;
    enum election election;
    bool raises_partition_epoch, raises_leader_epoch; /* Even if nothing else would. */

    const struct controller *controller;
    const struct topic_state *topic;
    const struct partition_state *before;
    int32_t leader, last_known_leader;
    int32_t distrusted; /* A broker, or NO_BROKER. */
    bool awaits_log_ends;
    ARRAY(struct log_end) log_ends;
    struct arena arena;
    uint64_t scratch[32];
};

/* The change must stay where it is until it has ended. */
void partition_change_begin(struct partition_change *change, const struct controller *controller,
                            const struct topic_state *topic,
                            const struct partition_state *partition);
/* Emits a record, unless nothing has changed. Returns the leader. */
int32_t partition_change_end(struct partition_change *change, struct controller_step *step);

/* That replica may have lost records, so it is neither in sync nor eligible. */
void partition_change_distrust(struct partition_change *change, int32_t broker_id);
/* It may have lost all of them, so having been the last leader counts for nothing either. */
void partition_change_note_emptied(struct partition_change *change, int32_t broker_id);
void partition_change_note_log_end(struct partition_change *change, struct log_end end);

/* Its broker is not fenced, and has not reported it as offline. */
bool replica_can_serve(const struct image *image, const struct partition_state *partition,
                       int32_t broker_id);
/* Ends an empty change for each partition without a leader, which elects whoever now can lead. */
void controller_elect_where_needed(const struct controller *controller,
                                   struct controller_step *step);
