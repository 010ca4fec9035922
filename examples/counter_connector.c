/* A Connect plug-in with two classes. docs/connect-plugins.md goes through it.
 *
 *     cc -shared -fPIC -o counter.so counter_connector.c
 *
 * CounterSource counts upwards for each of its `counters`, and goes on from where it was after a
 * restart. Shout puts a string value in capitals. */
#include <klamm/connector.h>

#include <ctype.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static const klamm_key keys[] = {
    {"topic", KLAMM_KEY_STRING, NULL, "Where the counts go.", KLAMM_KEY_REQUIRED},
    {"counters", KLAMM_KEY_LIST, NULL, "Their names.", KLAMM_KEY_REQUIRED},
    {"interval.ms", KLAMM_KEY_INT, "1000", "The time between counts.", .min = 1, .max = INT32_MAX},
    KLAMM_TASK_GROUPING_KEY("contiguous"),
};

/* A connector and a task need the same, but that a task's `counters` are only its own. */
struct counters {
    klamm_context *context;
    const klamm_config *config;
    klamm_arena *arena; /* Holds all of this. */
    const char *const *names;
    int64_t *counts;
    size_t count;
};

static klamm_error *start(klamm_context *context, const klamm_config *config, void **state) {
    klamm_arena *arena = klamm_arena_new();
    struct counters *counters = *state = klamm_allocate(arena, 1, sizeof(*counters));
    *counters = (struct counters){context, config, arena};
    counters->names = klamm_config_list(config, "counters", arena, &counters->count);
    counters->counts = klamm_allocate(arena, counters->count, sizeof(int64_t));
    return NULL;
}

static void stop(void *state) { klamm_arena_free(((struct counters *)state)->arena); }

static klamm_error *plan(void *state, int32_t max_tasks) {
    (void)max_tasks; /* klamm_plan_grouped() keeps to it. */
    const struct counters *counters = state;
    return klamm_plan_grouped(counters->context, "counters", counters->names, NULL,
                              counters->count);
}

/* The map {KEY: VALUE}, in the caller's memory. */
static klamm_value map_of(klamm_value pair[2], const char *key, klamm_value value) {
    pair[0] = klamm_text_value(key);
    pair[1] = value;
    return klamm_list_value(KLAMM_MAP, pair, 1);
}

static klamm_error *start_task(klamm_context *context, const klamm_config *config, void **state) {
    klamm_error *error = start(context, config, state);
    struct counters *counters = *state;
    for (size_t i = 0; !error && i < counters->count; i++) {
        klamm_value pair[2], offset;
        klamm_value partition = map_of(pair, "counter", klamm_text_value(counters->names[i]));
        error = klamm_source_offset(context, &partition, counters->arena, &offset);
        const klamm_value *stored = klamm_map_get(&offset, "count");
        counters->counts[i] = stored && stored->type == KLAMM_INT64 ? stored->as.integer : 0;
    }
    return error;
}

static klamm_error *count_once(struct counters *counters, size_t index) {
    klamm_value name = klamm_text_value(counters->names[index]);
    klamm_value count = klamm_integer_value(KLAMM_INT64, ++counters->counts[index]);
    const klamm_field fields[] = {{"counter", klamm_schema_of(KLAMM_STRING, false)},
                                  {"count", klamm_schema_of(KLAMM_INT64, false)}};
    const klamm_schema schema = {KLAMM_STRUCT, .fields = fields, .field_count = COUNT_OF(fields)};
    const klamm_value values[] = {name, count};

    klamm_record record = KLAMM_RECORD_INIT;
    record.topic = klamm_config_text(counters->config, "topic");
    record.key = (klamm_data){fields[0].schema, name};
    record.value = (klamm_data){&schema, klamm_list_value(KLAMM_STRUCT, values, COUNT_OF(values))};
    klamm_error *error = klamm_source_emit(counters->context, &record);

    klamm_value pairs[2][2];
    klamm_value partition = map_of(pairs[0], "counter", name);
    klamm_value offset = map_of(pairs[1], "count", count);
    return error ? error : klamm_source_mark(counters->context, &partition, &offset);
}

static klamm_error *poll_task(void *state) {
    struct counters *counters = state;
    klamm_error *error = NULL;
    for (size_t i = 0; !error && i < counters->count; i++)
        error = count_once(counters, i);
    klamm_context_rest(counters->context, klamm_config_integer(counters->config, "interval.ms"));
    return error;
}

static const klamm_source_class counter_source = {
    .base = {sizeof(klamm_source_class), KLAMM_KIND_SOURCE, "com.example.CounterSourceConnector",
             "1.0", keys, COUNT_OF(keys)},
    .planner = {.start = start, .plan = plan, .stop = stop},
    .start = start_task,
    .poll = poll_task,
    .stop = stop,
};

static klamm_error *shout(void *state, klamm_record *record, klamm_kind kind, klamm_arena *arena) {
    (void)state, (void)kind;
    if (record->value.value.type == KLAMM_NULL)
        return NULL;
    if (record->value.value.type != KLAMM_STRING)
        return klamm_fail("Shout needs a string value");
    klamm_bytes quiet = record->value.value.as.bytes;
    uint8_t *loud = klamm_allocate(arena, quiet.size, 1);
    for (size_t i = 0; i < quiet.size; i++)
        loud[i] = (uint8_t)toupper(quiet.data[i]);
    record->value.value = klamm_bytes_value(KLAMM_STRING, loud, quiet.size);
    return NULL;
}

static const klamm_transform_class shout_transform = {
    .base = {sizeof(klamm_transform_class), KLAMM_KIND_TRANSFORM, "com.example.Shout", "1.0"},
    .apply = shout,
};

const klamm_connect_plugin *klamm_connect_entry(const klamm_connect_host *host) {
    (void)host;
    static const klamm_class *const classes[] = {&counter_source.base, &shout_transform.base};
    static const klamm_connect_plugin plugin = {sizeof(plugin), KLAMM_CONNECT_ABI_VERSION, classes,
                                                COUNT_OF(classes)};
    return &plugin;
}
