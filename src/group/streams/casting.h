/* group/streams/casting.h: puts a streams group's members and tasks to the sticky assignor as
 * numbers, and turns its answer back into sets of tasks. Threads: any. */
#pragma once

#include "config/setting.h"
#include "group/modern/casting.h"
#include "group/streams/layout.h"

struct task_brief {
    const struct task_layout *layout; /* Unless it is ready, nobody gets anything. */
    int32_t standby_count;
    struct text_list rack_aware_tags;
};

/* It sorts the candidates, so that the order in which they joined plays no part. */
void cast_tasks(const struct task_brief *brief, struct candidate *candidates, int32_t count,
                struct arena *arena);
