/* tier/store/backend.h: what each kind of store does for object_store.c. Keys are whole: they start
 * with the home, which is the prefix, the cluster's id and a slash. An operation is one try; it
 * fails with STORE_MAY_PASS to be given another. Threads: any. */
#pragma once

#include "tier/store/call.h"
#include "tier/store/object_store.h"
#include "tier/store/settings.h"

/* Is given keys in any order, and perhaps twice. */
struct key_sink {
    MUST_USE bool (*add)(struct key_sink *sink, const char *key, struct err *err);
};

struct object_range {
    int64_t position;
    size_t size_bytes; /* Above 0. */
    uint8_t *into;
    size_t filled_bytes; /* The result: less than the size only if the object ends there. */
};

struct backend {
    const struct backend_operations *operations;
    char *name;       /* Such as "s3://bucket". Freed by object_store.c. */
    const char *home; /* Set before the first operation. */
};

struct backend_operations {
    bool (*put)(struct backend *backend, const char *key, struct object_source source,
                struct store_call *call, struct err *err);
    bool (*get)(struct backend *backend, const char *key, struct object_range *range,
                struct store_call *call, struct err *err);
    bool (*remove)(struct backend *backend, const char *key, struct store_call *call,
                   struct err *err);
    bool (*list)(struct backend *backend, const char *folder, struct key_sink *sink,
                 struct store_call *call, struct err *err);
    void (*close)(struct backend *backend);
};

/* Copies bytes from that far into the source. */
MUST_USE bool source_read(const struct object_source *source, int64_t position, void *into,
                          size_t size, struct err *err);

/* Each fails with INVALID_CONFIG. */
MUST_USE struct backend *folder_backend_open(struct store_settings *settings, struct err *err);
MUST_USE struct backend *s3_backend_open(struct store_settings *settings, struct err *err);
MUST_USE struct backend *plugin_backend_open(struct store_settings *settings, struct err *err);
