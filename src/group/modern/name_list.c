#include "group/modern/name_list.h"

#include "base/array.h"
#include "base/text.h"

const struct name_list *name_list_new(const char *const *names, int32_t count) {
    const char **sorted = NEW_ARRAY(const char *, count);
    for (int32_t i = 0; i < count; i++)
        sorted[i] = names[i];
    array_sort(sorted, (size_t)count, sizeof(*sorted), text_compare_indirect);
    size_t distinct_count = 0, text_size = 0;
    for (int32_t i = 0; i < count; i++) {
        if (distinct_count > 0 && strcmp(sorted[distinct_count - 1], sorted[i]) == 0)
            continue;
        text_size += strlen(sorted[i]) + 1;
        sorted[distinct_count++] = sorted[i];
    }
    struct name_list *list =
        memory_alloc(sizeof(*list) + distinct_count * sizeof(*list->names) + text_size);
    char *text = (char *)&list->names[distinct_count];
    shared_init(&list->shared, free);
    list->text = (struct bytes){(const uint8_t *)text, text_size};
    list->count = (int32_t)distinct_count;
    for (size_t i = 0; i < distinct_count; i++) {
        list->names[i] = text;
        text = stpcpy(text, sorted[i]) + 1;
    }
    free(sorted);
    return list;
}

bool name_list_holds(const struct name_list *list, const char *name) {
    return list &&
           bsearch(&name, list->names, (size_t)list->count, sizeof(name), text_compare_indirect);
}

const char **name_list_copy(const struct name_list *list, struct arena *arena) {
    const char *text = arena_copy(arena, list->text.data, list->text.size);
    const char **names = ARENA_ARRAY(arena, const char *, list->count);
    for (int32_t i = 0; i < list->count; i++)
        names[i] = text + (list->names[i] - list->names[0]);
    return names;
}
