#include "config/properties.h"

#include "base/text.h"

/* An entry's strings share one allocation, which starts with its key. */
static struct property property_copy(struct property property) {
    size_t key_size = strlen(property.key) + 1, value_size = strlen(property.value) + 1;
    size_t origin_size = property.origin ? strlen(property.origin) + 1 : 0;
    char *text = memory_alloc(key_size + value_size + origin_size);
    property.key = memcpy(text, property.key, key_size);
    property.value = memcpy(text + key_size, property.value, value_size);
    if (property.origin)
        property.origin = memcpy(text + key_size + value_size, property.origin, origin_size);
    return property;
}

static void property_free(struct property *property) { free((void *)property->key); }

void properties_free(struct properties *properties) {
    for (size_t i = 0; i < properties->entries.count; i++)
        property_free(&properties->entries.items[i]);
    ARRAY_FREE(&properties->entries);
}

struct properties properties_copy(const struct properties *properties) {
    size_t count = properties ? properties->entries.count : 0;
    if (count == 0)
        return (struct properties){0};
    struct properties copy = {{NEW_ARRAY(struct property, count), count, count}};
    for (size_t i = 0; i < count; i++)
        copy.entries.items[i] = property_copy(properties->entries.items[i]);
    return copy;
}

/* Sets `index` to where the key is, or would go. */
static bool locate(const struct properties *properties, const char *key, size_t *index) {
    size_t low = 0, high = properties ? properties->entries.count : 0;
    while (low < high) {
        *index = low + (high - low) / 2;
        int order = strcmp(key, properties->entries.items[*index].key);
        if (order == 0)
            return true;
        if (order < 0)
            high = *index;
        else
            low = *index + 1;
    }
    *index = low;
    return false;
}

const struct property *properties_find(const struct properties *properties, const char *key) {
    size_t index;
    return locate(properties, key, &index) ? &properties->entries.items[index] : NULL;
}

const char *properties_get(const struct properties *properties, const char *key) {
    const struct property *property = properties_find(properties, key);
    return property ? property->value : NULL;
}

void properties_set(struct properties *properties, const char *key, const char *value) {
    properties_put(properties, (struct property){.key = key, .value = value});
}

void properties_put(struct properties *properties, struct property property) {
    property = property_copy(property);
    size_t index;
    if (locate(properties, property.key, &index)) {
        property_free(&properties->entries.items[index]);
    } else {
        ARRAY_PUSH(&properties->entries, property);
        struct property *slot = &properties->entries.items[index];
        memmove(slot + 1, slot, (properties->entries.count - 1 - index) * sizeof(*slot));
    }
    properties->entries.items[index] = property;
}

bool properties_remove(struct properties *properties, const char *key) {
    size_t index;
    if (!locate(properties, key, &index))
        return false;
    property_free(&properties->entries.items[index]);
    ARRAY_REMOVE(&properties->entries, index, 1);
    if (properties->entries.count == 0)
        ARRAY_FREE(&properties->entries);
    return true;
}

bool properties_equal(const struct properties *a, const struct properties *b) {
    if (a->entries.count != b->entries.count)
        return false;
    for (size_t i = 0; i < a->entries.count; i++) {
        const struct property *left = &a->entries.items[i], *right = &b->entries.items[i];
        if (!text_equal(left->key, right->key) || !text_equal(left->value, right->value))
            return false;
    }
    return true;
}
