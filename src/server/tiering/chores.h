/* server/tiering/chores.h: what has to be done for one tiered partition, and the doing of it.
 * Threads: a worker's, and one at a time. */
#pragma once

#include "server/partition_tier.h"
#include "server/view.h"
#include "tier/removal.h"

/* Unlike chores_plan(), these may wait for the store. */
enum chore {
    CHORE_RESTORE,
    CHORE_SWEEP,
    CHORE_COPY,
    CHORE_REMOVE,
    CHORE_COUNT,
    NO_CHORE = CHORE_COUNT
};

/* A run of failures. A zeroed one is none. */
struct backoff {
    int count;
    int64_t resume_ms, logged_ms;
};

/* Puts off the next try by remote.log.manager.task.retry.*. Returns whether it is time to log the
 * failure. */
bool backoff_extend(struct backoff *backoff, const struct broker_config *config);

struct chores {
    /* Set these, and zero the rest. */
    struct tier *tier;
    struct partition *partition;

    /* Results of chores_plan(). */
    enum chore next;
    int64_t next_plan_ms;  /* If there is none. */
    int64_t backlog_bytes; /* Of closed segments that it has yet to copy. */
    bool is_finished;      /* It is not tiered, and nothing is left over. */

    /* From the plan to the chore. */
    struct arena arena;
    struct partition_survey survey;
    struct remote_log remote;
    int64_t copy_offset;
    struct doom doom;

    enum chore last;
    struct backoff backoffs[CHORE_COUNT];
    struct uuid upload_id;
    bool leads, has_hole;
    int64_t sweep_ms;
    int64_t untiered_since_ms; /* Wall-clock; 0 while it is tiered. */
};

/* Lets local retention know what the tier has, applies both retentions, and chooses the next chore.
 */
void chores_plan(struct chores *chores, const struct view *view, const struct hosted_topic *topic);
/* Does that chore, unless the leader or the tiering has changed since. A failure is logged, and
 * puts off the next of its kind. */
void chores_do(struct chores *chores, const struct view *view);
/* In place of doing it. */
void chores_drop_plan(struct chores *chores);
