#include "metadata/credentials.h"

#include "config/security.h"
#include "metadata/levels.h"
#include "metadata/record.h"

static int compare_credential(const void *key, const void *value) {
    const struct credential_record *wanted = key,
                                   *held = &((const struct credential *)value)->record;
    int order = strcmp(wanted->user, held->user);
    return order ? order : COMPARE(wanted->mechanism, held->mechanism);
}

const struct credential_record *image_find_credential(const struct image *image, const char *user,
                                                      int8_t mechanism) {
    const struct credential *found = tree_find(&image->credentials, compare_credential,
                                               &(struct credential_record){user, mechanism});
    return found ? &found->record : NULL;
}

static struct bytes store(uint8_t **next, struct bytes bytes) {
    struct bytes copy = {memcpy(*next, bytes.data, bytes.size), bytes.size};
    *next += bytes.size;
    return copy;
}

bool replay_credential(struct image *image, const void *body, struct err *err) {
    const struct credential_record *record = body;
    if (!sasl_is_scram(record->mechanism) || image->level < ACCESS_LEVEL)
        return fail(err, CORRUPT_MESSAGE,
                    "there is no credential of mechanism %d at level %d of " LEVEL_FEATURE,
                    record->mechanism, image->level);
    if (record->iterations == 0) {
        tree_remove(&image->credentials, compare_credential, record);
        return true;
    }
    struct bytes user = {(const uint8_t *)record->user, strlen(record->user) + 1};
    struct credential *credential =
        memory_alloc(sizeof(*credential) + user.size + record->salt.size + record->stored_key.size +
                     record->server_key.size);
    shared_init(&credential->shared, free);
    uint8_t *next = credential->storage;
    credential->record = *record;
    credential->record.user = (const char *)store(&next, user).data;
    credential->record.salt = store(&next, record->salt);
    credential->record.stored_key = store(&next, record->stored_key);
    credential->record.server_key = store(&next, record->server_key);
    tree_put_take(&image->credentials, compare_credential, record, credential);
    return true;
}

void credentials_write_snapshot(const struct image *image, struct buffer *out) {
    TREE_EACH(&image->credentials, struct credential, credential)
        metadata_record_write(out, &credential_record_type, &credential->record);
}
