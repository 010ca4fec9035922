#include "connect/setup/classes.h"

#include "base/logger.h"
#include "base/text.h"
#include "connect/builtin.h"
#include "os/file.h"

#include <dlfcn.h>

enum { MAX_CLASSES = 10000, MAX_FOLDER_DEPTH = 3 };

union any_class {
    klamm_class base;
    klamm_source_class source;
    klamm_sink_class sink;
    klamm_converter_class converter;
    klamm_transform_class transform;
    klamm_predicate_class predicate;
};

struct classes {
    ARRAY(union any_class) all;
    int failed_library_count;
};

const klamm_planner *class_planner(const klamm_class *class) {
    const union any_class *any = (const union any_class *)class;
    return class->kind == KLAMM_KIND_SOURCE ? &any->source.planner : &any->sink.planner;
}

/* Loading */

static size_t size_of_kind(klamm_kind kind) {
    switch (kind) {
    case KLAMM_KIND_SOURCE: return sizeof(klamm_source_class);
    case KLAMM_KIND_SINK: return sizeof(klamm_sink_class);
    case KLAMM_KIND_CONVERTER: return sizeof(klamm_converter_class);
    case KLAMM_KIND_TRANSFORM: return sizeof(klamm_transform_class);
    case KLAMM_KIND_PREDICATE: return sizeof(klamm_predicate_class);
    }
    return 0;
}

static const char *missing_callback(const union any_class *class) {
    switch (class->base.kind) {
    case KLAMM_KIND_SOURCE:
        return !class->source.start ? "start" : !class->source.poll ? "poll" : NULL;
    case KLAMM_KIND_SINK: return !class->sink.start ? "start" : !class->sink.put ? "put" : NULL;
    case KLAMM_KIND_CONVERTER:
        return !class->converter.encode ? "encode" : !class->converter.decode ? "decode" : NULL;
    case KLAMM_KIND_TRANSFORM: return class->transform.apply ? NULL : "apply";
    case KLAMM_KIND_PREDICATE: return class->predicate.test ? NULL : "test";
    }
    UNREACHABLE();
}

static bool copy_class(const klamm_class *theirs, union any_class *ours, struct err *err) {
    if (!theirs || theirs->struct_size < sizeof(*theirs) || !theirs->name || !*theirs->name)
        return fail(err, INVALID_CONFIG, "a class lacks its struct_size or its name");
    size_t size = size_of_kind(theirs->kind);
    if (size == 0)
        return fail(err, INVALID_CONFIG, "%s is of the unknown kind %d", theirs->name,
                    theirs->kind);
    for (size_t i = size; i < theirs->struct_size; i++) {
        if (((const uint8_t *)theirs)[i] != 0)
            return fail(err, INVALID_CONFIG,
                        "%s has a callback that Klamm " KLAMM_VERSION " does not know; upgrade it",
                        theirs->name);
    }
    memset(ours, 0, sizeof(*ours));
    memcpy(ours, theirs, MIN(size, theirs->struct_size));
    ours->base.version = theirs->version ? theirs->version : KLAMM_VERSION;
    for (size_t i = 0; i < theirs->key_count; i++) {
        if (!theirs->keys || !theirs->keys[i].name ||
            (unsigned)theirs->keys[i].type > KLAMM_KEY_SHORT)
            return fail(err, INVALID_CONFIG, "key %zu of %s lacks its name or type", i,
                        theirs->name);
    }
    const char *missing = missing_callback(ours);
    return !missing || fail(err, INVALID_CONFIG, "%s has no `%s`", theirs->name, missing);
}

static bool add_class(struct classes *classes, const klamm_class *theirs, struct err *err) {
    union any_class class;
    if (!copy_class(theirs, &class, err))
        return false;
    if (classes->all.count == MAX_CLASSES)
        return fail(err, INVALID_CONFIG, "there are more than %d classes", MAX_CLASSES);
    for (size_t i = 0; i < classes->all.count; i++) {
        if (text_equal(classes->all.items[i].base.name, class.base.name))
            return fail(err, INVALID_CONFIG, "there is a class %s already", class.base.name);
    }
    ARRAY_PUSH(&classes->all, class);
    return true;
}

/* All of its classes, or none. */
static bool add_plugin(struct classes *classes, const klamm_connect_plugin *plugin,
                       struct err *err) {
    if (!plugin)
        return fail(err, INVALID_CONFIG, "its klamm_connect_entry() returned NULL");
    if (plugin->struct_size < sizeof(*plugin) || plugin->abi_version < 1 ||
        plugin->abi_version > KLAMM_CONNECT_ABI_VERSION)
        return fail(err, INVALID_CONFIG,
                    "it is built for version %u of the plug-in interface; this worker has up to %d",
                    plugin->abi_version, KLAMM_CONNECT_ABI_VERSION);
    size_t count_before = classes->all.count;
    for (size_t i = 0; i < plugin->class_count; i++) {
        if (!add_class(classes, plugin->classes ? plugin->classes[i] : NULL, err)) {
            classes->all.count = count_before;
            return false;
        }
    }
    return true;
}

