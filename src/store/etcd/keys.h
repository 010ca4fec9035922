/* store/etcd/keys.h: reading and changing etcd's keys. Failures and threads are the gateway's. */
#pragma once

#include "base/arena.h"
#include "store/etcd/gateway.h"

struct key_range {
    const char *from, *to; /* Without `to` itself. A null one means the one key. */
    int64_t revision;      /* As it was then; 0 for now. */
    size_t size_bytes;     /* The most that the values are expected to add up to. */
};

struct key_value {
    const char *key;
    struct bytes value;
};

struct key_values {
    struct key_value *items; /* In the order of their keys. */
    size_t count;
    int64_t revision; /* The latest. */
};

/* Never stale. */
MUST_USE bool keys_read(struct gateway *gateway, struct key_range range, struct arena *arena,
                        struct key_values *out, struct err *err);

/* Changes that are made together if all its conditions hold. A zeroed one is empty and ready. It
 * may have 128 of each and 1.5 MB in all, and no key may be both put and deleted. */
struct key_change {
    json_t *conditions, *operations;
    size_t size_bytes;
};

/* A null value requires that there be no such key. */
void key_change_require(struct key_change *change, const char *key, struct bytes value);
void key_change_put(struct key_change *change, const char *key, struct bytes value);
void key_change_delete(struct key_change *change, const char *from, const char *to);
void key_change_free(struct key_change *change);

struct key_outcome {
    bool conditions_held; /* If not, an earlier attempt at this very change may be the reason. */
    int64_t revision;
};

/* Leaves the change empty. */
MUST_USE bool key_change_commit(struct key_change *change, struct gateway *gateway,
                                struct key_outcome *outcome, struct err *err);

/* Has etcd forget the values that any key had before that revision. */
MUST_USE bool keys_compact(struct gateway *gateway, int64_t revision, struct err *err);
