/* A Connect class of each kind, which misbehaves as its settings say. Built with one of the macros
 * below, the library itself is at fault.
 *
 * `gate` names a file: until that exists, the callback named by `sulks` fails for now, or the one
 * named by `hangs` does not return. `diary` names a file that gets a line for each event. */
#include <klamm/connector.h>

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef ABI_VERSION
#define ABI_VERSION KLAMM_CONNECT_ABI_VERSION
#endif

struct moody {
    klamm_context *context;
    const klamm_config *config;
    klamm_arena *arena;
    int64_t next; /* A source's next record; a transform's failures so far. */
    int64_t delivered_count;
    const char *held; /* What a sink has not flushed. */
};

static bool is(const struct moody *moody, const char *key, const char *value) {
    const char *text = klamm_config_text(moody->config, key);
    return text && strcmp(text, value) == 0;
}

KLAMM_PRINTF(2) static void note(const struct moody *moody, const char *format, ...) {
    const char *path = klamm_config_text(moody->config, "diary");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (!file)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

static klamm_error *enter(const struct moody *moody, const char *callback) {
    const char *gate = klamm_config_text(moody->config, "gate");
    if (is(moody, "hangs", callback))
        note(moody, "hanging\n");
    while (is(moody, "hangs", callback) && access(gate, F_OK) != 0)
        poll(NULL, 0, 10);
    if (is(moody, "fails", callback))
        return klamm_fail("%s has failed with %s", callback,
                          klamm_config_text(moody->config, "password"));
    return is(moody, "sulks", callback) && access(gate, F_OK) != 0
               ? klamm_fail_for_now("%s is sulking", callback)
               : NULL;
}

static klamm_error *open_state(const klamm_config *config, void **state) {
    klamm_arena *arena = klamm_arena_new();
    struct moody *moody = *state = klamm_allocate(arena, 1, sizeof(*moody));
    *moody = (struct moody){NULL, config, arena, .held = ""};
    return NULL;
}

static void stop(void *state) {
    struct moody *moody = state;
    if (moody->next > 0 && is(moody, "hangs", "later poll"))
        note(moody, "stopped\n");
    klamm_arena_free(moody->arena);
}

static klamm_error *start(klamm_context *context, const klamm_config *config, void **state) {
    open_state(config, state);
    struct moody *moody = *state;
    moody->context = context;
    return enter(moody, klamm_context_task(context) < 0 ? "connector" : "start");
}

/* With `planned`, each task gets that text as its `given`. */
static klamm_error *plan(void *state, int32_t max_tasks) {
    const struct moody *moody = state;
    klamm_property given = {"given", klamm_config_text(moody->config, "planned")};
    if (is(moody, "planned", "a reference"))
        given.value = "${env:HOME}";
    for (int64_t i = 0; i < max_tasks + klamm_config_integer(moody->config, "extra.tasks"); i++)
        klamm_plan_task(moody->context, &given, 1);
    return enter(moody, "plan");
}

/* Emits "0", "1" and so on up to `count`, and marks each whatever came of it. Every `odd.every`th
 * is padded to `odd.bytes`, and has no key. A "later poll" is the first after they are delivered;
 * one that has hung emits as many again. */
static klamm_error *poll_source(void *state) {
    struct moody *moody = state;
    klamm_error *error = enter(moody, "poll");
    int64_t count = klamm_config_integer(moody->config, "count");
    if (!error && moody->delivered_count == count && is(moody, "hangs", "later poll")) {
        error = enter(moody, "later poll");
        count *= 2;
    }
    for (; !error && moody->next < count; moody->next++) {
        int64_t every = klamm_config_integer(moody->config, "odd.every");
        bool is_odd = every > 0 && moody->next % every == every - 1;
        int width = is_odd ? (int)klamm_config_integer(moody->config, "odd.bytes") : 0;
        klamm_record record = KLAMM_RECORD_INIT;
        record.topic = klamm_config_text(moody->config, "topic");
        record.value.value =
            klamm_text_value(klamm_printf(moody->arena, "%-*" PRId64, width, moody->next));
        record.key.value = is_odd ? (klamm_value){KLAMM_NULL} : record.value.value;
        record.offset = moody->next;
        record.receipt = moody;
        klamm_error *refusal = klamm_source_emit(moody->context, &record);
        if (refusal && is(moody, "hangs", "later poll"))
            note(moody, "%s\n", klamm_error_message(refusal));
        klamm_error_free(refusal);
        klamm_value pair[] = {klamm_text_value("next"),
                              klamm_integer_value(KLAMM_INT64, moody->next + 1)};
        klamm_value offset = klamm_list_value(KLAMM_MAP, pair, 1),
                    partition = klamm_list_value(KLAMM_MAP, pair, 0);
        klamm_error_free(klamm_source_mark(moody->context, &partition, &offset));
    }
    klamm_context_rest(moody->context, 10);
    return error;
}

static void delivered(void *state, const klamm_delivery *delivery) {
    ((struct moody *)state)->delivered_count++;
    note(delivery->receipt == state ? state : NULL, "%" PRId64 " at %" PRId64 "\n",
         delivery->record_offset, delivery->offset);
}

/* Rejects "bad" and fails at "fatal". Only a flush writes the diary. */
static klamm_error *put(void *state, const klamm_record *const *records, size_t count) {
    struct moody *moody = state;
    klamm_error *error = enter(moody, "put");
    for (size_t i = 0; !error && i < count; i++) {
        klamm_bytes bytes = klamm_data_format(&records[i]->value, moody->arena);
        const char *text =
            klamm_printf(moody->arena, "%.*s", (int)bytes.size, (const char *)bytes.data);
        if (strcmp(text, "bad") == 0)
            error = klamm_sink_reject(moody->context, records[i], klamm_fail("it is bad"));
        else if (strcmp(text, "fatal") == 0)
            error = klamm_fail("it is fatal");
        else
            moody->held = klamm_printf(moody->arena, "%s%s\n", moody->held, text);
    }
    if (error && !klamm_error_is_retriable(error))
        moody->held = "";
    return error;
}

static klamm_error *flush(void *state) {
    struct moody *moody = state;
    klamm_error *error = enter(moody, "flush");
    if (!error) {
        note(moody, "%s", moody->held);
        moody->held = "";
    }
    return error;
}

/* Fails for now `failures` times on each record. */
static klamm_error *apply(void *state, klamm_record *record, klamm_kind kind, klamm_arena *arena) {
    (void)kind, (void)arena;
    struct moody *moody = state;
    if (moody->next == klamm_config_integer(moody->config, "failures")) {
        moody->next = 0;
        return NULL;
    }
    note(moody, "attempt %" PRId64 "\n", ++moody->next);
    record->value.value = klamm_text_value("half done");
    return klamm_fail_for_now("not yet");
}

static bool is_long(void *state, const klamm_record *record) {
    (void)state;
    return record->value.value.as.bytes.size > 3;
}

static klamm_bytes reversed(klamm_bytes bytes, klamm_arena *arena) {
    uint8_t *copy = klamm_allocate(arena, bytes.size, 1);
    for (size_t i = 0; i < bytes.size; i++)
        copy[i] = bytes.data[bytes.size - 1 - i];
    return (klamm_bytes){copy, bytes.size};
}

static klamm_error *encode(void *state, const char *topic, const klamm_data *data,
                           klamm_arena *arena, klamm_bytes *bytes) {
    (void)state, (void)topic;
    *bytes = reversed(klamm_data_format(data, arena), arena);
    return NULL;
}

static klamm_error *decode(void *state, const char *topic, klamm_bytes bytes, klamm_arena *arena,
                           klamm_data *data) {
    (void)state, (void)topic;
    *data = (klamm_data){NULL, klamm_string_value(reversed(bytes, arena), arena)};
    return NULL;
}

#define CLASS(type, kind, name) {sizeof(type), KLAMM_KIND_##kind, "test." name}

static const klamm_source_class source = {CLASS(klamm_source_class, SOURCE, "MoodySourceConnector"),
                                          {start, plan, NULL, stop},
                                          start,
                                          poll_source,
                                          delivered,
                                          NULL,
                                          stop};
static const klamm_sink_class sink = {
    CLASS(klamm_sink_class, SINK, "MoodySinkConnector"), {0}, start, put, flush, stop};
static const klamm_converter_class converter = {
    CLASS(klamm_converter_class, CONVERTER, "ReverseConverter"), NULL, encode, decode};
static const klamm_transform_class transform = {CLASS(klamm_transform_class, TRANSFORM, "Flaky"),
                                                open_state, apply, stop};

/* As a later release might define it. */
static const struct later_predicate {
    klamm_predicate_class known;
    void (*unknown)(void *state);
} predicate = {
    {CLASS(struct later_predicate, PREDICATE, "IsLong"), .test = is_long},
#ifdef USES_LATER_CALLBACK
    stop,
#endif
};

#ifdef USES_LATER_FUNCTION
void klamm_from_the_future(void);
#endif

const klamm_connect_plugin *klamm_connect_entry(const klamm_connect_host *host) {
#ifdef USES_LATER_FUNCTION
    klamm_from_the_future();
#endif
    static const klamm_sink_class hollow = {CLASS(klamm_sink_class, SINK, "Hollow"),
                                            .start = start};
    static const klamm_class *const classes[] = {&source.base,          &sink.base,
                                                 &converter.base,       &transform.base,
                                                 &predicate.known.base, &hollow.base};
#ifdef LACKS_CALLBACK
    static const klamm_connect_plugin plugin = {sizeof(plugin), ABI_VERSION, classes, 6};
#else
    static const klamm_connect_plugin plugin = {sizeof(plugin), ABI_VERSION, classes, 5};
#endif
    return host->abi_version >= 1 ? &plugin : NULL;
}
