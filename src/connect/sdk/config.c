#include "connect/sdk/config.h"

#include "base/text.h"
#include "config/setting.h"
#include "connect/sdk/arena.h"

#include <inttypes.h>
#include <strings.h>

void properties_add_under(struct properties *out, const struct properties *properties,
                          const char *prefix) {
    for (size_t i = 0; i < properties->entries.count; i++) {
        struct property entry = properties->entries.items[i];
        if (!text_starts_with(entry.key, prefix))
            continue;
        entry.key += strlen(prefix);
        properties_put(out, entry);
    }
}

static const klamm_key *find_key(const klamm_config *config, const char *name) {
    for (size_t i = 0; i < config->class->key_count; i++) {
        if (text_equal(config->class->keys[i].name, name))
            return &config->class->keys[i];
    }
    return NULL;
}

static klamm_property *find_given(const klamm_config *config, const char *key) {
    const struct property *property = properties_find(&config->properties, key);
    return property ? &config->trimmed[property - config->properties.entries.items] : NULL;
}

const char *klamm_config_text(const klamm_config *config, const char *key) {
    const klamm_property *given = find_given(config, key);
    const klamm_key *declared = given ? NULL : find_key(config, key);
    return given ? given->value : declared ? declared->default_value : NULL;
}

int64_t klamm_config_integer(const klamm_config *config, const char *key) {
    const char *text = klamm_config_text(config, key);
    int64_t number;
    return text && text_to_i64(text, &number) ? number : 0;
}

bool klamm_config_boolean(const klamm_config *config, const char *key) {
    const char *text = klamm_config_text(config, key);
    return text && strcasecmp(text, "true") == 0;
}

struct text_list config_list(const klamm_config *config, const char *key, struct arena *arena) {
    struct text_list list = text_list_split(klamm_config_text(config, key), arena);
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (*list.items[i])
            list.items[kept++] = list.items[i];
    }
    return (struct text_list){list.items, kept};
}

const char *const *klamm_config_list(const klamm_config *config, const char *key,
                                     klamm_arena *arena, size_t *count) {
    struct text_list list = config_list(config, key, &arena->arena);
    *count = list.count;
    return list.items;
}

bool klamm_config_has(const klamm_config *config, const char *key) {
    return find_given(config, key) != NULL;
}

const klamm_property *klamm_config_all(const klamm_config *config, size_t *count) {
    *count = config->properties.entries.count;
    return config->trimmed;
}

void klamm_config_reject(klamm_config *config, const char *key, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ARRAY_PUSH(&config->complaints,
               (struct complaint){arena_text(&config->arena, key),
                                  arena_vprintf(&config->arena, format, arguments)});
    va_end(arguments);
}

static klamm_error *refuse_path(const char *path) {
    return klamm_fail("%.300s is outside the worker's connector.allowed.paths", path);
}

klamm_error *klamm_config_check_path(const klamm_config *config, const char *path) {
    return confinement_allows(config->confinement, path) ? NULL : refuse_path(path);
}

klamm_error *klamm_config_open_file(const klamm_config *config, const char *path, int flags,
                                    int *fd) {
    return confinement_open(config->confinement, path, flags, fd) ? NULL : refuse_path(path);
}

/* Each of these gives what is wrong with a value, or NULL. */

static const char *fault_in_number(const klamm_key *key, const char *value, struct arena *arena) {
    int64_t max = key->type == KLAMM_KEY_LONG  ? INT64_MAX
                  : key->type == KLAMM_KEY_INT ? INT32_MAX
                                               : INT16_MAX;
    int64_t min = -max - 1, number;
    bool is_number = text_to_i64(value, &number);
    if (key->min != 0 || key->max != 0) {
        min = MAX(min, key->min);
        max = MIN(max, key->max);
    }
    if (is_number && number >= min && number <= max)
        return NULL;
    if (is_number)
        return arena_printf(arena, "Value must be %s %" PRId64,
                            number < min ? "at least" : "no more than", number < min ? min : max);
    return key->type == KLAMM_KEY_LONG  ? "Not a number of type LONG"
           : key->type == KLAMM_KEY_INT ? "Not a number of type INT"
                                        : "Not a number of type SHORT";
}

