/* connect/store/keys.h: takes apart the keys of the config and status topics. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "connect/unit.h"

/* NULL for a key that is null or is not text. */
static inline char *key_text(struct bytes key, struct arena *arena) {
    if (!key.data || memchr(key.data, 0, key.size))
        return NULL;
    return arena_text_n(arena, (const char *)key.data, key.size);
}

/* What follows the prefix, or NULL if the key lacks it. */
static inline char *key_after(char *key, const char *prefix) {
    return key && text_starts_with(key, prefix) ? key + strlen(prefix) : NULL;
}

/* Cuts "CONNECTOR-TASK" in two. */
static inline bool key_to_task(char *rest, struct unit *unit) {
    char *dash = strrchr(rest, '-');
    if (!dash || !text_to_i32(dash + 1, &unit->task))
        return false;
    *dash = '\0';
    unit->connector = rest;
    return true;
}
