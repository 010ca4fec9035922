/* A source that takes one of its `steps` at each poll, and whose offset is the next step's number:
 *
 *     commit, abort   ends its transaction
 *     wait            goes no further until the file `gate` exists
 *     stumble         fails for now, unless the file `gate` exists, which it then creates
 *     ~WORD           emits that, with no mark
 *     WORD            emits that, and marks
 *
 * Its class OldSource is as large as one that was built before sources had transactions. */
#include <klamm/connector.h>

#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>

struct script {
    klamm_context *context;
    const klamm_config *config;
    klamm_arena *arena;
    const char *const *steps;
    size_t count, next;
};

static const klamm_value no_partition = {.type = KLAMM_MAP};

static klamm_error *start(klamm_context *context, const klamm_config *config, void **state) {
    klamm_arena *arena = klamm_arena_new();
    struct script *script = *state = klamm_allocate(arena, 1, sizeof(*script));
    *script = (struct script){context, config, arena};
    script->steps = klamm_config_list(config, "steps", arena, &script->count);
    klamm_value offset;
    klamm_error *error = klamm_source_offset(context, &no_partition, arena, &offset);
    const klamm_value *next = klamm_map_get(&offset, "next");
    script->next = next ? (size_t)next->as.integer : 0;
    return error;
}

static klamm_error *mark(const struct script *script) {
    klamm_value pair[] = {klamm_text_value("next"),
                          klamm_integer_value(KLAMM_INT64, (int64_t)script->next)};
    klamm_value offset = klamm_list_value(KLAMM_MAP, pair, 1);
    return klamm_source_mark(script->context, &no_partition, &offset);
}

static klamm_error *stumble(const struct script *script) {
    const char *gate = klamm_config_text(script->config, "gate");
    int fd = open(gate, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    close(fd);
    return klamm_fail_for_now("it has stumbled");
}

static klamm_error *take_step(void *state) {
    struct script *script = state;
    if (script->next == script->count ||
        (strcmp(script->steps[script->next], "wait") == 0 &&
         access(klamm_config_text(script->config, "gate"), F_OK) != 0)) {
        klamm_context_rest(script->context, 20);
        return NULL;
    }
    const char *step = script->steps[script->next++];
    if (strcmp(step, "wait") == 0)
        return NULL;
    if (strcmp(step, "commit") == 0)
        return klamm_source_commit(script->context);
    if (strcmp(step, "abort") == 0)
        return klamm_source_abort(script->context);
    if (strcmp(step, "stumble") == 0)
        return stumble(script);
    klamm_record record = KLAMM_RECORD_INIT;
    record.topic = klamm_config_text(script->config, "topic");
    record.value = (klamm_data){klamm_schema_of(KLAMM_STRING, false), klamm_text_value(step)};
    klamm_error *error = klamm_source_emit(script->context, &record);
    return error || *step == '~' ? error : mark(script);
}

static void stop(void *state) { klamm_arena_free(((struct script *)state)->arena); }

static klamm_error *check_exactly_once(const klamm_config *config) {
    (void)config;
    return NULL;
}

static bool sets_boundaries(const klamm_config *config) {
    return strstr(klamm_config_text(config, "steps"), "commit") != NULL;
}

static const klamm_key keys[] = {
    {"steps", KLAMM_KEY_LIST, NULL, "What it does.", KLAMM_KEY_REQUIRED},
};

#define CLASS(size, name)                                                                          \
    {.base = {size, KLAMM_KIND_SOURCE, name, NULL, keys, 1},                                       \
     .start = start,                                                                               \
     .poll = take_step,                                                                            \
     .stop = stop,                                                                                 \
     .check_exactly_once = check_exactly_once,                                                     \
     .sets_boundaries = sets_boundaries}

const klamm_connect_plugin *klamm_connect_entry(const klamm_connect_host *host) {
    (void)host;
    static const klamm_source_class current = CLASS(sizeof(current), "tests.ScriptedSource");
    static const klamm_source_class old =
        CLASS(offsetof(klamm_source_class, check_exactly_once), "tests.OldSource");
    static const klamm_class *const classes[] = {&current.base, &old.base};
    static const klamm_connect_plugin plugin = {sizeof(plugin), KLAMM_CONNECT_ABI_VERSION, classes,
                                                2};
    return &plugin;
}
