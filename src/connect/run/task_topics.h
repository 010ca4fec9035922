/* connect/run/task_topics.h: the topics that a task uses. They are recorded for the REST API, and a
 * source's are created by its topic.creation.* rules. A zeroed one is ready. Threads: the task's.
 */
#pragma once

#include "base/table.h"
#include "connect/run/loan.h"

struct task_topics {
    struct table topics;
    struct task_topic *last;
    struct loan *admin; /* Opened when first needed. */
};

/* For each record. It costs little while the topic stays the same. */
MUST_USE bool task_topics_use(struct task_topics *topics, klamm_context *context, const char *name,
                              struct err *err);
void task_topics_free(struct task_topics *topics);
