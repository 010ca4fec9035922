/* A plug-in that keeps tiered segments in a store of its own. docs/tiering-stores.md tells how to
 * write one. It only keeps objects by key: the broker names them, checks them and knows what they
 * hold.
 *
 * A plug-in is a shared library that defines klamm_remote_storage_entry(). It links to nothing of
 * Klamm's, and runs inside the broker. One that was built against this header loads in every later
 * release: new fields go last, and NULL in them means "the default".
 *
 * But for `open` and `close`, its functions are called from many threads at once, and may block.
 * What they are given lasts until they return. */
#ifndef KLAMM_REMOTE_STORAGE_H
#define KLAMM_REMOTE_STORAGE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* After "rlmm.config.", these lead the settings of the remote log metadata manager's clients. Each
 * client's own override the common ones. */
#define KLAMM_RLMM_COMMON_CLIENT_PREFIX "remote.log.metadata.common.client."
#define KLAMM_RLMM_PRODUCER_PREFIX "remote.log.metadata.producer."
#define KLAMM_RLMM_CONSUMER_PREFIX "remote.log.metadata.consumer."
#define KLAMM_RLMM_ADMIN_PREFIX "remote.log.metadata.admin."

#define KLAMM_REMOTE_STORAGE_ABI_VERSION 1

typedef enum klamm_storage_status {
    KLAMM_STORAGE_OK = 0,
    /* The store was reached, and surely has no such object. */
    KLAMM_STORAGE_NOT_FOUND = 1,
    /* A fault that may pass. The broker calls again after a pause, while there is time. */
    KLAMM_STORAGE_RETRY = 2,
    KLAMM_STORAGE_FAILED = 3,
} klamm_storage_status;

/* One call to the plug-in. Use it from one thread at a time. */
typedef struct klamm_storage_call klamm_storage_call;

/* What the broker lends. It lasts as long as the process. */
typedef struct klamm_storage_host {
    uint32_t struct_size, abi_version;
    /* In `open`: the value of "rsm.config." + name, or NULL if that is unset or empty. Settings
     * that were never asked for are reported to the operator. */
    const char *(*setting)(klamm_storage_call *call, const char *name);
    /* The time that the call has left. It drops to 0 when the broker stops, which waits for the
     * call: so look about once a second, and at 0 return KLAMM_STORAGE_RETRY. */
    int64_t (*remaining_ms)(klamm_storage_call *call);
    /* Copies the reason for a failure, which will be logged, and returns `status`. */
    klamm_storage_status (*fail)(klamm_storage_call *call, klamm_storage_status status,
                                 const char *message);
    /* In `put`: copies bytes of the object, in any order, and restores the call's time. */
    klamm_storage_status (*read)(klamm_storage_call *call, int64_t position, void *into,
                                 size_t size_bytes);
    /* In `list`: hands over one key. If this or `read` fails, clean up and return its status. */
    klamm_storage_status (*found)(klamm_storage_call *call, const char *key);
} klamm_storage_host;

/* A key is rsm.config.key.prefix, and then letters, digits, '.', '_', '-' and '/'. It has at most
 * 1024 bytes. Every broker must see what any of them has done, as soon as that call returns. */
typedef struct klamm_remote_storage {
    uint32_t struct_size, abi_version;
    /* Checks the settings, and may set `*state`. It should reach no server, since a failure stops
     * the broker's start-up; `close` is then not called. May be NULL. */
    klamm_storage_status (*open)(klamm_storage_call *call, void **state);
    /* The object appears whole and durable, or not at all. It replaces any with that key. */
    klamm_storage_status (*put)(void *state, klamm_storage_call *call, const char *key,
                                int64_t size_bytes);
    /* Reads from `position` on. It fills less than `size_bytes`, or nothing, only where the object
     * ends. */
    klamm_storage_status (*get)(void *state, klamm_storage_call *call, const char *key,
                                int64_t position, void *into, size_t size_bytes,
                                size_t *filled_bytes);
    /* Removes the object, and whatever an unfinished put of it has left. */
    klamm_storage_status (*remove)(void *state, klamm_storage_call *call, const char *key);
    /* Finds every key that starts with `folder`, which ends with a slash, in any order. Those of
     * unfinished puts belong among them, so that the broker can clear them away. */
    klamm_storage_status (*list)(void *state, klamm_storage_call *call, const char *folder);
    /* After all other calls have returned. May be NULL. */
    void (*close)(void *state);
} klamm_remote_storage;

/* The first fields of a klamm_remote_storage. */
#define KLAMM_REMOTE_STORAGE_HEADER                                                                \
    .struct_size = sizeof(klamm_remote_storage), .abi_version = KLAMM_REMOTE_STORAGE_ABI_VERSION

/* The one function that a plug-in defines. It returns NULL if the host is too old for it. */
__attribute__((visibility("default"))) const klamm_remote_storage *
klamm_remote_storage_entry(const klamm_storage_host *host);

#ifdef __cplusplus
}
#endif

#endif