static bool load_library(struct classes *classes, const char *path, struct err *err) {
    static const klamm_connect_host host = {sizeof(host), KLAMM_CONNECT_ABI_VERSION};
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(err, INVALID_CONFIG, "%s", dlerror());
    void *symbol = dlsym(library, "klamm_connect_entry");
    if (!symbol) {
        LOG_INFO("%s has no klamm_connect_entry(), so it is not a plug-in", path);
        dlclose(library);
        return true;
    }
    __typeof__(klamm_connect_entry) *entry;
    memcpy((void *)&entry, (const void *)&symbol, sizeof(entry));
    size_t count_before = classes->all.count;
    if (!add_plugin(classes, entry(&host), err))
        return false;
    LOG_INFO("loaded %zu classes from %s", classes->all.count - count_before, path);
    return true;
}

static void search(struct classes *classes, const char *path, int depth, int *jar_count) {
    struct err err;
    if (file_is_regular(path)) {
        *jar_count += text_ends_with(path, ".jar");
        if (text_ends_with(path, ".so") && !load_library(classes, path, &err)) {
            LOG_ERROR("cannot load the plug-in %s: %s", path, err.message);
            classes->failed_library_count++;
        }
        return;
    }
    struct arena arena = {0};
    struct folder_listing listing = {0};
    if (depth < MAX_FOLDER_DEPTH && !folder_list(path, &arena, &listing, &err))
        LOG_WARN("plugin.path: %s", err.message);
    for (size_t i = 0; i < listing.count; i++)
        search(classes, arena_printf(&arena, "%s/%s", path, listing.names[i]), depth + 1,
               jar_count);
    arena_free(&arena);
}

static int compare_classes(const void *a, const void *b) {
    return strcmp(((const klamm_class *)a)->name, ((const klamm_class *)b)->name);
}

struct classes *classes_load(struct text_list plugin_path) {
    static const klamm_connect_plugin *const builtins[] = {
        &builtin_converters, &builtin_transforms, &file_plugin, &mirror_plugin, &postgresql_plugin};
    struct classes *classes = NEW(struct classes);
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        struct err err;
        bool is_added = add_plugin(classes, builtins[i], &err);
        ASSERT(is_added);
    }
    for (size_t i = 0; i < plugin_path.count; i++) {
        /* Given a name without a slash, dlopen() would look among the system's libraries. */
        const char *entry = plugin_path.items[i];
        char *path = text_printf("%s%s", strchr(entry, '/') ? "" : "./", entry);
        int jar_count = 0;
        if (*entry)
            search(classes, path, 0, &jar_count);
        if (jar_count > 0)
            LOG_INFO(
                "plugin.path: passing over %d jars in %s; JVM plug-ins run in Kafka's own worker",
                jar_count, entry);
        free(path);
    }
    ARRAY_SORT(&classes->all, compare_classes);
    return classes;
}

void classes_free(struct classes *classes) {
    if (classes)
        ARRAY_FREE(&classes->all);
    free(classes);
}

/* Finding */

const klamm_class *classes_at(const struct classes *classes, size_t index) {
    return index < classes->all.count ? &classes->all.items[index].base : NULL;
}

static const char *simple_name(const klamm_class *class) {
    const char *dot = strrchr(class->name, '.');
    return dot ? dot + 1 : class->name;
}

static bool is_alias(const klamm_class *class, const char *name) {
    if (!*name || !text_starts_with(simple_name(class), name))
        return false;
    const char *rest = simple_name(class) + strlen(name);
    return !*rest || text_equal(rest, "Connector") || text_equal(rest, "Converter");
}

static bool is_of(const klamm_class *class, unsigned kinds) { return kinds & (1u << class->kind); }

static void explain_absence(const struct classes *classes, const char *name, unsigned kinds,
                            struct err *err) {
    struct buffer text = {0};
    if (strchr(name, '.'))
        buffer_printf(&text, "If it is a Java class: JVM plug-ins run in Kafka's own worker, which "
                             "works against Klamm. ");
    if (classes->failed_library_count > 0)
        buffer_printf(&text, "%d of the libraries on plugin.path did not load; the log says why. ",
                      classes->failed_library_count);
    const char *lead = "This worker has ";
    const klamm_class *class;
    for (size_t i = 0; kinds == CONNECTOR_KINDS && (class = classes_at(classes, i)); i++) {
        if (is_of(class, kinds)) {
            buffer_printf(&text, "%s%s", lead, simple_name(class));
            lead = ", ";
        }
    }
    if (kinds != CONNECTOR_KINDS)
        buffer_printf(&text, "GET /connector-plugins?connectorsOnly=false lists this worker's");
    err_set(err, INVALID_CONFIG, "%s.", buffer_text(&text));
    buffer_free(&text);
}

const klamm_class *classes_find(const struct classes *classes, const char *name, unsigned kinds,
                                struct err *err) {
    const klamm_class *class, *first = NULL, *second = NULL;
    for (size_t i = 0; (class = classes_at(classes, i)); i++) {
        if (is_of(class, kinds) && text_equal(class->name, name))
            return class;
        if (is_of(class, kinds) && is_alias(class, name))
            *(first ? &second : &first) = class;
    }
    if (second)
        err_set(err, INVALID_CONFIG, "It could be %s or %s; give the full name.", first->name,
                second->name);
    else if (!first)
        explain_absence(classes, name, kinds, err);
    return second ? NULL : first;
}
