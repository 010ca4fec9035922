#include "server/limits/meters.h"

#include "base/table.h"
#include "os/thread.h"

enum { MAX_KEY_BYTES = 1 + QUOTA_SUBJECT_COUNT * (MAX_METERED_NAME_BYTES + 2) };

struct meter {
    struct table_entry entry;
    struct gauge gauge;
    double rate; /* When it was last charged. */
    uint8_t key[];
};

struct meters {
    pthread_mutex_t mutex;
    struct table table; /* The one that was charged last comes last. */
};

double quota_burst_seconds(const struct broker_config *config, enum quota_kind kind) {
    /* Kafka measures a rate over its full windows, and gives mutations a token bucket. */
    return kind == QUOTA_MUTATION
               ? (double)config->controller_quota_window_count *
                     config->controller_quota_window_seconds
               : (double)MAX(config->quota_window_count - 1, 1) * config->quota_window_seconds;
}

struct quota_entity quota_entity_of_client(const char *principal, const char *client_id) {
    const char *colon = strchr(principal, ':');
    return (struct quota_entity){{colon ? colon + 1 : principal, client_id}};
}

struct meters *meters_new(void) {
    struct meters *meters = NEW(struct meters);
    mutex_init(&meters->mutex);
    return meters;
}

static void drop(struct meters *meters, struct meter *meter) {
    table_remove(&meters->table, &meter->entry);
    free(meter);
}

void meters_free(struct meters *meters) {
    if (!meters)
        return;
    TABLE_EACH(&meters->table, struct meter, meter, entry) {
        drop(meters, meter);
    }
    mutex_destroy(&meters->mutex);
    free(meters);
}

static size_t write_key(uint8_t *key, enum quota_kind kind, const struct quota_entity *sharers) {
    size_t size = 0;
    key[size++] = (uint8_t)kind;
    for (int i = 0; i < QUOTA_SUBJECT_COUNT; i++) {
        const char *name = sharers->names[i] ? sharers->names[i] : "";
        size_t length = strnlen(name, MAX_METERED_NAME_BYTES);
        key[size++] = sharers->names[i] != NULL;
        key[size++] = (uint8_t)length;
        memcpy(key + size, name, length);
        size += length;
    }
    return size;
}

static struct meter *add(struct meters *meters, const uint8_t *key, size_t size, int64_t now_ms) {
    enum { MAX_DROPS = 2 }; /* So the table shrinks once clients come more slowly. */
    for (int i = 0; i < MAX_DROPS; i++) {
        struct meter *oldest = TABLE_ITEM(meters->table.first, struct meter, entry);
        if (oldest && (table_count(&meters->table) >= MAX_METERS ||
                       gauge_level(&oldest->gauge, oldest->rate, now_ms) == 0))
            drop(meters, oldest);
    }
    struct meter *meter = memory_zeroed(1, sizeof(*meter) + size);
    table_add(&meters->table, &meter->entry, memcpy(meter->key, key, size), size);
    return meter;
}

int32_t meters_charge(struct meters *meters, const struct broker_config *config,
                      enum quota_kind kind, const struct allowance *allowance, double amount,
                      int64_t now_ms) {
    if (allowance->rate == 0)
        return 0;
    uint8_t key[MAX_KEY_BYTES];
    size_t size = write_key(key, kind, &allowance->sharers);
    mutex_lock(&meters->mutex);
    struct meter *meter = TABLE_FIND(&meters->table, key, size, struct meter, entry);
    if (meter)
        table_move_last(&meters->table, &meter->entry);
    else
        meter = add(meters, key, size, now_ms);
    meter->rate = allowance->rate;
    int32_t owed_ms =
        gauge_charge(&meter->gauge, meter->rate, quota_burst_seconds(config, kind), amount, now_ms);
    mutex_unlock(&meters->mutex);
    return owed_ms;
}
