#include "fixture.h"

#include "connect/builtin.h"

const klamm_class *find_class(const char *name) {
    const klamm_connect_plugin *plugins[] = {&builtin_converters, &builtin_transforms};
    for (size_t i = 0; i < COUNT_OF(plugins); i++) {
        for (size_t j = 0; j < plugins[i]->class_count; j++) {
            if (strcmp(strrchr(plugins[i]->classes[j]->name, '.') + 1, name) == 0)
                return plugins[i]->classes[j];
        }
    }
    FAIL_TEST("there is no class %s", name);
}

static void close_instance(void *subject) {
    struct instance *instance = subject;
    klamm_kind kind = instance->class->kind;
    void (*close)(void *) = kind == KLAMM_KIND_CONVERTER   ? instance->converter->close
                            : kind == KLAMM_KIND_TRANSFORM ? instance->transform->close
                                                           : instance->predicate->close;
    if (close && instance->state)
        close(instance->state);
    config_free(instance->config);
}

struct instance *try_open(struct test *t, const char *name, const struct properties *settings,
                          const char *prefix) {
    struct instance *it = ARENA_NEW(t->arena, struct instance);
    it->class = find_class(name);
    it->config = config_open(it->class, settings, prefix, NULL, t->err);
    if (!it->config)
        return NULL;
    arena_defer(t->arena, close_instance, it);
    if (it->class->kind == KLAMM_KIND_CONVERTER && it->converter->open)
        EXPECT_SUCCESS(it->converter->open(it->config, KLAMM_PART_VALUE, &it->state));
    if (it->class->kind == KLAMM_KIND_TRANSFORM && it->transform->open)
        EXPECT_SUCCESS(it->transform->open(it->config, &it->state));
    if (it->class->kind == KLAMM_KIND_PREDICATE && it->predicate->open)
        EXPECT_SUCCESS(it->predicate->open(it->config, &it->state));
    return it;
}

struct instance *opened(struct test *t, const char *name, const char *settings) {
    struct properties properties = {0};
    EXPECT_OK(properties_parse(&properties, "f", bytes_of_text(settings), t->err));
    struct instance *instance = try_open(t, name, &properties, "");
    properties_free(&properties);
    return instance;
}

static void free_arena(void *arena) { klamm_arena_free(arena); }

klamm_arena *new_arena(struct test *t) {
    klamm_arena *arena = klamm_arena_new();
    arena_defer(t->arena, free_arena, arena);
    return arena;
}

const char *repeated(struct test *t, const char *text, size_t count) {
    size_t size = strlen(text);
    char *all = arena_zeroed(t->arena, count * size + 1, 1);
    for (char *at = all; count-- > 0;)
        at = mempcpy(at, text, size);
    return all;
}

const char *text_of(struct test *t, klamm_bytes bytes) {
    return bytes.data ? arena_text_n(t->arena, (const char *)bytes.data, bytes.size) : "(null)";
}
