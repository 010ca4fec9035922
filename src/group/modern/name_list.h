/* group/modern/name_list.h: topic names, sorted and each once. A list never changes, and is held
 * with shared_ref(). Threads: any. */
#pragma once

#include "base/arena.h"
#include "base/shared.h"

struct name_list {
    struct shared shared;
    struct bytes text; /* The names and their terminators, end to end. */
    int32_t count;
    const char *names[];
};

NEVER_NULL const struct name_list *name_list_new(const char *const *names, int32_t count);
/* Takes a null list. */
bool name_list_holds(const struct name_list *list, const char *name);
/* For an answer, whose size is judged by that of its arena. */
NEVER_NULL const char **name_list_copy(const struct name_list *list, struct arena *arena);

static inline bool name_list_equal(const struct name_list *a, const struct name_list *b) {
    return a == b || (a && b && bytes_equal(a->text, b->text));
}
