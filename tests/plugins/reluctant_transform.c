/* A transform that gives a retriable error `refusals` times for each record, and then passes it.
 * Reluctant.java is the same for Kafka's worker. */
#include <klamm/connector.h>
#include <stdlib.h>

struct reluctant {
    int64_t refusals, refused;
};

static klamm_error *reluctant_open(const klamm_config *config, void **state) {
    struct reluctant *reluctant = calloc(1, sizeof *reluctant);
    if (!reluctant)
        return klamm_fail("out of memory");
    reluctant->refusals = klamm_config_integer(config, "refusals");
    *state = reluctant;
    return NULL;
}

static klamm_error *reluctant_apply(void *state, klamm_record *record, klamm_kind connector_kind,
                                    klamm_arena *arena) {
    (void)record, (void)connector_kind, (void)arena;
    struct reluctant *reluctant = state;
    if (reluctant->refused++ < reluctant->refusals)
        return klamm_fail_for_now("not just yet");
    reluctant->refused = 0;
    return NULL;
}

static const klamm_key keys[] = {
    {.name = "refusals", .type = KLAMM_KEY_INT, .default_value = "0", .doc = "For each record."},
};

static const klamm_transform_class transform = {
    .base = {.struct_size = sizeof transform,
             .kind = KLAMM_KIND_TRANSFORM,
             .name = "tests.Reluctant",
             .keys = keys,
             .key_count = 1},
    .open = reluctant_open,
    .apply = reluctant_apply,
    .close = free,
};

const klamm_connect_plugin *klamm_connect_entry(const klamm_connect_host *host) {
    (void)host;
    static const klamm_class *const classes[] = {&transform.base};
    static const klamm_connect_plugin plugin = {sizeof plugin, KLAMM_CONNECT_ABI_VERSION, classes,
                                                1};
    return &plugin;
}
