#include "connect/transforms/transform.h"

#include "base/buffer.h"

bool transform_reject(struct transform *transform, const char *key, const char *format, ...) {
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    transform->faulty_key = key;
    transform->fault = klamm_printf(transform->arena, "Invalid value for configuration %s: %s", key,
                                    buffer_text(&text));
    buffer_free(&text);
    return false;
}

bool transform_check_take(struct transform *transform, const char *key, klamm_error *error) {
    bool ok = !error || transform_reject(transform, key, "%s", klamm_error_message(error));
    klamm_error_free(error);
    return ok;
}

static struct transform *transform_new(size_t size, const klamm_config *config) {
    klamm_arena *arena = klamm_arena_new();
    struct transform *transform = klamm_allocate(arena, 1, size);
    transform->arena = arena;
    transform->uses_defaults = klamm_config_boolean(config, "replace.null.with.default");
    return transform;
}

klamm_error *transform_open(size_t size, transform_configure *configure, const klamm_config *config,
                            void **state) {
    struct transform *transform = *state = transform_new(size, config);
    return configure(transform, config) ? NULL : klamm_fail("%s", transform->fault);
}

void transform_check(size_t size, transform_configure *configure, klamm_config *config) {
    struct transform *transform = transform_new(size, config);
    if (!configure(transform, config))
        klamm_config_reject(config, transform->faulty_key, "%s", transform->fault);
    transform_close(transform);
}

void transform_close(void *state) { klamm_arena_free(((struct transform *)state)->arena); }
