#include "config/key_verdict.h"

struct key_verdict key_verdict_of(const struct setting_table *table, const struct setting *row,
                                  const struct property *entry, struct arena *arena) {
    if (!row) {
        const struct setting *nearest = setting_find_nearest(table, entry->key);
        if (nearest)
            return (struct key_verdict){KEY_UNKNOWN,
                                        arena_printf(arena, "Did you mean %s?", nearest->name)};
        return (struct key_verdict){KEY_UNKNOWN, .hides_key = !looks_like_a_key(entry->key)};
    }
    struct err err;
    if (!setting_check(row, entry, &err))
        return (struct key_verdict){KEY_REFUSED, arena_text(arena, err.message)};
    return row->support == SETTING_IGNORED ? (struct key_verdict){KEY_IGNORED, row->doc}
                                           : (struct key_verdict){KEY_HONOURED};
}