static const char *fault_in_choice(const klamm_key *key, klamm_property *given,
                                   struct arena *arena) {
    struct text_list choices = text_list_split(key->choices, arena);
    for (size_t i = 0; i < choices.count; i++) {
        if (strcasecmp(choices.items[i], given->value) == 0) {
            given->value = choices.items[i];
            return NULL;
        }
    }
    struct buffer list = {0};
    for (size_t i = 0; i < choices.count; i++)
        buffer_printf(&list, "%s%s", i > 0 ? ", " : "", choices.items[i]);
    const char *fault = arena_printf(arena, "String must be one of: %s", buffer_text(&list));
    buffer_free(&list);
    return fault;
}

static const char *fault_in_pattern(const klamm_key *key, const char *value, struct arena *arena) {
    struct text_list list =
        key->type == KLAMM_KEY_LIST ? text_list_split(value, arena) : (struct text_list){&value, 1};
    klamm_pattern *pattern;
    klamm_error *error = klamm_pattern_new(list.items, list.count, &pattern);
    const char *fault = error ? arena_text(arena, klamm_error_message(error)) : NULL;
    klamm_error_free(error);
    klamm_pattern_free(pattern);
    return fault;
}

static const char *find_fault(const klamm_key *key, klamm_property *given, struct arena *arena) {
    const char *value = given->value;
    if (key->flags & KLAMM_KEY_REFUSED)
        return strcasecmp(value, key->default_value ? key->default_value : "") ? key->doc : NULL;
    if ((key->flags & KLAMM_KEY_REQUIRED) && !*value)
        return "String must be non-empty";
    if (key->flags & KLAMM_KEY_PATTERN)
        return fault_in_pattern(key, value, arena);
    if (key->choices)
        return fault_in_choice(key, given, arena);
    switch (key->type) {
    case KLAMM_KEY_BOOLEAN:
        return strcasecmp(value, "true") != 0 && strcasecmp(value, "false") != 0
                   ? "Expected value to be either true or false"
                   : NULL;
    case KLAMM_KEY_SHORT:
    case KLAMM_KEY_INT:
    case KLAMM_KEY_LONG: return fault_in_number(key, value, arena);
    default: return NULL;
    }
}

static void check_key(klamm_config *config, const klamm_key *key, const char *prefix) {
    klamm_property *given = find_given(config, key->name);
    if (!given) {
        if (key->flags & KLAMM_KEY_REQUIRED)
            klamm_config_reject(
                config, key->name,
                "Missing required configuration \"%s%s\" which has no default value.", prefix,
                key->name);
        return;
    }
    const char *fault = find_fault(key, given, &config->arena);
    bool is_hidden = key->type == KLAMM_KEY_PASSWORD ||
                     properties_find(&config->properties, key->name)->is_secret;
    if (fault)
        klamm_config_reject(config, key->name, "Invalid value %.200s for configuration %s%s: %s",
                            is_hidden ? "[hidden]" : given->value, prefix, key->name, fault);
}

klamm_config *config_new(const klamm_class *class, const struct properties *properties,
                         const char *prefix, const struct confinement *confinement) {
    klamm_config *config = NEW(klamm_config);
    config->confinement = confinement;
    config->class = class;
    properties_add_under(&config->properties, properties, prefix);
    size_t count = config->properties.entries.count;
    config->trimmed = ARENA_ARRAY(&config->arena, klamm_property, count);
    for (size_t i = 0; i < count; i++) {
        const struct property *entry = &config->properties.entries.items[i];
        config->trimmed[i] = (klamm_property){
            entry->key, text_trimmed(entry->value, strlen(entry->value), &config->arena)};
    }
    for (size_t i = 0; i < class->key_count; i++)
        check_key(config, &class->keys[i], prefix);
    if (class->check && config->complaints.count == 0)
        class->check(config);
    return config;
}

klamm_config *config_open(const klamm_class *class, const struct properties *properties,
                          const char *prefix, const struct confinement *confinement,
                          struct err *err) {
    klamm_config *config = config_new(class, properties, prefix, confinement);
    if (config->complaints.count == 0)
        return config;
    const struct complaint *first = &config->complaints.items[0];
    const struct property *property = properties_find(&config->properties, first->key);
    err_set(err, INVALID_CONFIG, "%s", first->message);
    if (!strstr(first->message, first->key))
        err_add_context(err, "%s%s", prefix, first->key);
    if (property && property->origin)
        err_add_context(err, "%s", property->origin);
    config_free(config);
    return NULL;
}

void config_free(klamm_config *config) {
    if (!config)
        return;
    properties_free(&config->properties);
    ARRAY_FREE(&config->complaints);
    arena_free(&config->arena);
    free(config);
}
