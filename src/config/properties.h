/* config/properties.h: a map from keys to values, in key order, that knows where each value came
 * from. A zeroed one is empty and ready, and an empty one holds no memory.
 * Threads: any number of readers, or one writer. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/err.h"

enum {
    PROPERTIES_MAX_FILE_BYTES = 4 * 1024 * 1024,
    PROPERTIES_MAX_KEYS = 10000,
    PROPERTIES_MAX_KEY_BYTES = 1024,
};

struct property {
    const char *key, *value; /* Never null. */
    /* "server.properties:12", "environment variable KAFKA_NODE_ID", "--override", or null. */
    const char *origin;
    bool is_secret; /* A config provider supplied the value, so no message may quote it. */
};

struct properties {
    ARRAY(struct property) entries; /* Sorted by key; to be read only. */
};

/* Leaves an empty map. */
void properties_free(struct properties *properties);
struct properties properties_copy(const struct properties *properties);

/* Both take a null map as an empty one, and return NULL for a missing key. What they return lasts
 * until the map next changes. */
const struct property *properties_find(const struct properties *properties, const char *key);
const char *properties_get(const struct properties *properties, const char *key);

/* Both copy their text, and replace an earlier value. */
void properties_set(struct properties *properties, const char *key, const char *value);
void properties_put(struct properties *properties, struct property property);
/* True if the key was there. */
bool properties_remove(struct properties *properties, const char *key);
/* Compares keys and values. */
bool properties_equal(const struct properties *a, const struct properties *b);

/* Adds the entries of a file in Java's syntax; of two with one key, the later wins. The file is
 * UTF-8, or UTF-16 if it starts with a byte order mark; other bytes are read as Latin-1. Unescaped
 * space around a value is dropped. Fails with INVALID_CONFIG, naming the file and line. */
MUST_USE bool properties_parse(struct properties *properties, const char *file_name,
                               struct bytes contents, struct err *err);
/* Puts a file's text into an empty buffer as UTF-8, by the same rules, and without any byte order
 * mark. */
void text_decode(struct bytes contents, struct buffer *out);
