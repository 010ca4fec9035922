#include "fixture.h"

struct broker_config *config_of(struct test *t, const char *lines) {
    struct config_sources sources = {"server.properties", bytes_of_text(lines)};
    struct broker_config *config = broker_config_load(&sources, t->err);
    if (config)
        arena_hold(t->arena, config);
    return config;
}

static void close_store(void *store) { object_store_close(store); }

struct object_store *store_of(struct test *t, const char *lines) {
    struct broker_config *config = config_of(t, lines);
    struct object_store *store = config ? object_store_open(config, t->err) : NULL;
    if (store) {
        arena_defer(t->arena, close_store, store);
        object_store_set_cluster(store, "cluster");
    }
    return store;
}
