/* connect/run/source_state.h: one run of a source's task, from its stored offsets on. source.c
 * drives it, and a guarantee says when and how its marks are stored. */
#pragma once

#include "connect/run/pipeline.h"
#include "connect/run/task_topics.h"

struct source {
    klamm_context *context;
    const klamm_source_class *class;
    const struct guarantee *guarantee;
    struct pipeline *pipeline;
    struct producer *producer;
    klamm_arena *arena; /* For one record. */
    struct task_topics topics;
    json_t *marks; /* By partition, the last entry for the offsets that is not stored. */
    int64_t emitted_count, marked_count; /* Of records: in all, and as of the last mark. */
    delivery_array deliveries;           /* That the plug-in has yet to be told of. */
    int64_t commit_due_ms;
    /* A record has been neither sent nor knowingly skipped, so no later one may be, nor any mark.
     */
    bool has_failed;
    struct err failure;
    bool may_run_again; /* What has ended this run need not fail the task. */

    /* For exactly_once alone. */
    klamm_transactions transactions;
    bool is_promised;        /* See delivery_is_promised(). */
    int64_t interval_ms;     /* Between commits. */
    int64_t committed_count; /* The emitted_count at the end of the last transaction. */
    int64_t polled_count;    /* Of the records that earlier polls have accounted for. */
    bool is_spoiled;         /* The transaction holds records that the plug-in may emit again. */
    bool has_untold_commit;
};

struct guarantee {
    /* Gives the source its producer. */
    bool (*open)(struct source *source, struct err *err);
    /* After each poll or rest. `trouble` is the poll's error, or NULL. */
    bool (*settle)(struct source *source, const struct err *trouble, struct err *err);
    /* Now and then while the task is paused. */
    bool (*pause)(struct source *source, struct err *err);
    /* Stores what it can, before the plug-in stops. */
    void (*finish)(struct source *source);
};

extern const struct guarantee at_least_once, exactly_once;

/* Stores the marks, and forgets them. */
MUST_USE bool source_store_marks(struct source *source, struct producer *transaction,
                                 struct patience patience, struct err *err);
/* Takes those that the producer has. */
void source_gather_deliveries(struct source *source);
void source_tell_of_deliveries(struct source *source);
