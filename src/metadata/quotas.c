#include "metadata/quotas.h"

#include "base/text.h"
#include "metadata/levels.h"
#include "metadata/record.h"

#include <math.h>

const char *const quota_keys[] = {"producer_byte_rate", "consumer_byte_rate", "request_percentage",
                                  "controller_mutation_rate", "connection_creation_rate"};
const char *const quota_subjects[] = {"user", "client-id", "ip"};

enum quota_kind quota_kind_named(const char *key) {
    enum quota_kind kind = 0;
    while (kind < QUOTA_KIND_COUNT && !text_equal(key, quota_keys[kind]))
        kind++;
    return kind;
}

enum quota_subject quota_subject_named(const char *name) {
    enum quota_subject subject = 0;
    while (subject < QUOTA_SUBJECT_COUNT && !text_equal(name, quota_subjects[subject]))
        subject++;
    return subject;
}

int quota_entity_compare(const struct quota_entity *a, const struct quota_entity *b) {
    int order = 0;
    for (int i = 0; order == 0 && i < QUOTA_SUBJECT_COUNT; i++)
        order = a->names[i] && b->names[i] ? strcmp(a->names[i], b->names[i])
                                           : COMPARE(a->names[i] != NULL, b->names[i] != NULL);
    return order;
}

static int compare_quota(const void *entity, const void *quota) {
    return quota_entity_compare(entity, &((const struct client_quota *)quota)->entity);
}

const struct client_quota *image_find_quota(const struct image *image, struct quota_entity entity) {
    return tree_find(&image->quotas, compare_quota, &entity);
}

/* Each subject is tried by its name, then as the default, then left out; the user counts most. */
struct allowance image_find_allowance(const struct image *image, enum quota_kind kind,
                                      struct quota_entity client) {
    enum quota_subject first = kind == QUOTA_CONNECTION ? QUOTA_IP : QUOTA_USER;
    const char *firsts[] = {client.names[first], QUOTA_DEFAULT, NULL};
    const char *ids[] = {client.names[QUOTA_CLIENT_ID], QUOTA_DEFAULT, NULL};
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        for (size_t j = 0; j < COUNT_OF(ids); j++) {
            struct quota_entity entity = {.names[QUOTA_CLIENT_ID] = ids[j]};
            entity.names[first] = firsts[i];
            const struct client_quota *quota = image_find_quota(image, entity);
            if (!quota || quota->rates[kind] == 0)
                continue;
            for (int subject = 0; subject < QUOTA_SUBJECT_COUNT; subject++)
                if (entity.names[subject])
                    entity.names[subject] = client.names[subject];
            return (struct allowance){quota->rates[kind], entity};
        }
    return (struct allowance){0};
}

void quota_write(struct buffer *out, struct quota_entity entity,
                 const double rates[QUOTA_KIND_COUNT]) {
    WRITE_RECORD(out, quota_record, entity.names[QUOTA_USER], entity.names[QUOTA_CLIENT_ID],
                 entity.names[QUOTA_IP], (double *)rates, QUOTA_KIND_COUNT);
}

static struct client_quota *quota_new(struct quota_entity entity) {
    size_t size = 0;
    for (int i = 0; i < QUOTA_SUBJECT_COUNT; i++)
        size += entity.names[i] ? strlen(entity.names[i]) + 1 : 0;
    struct client_quota *quota = memory_zeroed(1, sizeof(*quota) + size);
    shared_init(&quota->shared, free);
    char *next = quota->storage;
    for (int i = 0; i < QUOTA_SUBJECT_COUNT; i++) {
        if (!entity.names[i])
            continue;
        quota->entity.names[i] = next;
        next = stpcpy(next, entity.names[i]) + 1;
    }
    return quota;
}

bool replay_quota(struct image *image, const void *body, struct err *err) {
    const struct quota_record *record = body;
    struct quota_entity entity = {{record->user, record->client_id, record->ip}};
    bool is_client = record->user || record->client_id;
    if (image->level < ACCESS_LEVEL || record->rate_count != QUOTA_KIND_COUNT ||
        is_client == (record->ip != NULL))
        return fail(err, CORRUPT_MESSAGE,
                    "there is no quota of that entity with %d rates at level %d of " LEVEL_FEATURE,
                    record->rate_count, image->level);
    bool has_rate = false;
    for (int i = 0; i < QUOTA_KIND_COUNT; i++) {
        if (!isfinite(record->rates[i]) || record->rates[i] < 0)
            return fail(err, CORRUPT_MESSAGE, "a quota has the rate %g", record->rates[i]);
        has_rate |= record->rates[i] > 0;
    }
    if (!has_rate) {
        tree_remove(&image->quotas, compare_quota, &entity);
        return true;
    }
    struct client_quota *quota = quota_new(entity);
    memcpy(quota->rates, record->rates, sizeof(quota->rates));
    tree_put_take(&image->quotas, compare_quota, &entity, quota);
    return true;
}

void quotas_write_snapshot(const struct image *image, struct buffer *out) {
    TREE_EACH(&image->quotas, struct client_quota, quota)
        quota_write(out, quota->entity, quota->rates);
}
