/* A placer plug-in that pins topics to brokers by the start of their names.
 *
 *     cc -shared -fPIC -I include examples/pinned_placer.c -o pinned_placer.so
 *
 *     replica.placer.class.name=/path/to/pinned_placer.so
 *     replica.placer.pin.billing-=1,2,3
 *     replica.placer.pin.logs-=4,5,6
 *
 * The longest prefix that matches counts, and a topic that matches none may use any broker. Among
 * those brokers it takes new racks first, and then the emptiest. */
#include <klamm/placer.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEY_START "replica.placer.pin."

enum { MAX_PINS = 64, MAX_PINNED_BROKERS = 256, MAX_TOPIC_BYTES = 249 };

struct pin {
    char prefix[MAX_TOPIC_BYTES + 1];
    long brokers[MAX_PINNED_BROKERS];
    size_t broker_count;
};

struct pins {
    struct pin items[MAX_PINS];
    size_t count;
};

static const klamm_placer_host *klamm;

static bool read_brokers(const char *list, struct pin *pin) {
    for (char *end; pin->broker_count < MAX_PINNED_BROKERS; list = end + 1) {
        pin->brokers[pin->broker_count++] = strtol(list, &end, 10);
        if (end == list)
            return false;
        end += strspn(end, " ");
        if (*end != ',')
            return *end == '\0';
    }
    return false;
}

static bool add_pin(struct pins *pins, const char *prefix, const char *brokers) {
    if (pins->count == MAX_PINS || strlen(prefix) > MAX_TOPIC_BYTES)
        return false;
    struct pin *pin = &pins->items[pins->count++];
    snprintf(pin->prefix, sizeof(pin->prefix), "%s", prefix);
    return read_brokers(brokers, pin);
}

static klamm_placer_status configure(const klamm_placer_setting *settings, size_t setting_count,
                                     void **state, klamm_placer_error *error) {
    struct pins *pins = calloc(1, sizeof(*pins));
    if (!pins)
        return KLAMM_PLACER_FAILED;
    for (size_t i = 0; i < setting_count; i++) {
        if (strncmp(settings[i].key, KEY_START, strlen(KEY_START)) != 0 ||
            add_pin(pins, settings[i].key + strlen(KEY_START), settings[i].value))
            continue;
        snprintf(error->message, sizeof(error->message),
                 "%.100s must list 1 to %d brokers' ids, and there may be %d pins", settings[i].key,
                 MAX_PINNED_BROKERS, MAX_PINS);
        free(pins);
        return KLAMM_PLACER_FAILED;
    }
    *state = pins;
    return KLAMM_PLACER_OK;
}

static const struct pin *find_pin(const struct pins *pins, const char *topic) {
    const struct pin *best = NULL;
    for (const struct pin *pin = pins->items; pin < pins->items + pins->count; pin++)
        if (strncmp(topic, pin->prefix, strlen(pin->prefix)) == 0 &&
            (!best || strlen(pin->prefix) > strlen(best->prefix)))
            best = pin;
    return best;
}

static bool allows(const struct pin *pin, int32_t broker_id) {
    for (size_t i = 0; pin && i < pin->broker_count; i++)
        if (pin->brokers[i] == broker_id)
            return true;
    return !pin;
}

/* Lower is better. The first `taken` are the partition's so far. */
static int64_t rate(const klamm_usable_broker *brokers, size_t taken, size_t candidate) {
    const klamm_usable_broker *broker = &brokers[candidate];
    int64_t penalties = broker->is_fenced;
    for (size_t i = 0; i < taken; i++)
        if (broker->rack && brokers[i].rack && strcmp(broker->rack, brokers[i].rack) == 0)
            penalties += 2;
    return penalties * INT32_MAX + (taken == 0 ? broker->leader_count : broker->replica_count);
}

/* Moves the best of the rest to just after those that are taken. */
static void take_best(klamm_usable_broker *brokers, size_t count, size_t taken) {
    size_t best = taken;
    for (size_t i = taken + 1; i < count; i++)
        if (rate(brokers, taken, i) < rate(brokers, taken, best))
            best = i;
    klamm_usable_broker chosen = brokers[best];
    chosen.replica_count++;
    chosen.leader_count += taken == 0;
    brokers[best] = brokers[taken];
    brokers[taken] = chosen;
}

static klamm_placer_status place(void *state, const klamm_placement_spec *spec,
                                 const klamm_cluster_describer *cluster,
                                 klamm_topic_assignment *assignment, klamm_placer_error *error) {
    const struct pin *pin = find_pin(state, spec->topic);
    klamm_usable_broker *brokers = klamm->allocate(cluster->broker_count, sizeof(*brokers));
    size_t count = 0, running_count = 0, replica_count = (size_t)spec->replica_count;
    for (size_t i = 0; i < cluster->broker_count; i++) {
        if (allows(pin, cluster->brokers[i].id)) {
            brokers[count++] = cluster->brokers[i];
            running_count += !cluster->brokers[i].is_fenced;
        }
    }
    if (count < replica_count || running_count == 0) {
        snprintf(error->message, sizeof(error->message),
                 "the topic needs %zu brokers, but is pinned to %zu, of which %zu are running",
                 replica_count, count, running_count);
        return KLAMM_PLACER_INVALID_REPLICATION_FACTOR;
    }

    klamm_partition_assignment *partitions =
        klamm->allocate((size_t)spec->partition_count, sizeof(*partitions));
    for (int32_t i = 0; i < spec->partition_count; i++) {
        int32_t *replicas = klamm->allocate(replica_count, sizeof(*replicas));
        for (size_t j = 0; j < replica_count; j++) {
            take_best(brokers, count, j);
            replicas[j] = brokers[j].id;
        }
        partitions[i] = (klamm_partition_assignment){spec->replica_count, replicas, NULL};
    }
    *assignment = (klamm_topic_assignment){spec->partition_count, partitions};
    return KLAMM_PLACER_OK;
}

const klamm_replica_placer *klamm_placer_entry(const klamm_placer_host *host) {
    static const klamm_replica_placer placer = {KLAMM_PLACER_ABI_VERSION, configure, place, free};
    klamm = host;
    return &placer;
}
