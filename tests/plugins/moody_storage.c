/* A storage plug-in that does as the last part of a key says, or as MOODY_STORAGE does at first. */
#include <klamm/remote_storage.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const klamm_storage_host *broker;

static bool says(const char *key, const char *word) { return strstr(key, word) != NULL; }

static klamm_storage_status put(void *state, klamm_storage_call *call, const char *key,
                                int64_t size_bytes) {
    (void)state, (void)key;
    char byte;
    broker->read(call, size_bytes, &byte, 1);
    return KLAMM_STORAGE_OK;
}

static klamm_storage_status get(void *state, klamm_storage_call *call, const char *key,
                                int64_t position, void *into, size_t size_bytes,
                                size_t *filled_bytes) {
    (void)state, (void)position;
    static int tries;
    if (says(key, "third-time") && ++tries < 3)
        return broker->fail(call, KLAMM_STORAGE_RETRY, "not yet");
    if (says(key, "stuck")) {
        while (broker->remaining_ms(call) > 0)
            usleep(1000);
        return broker->fail(call, KLAMM_STORAGE_RETRY, "gave up");
    }
    memset(into, '0' + tries, size_bytes);
    *filled_bytes = size_bytes + says(key, "too-much");
    return says(key, "mute") ? KLAMM_STORAGE_FAILED : KLAMM_STORAGE_OK;
}

static klamm_storage_status remove_object(void *state, klamm_storage_call *call, const char *key) {
    (void)state;
    return says(key, "absent") ? KLAMM_STORAGE_NOT_FOUND
                               : broker->fail(call, KLAMM_STORAGE_FAILED, "it is %s locked");
}

static klamm_storage_status list(void *state, klamm_storage_call *call, const char *folder) {
    (void)state;
    static const char *const keys[] = {"cluster/a/2", "cluster/b/1", "other/a/1",
                                       "cluster/a/1", "cluster/a/2", "cluster/a/../../x"};
    for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
        broker->found(call, keys[i]);
    return says(folder, "absent") ? KLAMM_STORAGE_NOT_FOUND : KLAMM_STORAGE_OK;
}

const klamm_remote_storage *klamm_remote_storage_entry(const klamm_storage_host *host) {
    static struct {
        klamm_remote_storage known;
        const char *added_later;
    } storage = {{KLAMM_REMOTE_STORAGE_HEADER, NULL, put, get, remove_object, list}};
    const char *mood = getenv("MOODY_STORAGE");
    mood = mood ? mood : "";
    broker = host;
    storage.known.struct_size =
        says(mood, "short") ? offsetof(klamm_remote_storage, list) : sizeof(storage);
    storage.known.abi_version += says(mood, "other-abi");
    storage.added_later = says(mood, "newer") ? "" : NULL;
    return says(mood, "declines") ? NULL : &storage.known;
}
