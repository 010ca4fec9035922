#include "connect/transforms/names.h"

#include "config/setting.h"

struct name {
    struct table_entry entry;
    ptrdiff_t index;
};

static void clear_table(void *table) { table_clear(table); }

void names_init(struct names *names, const char *const *items, size_t count, klamm_arena *arena) {
    *names = (struct names){items, count};
    arena_defer(&arena->arena, clear_table, &names->table);
    for (size_t i = count; i-- > 0;) {
        if (names_hold(names, bytes_of_text(items[i])))
            continue;
        struct name *name = ARENA_NEW(&arena->arena, struct name);
        name->index = (ptrdiff_t)i;
        table_add(&names->table, &name->entry, items[i], strlen(items[i]));
    }
}

void names_read(struct names *names, struct transform *transform, const klamm_config *config,
                const char *key) {
    size_t count;
    const char *const *items = klamm_config_list(config, key, transform->arena, &count);
    names_init(names, items, count, transform->arena);
}

bool names_require(struct names *names, struct transform *transform, const klamm_config *config,
                   const char *key) {
    names_read(names, transform, config, key);
    return names->count > 0 || transform_reject(transform, key, "the list is empty");
}

bool names_read_pairs(struct names *names, const char ***values, struct transform *transform,
                      const klamm_config *config, const char *key) {
    struct arena *arena = &transform->arena->arena;
    size_t count;
    const char *const *pairs = klamm_config_list(config, key, transform->arena, &count);
    const char **items = ARENA_ARRAY(arena, const char *, count);
    *values = ARENA_ARRAY(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const char *colon = strchr(pairs[i], ':');
        if (!colon || !colon[1] || strchr(colon + 1, ':'))
            return transform_reject(transform, key,
                                    "item %zu is not two words with a colon between", i + 1);
        items[i] = text_trimmed(pairs[i], (size_t)(colon - pairs[i]), arena);
        (*values)[i] = text_trimmed(colon + 1, strlen(colon + 1), arena);
    }
    names_init(names, items, count, transform->arena);
    return true;
}

ptrdiff_t names_find(const struct names *names, struct bytes name) {
    const struct name *found = TABLE_FIND(&names->table, name.data, name.size, struct name, entry);
    return found ? found->index : -1;
}
