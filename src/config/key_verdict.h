/* config/key_verdict.h: what becomes of one key of a file, judged by itself. */
#pragma once

#include "config/setting.h"

enum key_fate { KEY_HONOURED, KEY_IGNORED, KEY_UNKNOWN, KEY_REFUSED, KEY_FATES };

struct key_verdict {
    enum key_fate fate;
    /* May be null. That of a refusal is start-up's message; no other quotes the value. */
    const char *reason;
    bool hides_key; /* It is not like any key, and may be a piece of a secret. */
};

/* `row` is the entry's row, or null if the table has none. */
struct key_verdict key_verdict_of(const struct setting_table *table, const struct setting *row,
                                  const struct property *entry, struct arena *arena);
