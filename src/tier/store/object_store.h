/* tier/store/object_store.h: where tiered segments' bytes are kept: S3, a folder or a plug-in.
 *
 * Keys are relative to rsm.config.key.prefix and the cluster's id, so nothing outside those can be
 * named. A key is parts of letters, digits, '.', '_' and '-', with slashes between them, and no
 * part is "." or "..". Every call blocks, and retries what may pass until its deadline. Failures
 * are KAFKA_STORAGE_ERROR, or REQUEST_TIMED_OUT; their messages name the store and the key.
 * Threads: any. */
#pragma once

#include "config/broker_config.h"

/* The code of a read that fails because there is no such object. */
#define OBJECT_NOT_FOUND RESOURCE_NOT_FOUND

struct object_store;

/* Checks the settings and loads any plug-in, but reaches no server. Fails with INVALID_CONFIG. */
MUST_USE struct object_store *object_store_open(const struct broker_config *config,
                                                struct err *err);
/* Fails as that would, and creates no folder. `idle_keys` gets those that the store does not take,
 * each with the reason. */
MUST_USE bool object_store_check(const struct broker_config *config, struct properties *idle_keys,
                                 struct err *err);
/* Once, before any of the calls below. */
void object_store_set_cluster(struct object_store *store, const char *cluster_id);
/* Such as "s3://bucket/prefix", for the log. */
const char *object_store_name(const struct object_store *store);
/* Fails the calls that are under way, soon, and all later ones. */
void object_store_interrupt(struct object_store *store);
/* Takes NULL. */
void object_store_close(struct object_store *store);

/* What to store: bytes in memory or, if `data` is null, a range of a file that does not change. */
struct object_source {
    const uint8_t *data;
    int fd;
    int64_t position, size_bytes;
};

/* The object appears whole and durable, or not at all; it replaces any with that key. A large one
 * may take longer than the deadline, as long as it keeps moving. One key has one put at a
 * time. */
MUST_USE bool object_store_put(struct object_store *store, const char *key,
                               struct object_source source, int64_t deadline_ms, struct err *err);
/* Exactly those bytes; an object that ends sooner is a failure. */
MUST_USE bool object_store_get(struct object_store *store, const char *key, int64_t position,
                               size_t size_bytes, uint8_t *into, int64_t deadline_ms,
                               struct err *err);
/* Fills an empty buffer with the whole object, or fails if it is longer than the limit. */
MUST_USE bool object_store_get_all(struct object_store *store, const char *key, size_t limit_bytes,
                                   struct buffer *out, int64_t deadline_ms, struct err *err);
/* Removes the object, and whatever an unfinished put of it has left. None is no failure. */
MUST_USE bool object_store_delete(struct object_store *store, const char *key, int64_t deadline_ms,
                                  struct err *err);
/* The keys below a folder, which ends with a slash or is empty, sorted and each once. They start
 * with the folder, and include those of unfinished puts where the store can tell. Names that are
 * not keys are left out. */
MUST_USE bool object_store_list(struct object_store *store, const char *folder, struct arena *arena,
                                struct text_list *keys, int64_t deadline_ms, struct err *err);
