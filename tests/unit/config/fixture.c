#include "fixture.h"

static void free_properties(void *properties) { properties_free(properties); }
static void unref(void *config) { shared_unref(config); }

struct properties *parse_bytes(struct test *t, struct bytes contents) {
    struct properties *properties = ARENA_NEW(t->arena, struct properties);
    arena_defer(t->arena, free_properties, properties);
    return properties_parse(properties, "f", contents, t->err) ? properties : NULL;
}

struct properties *parsed(struct test *t, const char *text) {
    struct properties *properties;
    EXPECT_OK(properties = parse_bytes(t, bytes_of_text(text)));
    return properties;
}

struct broker_config *try_load_sources(struct test *t, struct config_sources sources) {
    struct broker_config *config = broker_config_load(&sources, t->err);
    arena_defer(t->arena, unref, config);
    return config;
}

struct broker_config *try_load(struct test *t, const char *text) {
    return try_load_sources(t, (struct config_sources){"s.properties", bytes_of_text(text)});
}

struct broker_config *loaded(struct test *t, const char *text) {
    struct broker_config *config;
    EXPECT_OK(config = try_load(t, text));
    return config;
}

struct broker_config *with_dynamic(struct test *t, const struct broker_config *base,
                                   const char *cluster, const char *broker) {
    struct broker_config *config =
        broker_config_with_dynamic(base, parsed(t, cluster), parsed(t, broker));
    arena_defer(t->arena, unref, config);
    return config;
}
