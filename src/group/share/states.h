/* group/share/states.h: the stored windows (window.h) of the share groups in one partition of
 * __share_group_state, as a state machine (base/decision.h). All of a group's are in one partition,
 * chosen as in __consumer_offsets.
 *
 * Each is one ShareSnapshot record in Kafka's format (schema/record/share_state.schema), written
 * whole, so the topic is simply compacted. Three numbers keep a stale writer out:
 *
 *   the leader epoch     of the last leader to open it
 *   the state epoch      drawn afresh when it is created or reset
 *   the snapshot epoch   counts the leader's writes, so that one that comes late is dropped
 *
 * Threads: one at a time. */
#pragma once

#include "base/decision.h"
#include "metadata/image.h"
#include "schema/share_calls.h"

/* Each but the last gives one result. */
enum share_action {
    SHARE_OPEN,   /* For a leader. Its start offset counts if there is none yet. */
    SHARE_WRITE,  /* FENCED_LEADER_EPOCH or FENCED_STATE_EPOCH if it must be opened again. */
    SHARE_RESET,  /* To the start offset, with nothing in flight. */
    SHARE_DELETE, /* A topic's, UNKNOWN_TOPIC_OR_PARTITION if it has none; for a zero id, all. */
    SHARE_LIST,   /* A result without batches for each of the group's. It must come alone. */
};

struct share_states;

struct share_states *share_states_new(void);
/* Takes NULL. */
void share_states_free(struct share_states *states);
/* As groups_replay(). */
MUST_USE bool share_states_replay(struct share_states *states, struct bytes key, struct bytes value,
                                  struct err *err);

void share_states_decide(const struct share_states *states, const struct image *image,
                         const struct share_state_request *in, struct share_state_response *out,
                         struct arena *arena, struct decision *decision);
/* Drops the windows of a topic, or for NULL, of all that the image knows to have been deleted. */
void share_states_drop_topics(const struct share_states *states, const struct uuid *topic_id,
                              const struct image *image, struct decision *decision);

/* Where a group would stand in a partition, if all that it has finished came first. */
struct share_position {
    int32_t partition_index;
    int64_t offset;
};

/* Everything is lent for the call. */
typedef void share_positions_visitor(void *context, const char *group_id, struct uuid topic_id,
                                     const struct share_position *positions, size_t count);
/* Once for each group and topic, with the partitions that have a start offset. */
void share_states_visit(const struct share_states *states, share_positions_visitor *visit,
                        void *context);
