/* Kafka's config providers (KIP-297, KIP-887, KIP-993). With config.providers=p and the class in
 * config.providers.p.class, a value may hold ${p:FILE:KEY}, ${p:FOLDER:FILE} or ${p:VARIABLE}. */
#include "base/text.h"
#include "config/setting.h"
#include "config/sources.h"

#include <regex.h>

#define PACKAGE "org.apache.kafka.common.config.provider."

enum { MAX_PROVIDERS = 32, MAX_REFERENCES = 256, MAX_PATTERN_BYTES = 1024 };

struct reference {
    const char *path, *key;
};

struct provider {
    const char *name;
    bool (*look_up)(const struct provider *provider, struct reference reference, struct buffer *out,
                    struct err *err);
    const struct config_host *host;
    struct text_list allowed_paths; /* Empty allows all, as a null pattern does. */
    const char *allowed_variables;
};

struct resolver {
    struct provider providers[MAX_PROVIDERS];
    size_t provider_count, reference_count;
    struct buffer *supplied; /* May be null. */
    struct arena arena;
};

static bool is_inside(const char *path, const char *folder) {
    size_t length = strlen(folder);
    while (length > 0 && folder[length - 1] == '/')
        length--;
    return *folder && strncmp(path, folder, length) == 0 && strchr("/", path[length]) &&
           !strstr(path, "/../") && !text_ends_with(path, "/..");
}

static bool read_allowed_file(const struct provider *provider, const char *path, struct buffer *out,
                              struct err *err) {
    bool is_allowed = provider->allowed_paths.count == 0;
    for (size_t i = 0; i < provider->allowed_paths.count; i++)
        is_allowed = is_allowed || is_inside(path, provider->allowed_paths.items[i]);
    const struct config_host *host = provider->host;
    struct text_list folders = provider->allowed_paths;
    if (is_allowed && folders.count > 0 && host->read_file_within) {
        bool ok = host->read_file_within(folders.items, folders.count, path,
                                         PROPERTIES_MAX_FILE_BYTES, out, err);
        if (ok || err->code != POLICY_VIOLATION)
            return ok;
        is_allowed = false;
    }
    if (!is_allowed)
        return fail(err, INVALID_CONFIG, "%s is outside config.providers.%s.param.allowed.paths",
                    path, provider->name);
    if (!host->read_file)
        return fail(err, INVALID_CONFIG, "no files can be read here");
    return host->read_file(path, PROPERTIES_MAX_FILE_BYTES, out, err);
}

static bool look_up_in_file(const struct provider *provider, struct reference reference,
                            struct buffer *out, struct err *err) {
    if (!*reference.path)
        return fail(err, INVALID_CONFIG, "expected ${%s:FILE:KEY}", provider->name);
    struct buffer contents = {0};
    struct properties entries = {0};
    bool ok = read_allowed_file(provider, reference.path, &contents, err) &&
              properties_parse(&entries, reference.path, buffer_bytes(&contents), err);
    const char *value = properties_get(&entries, reference.key);
    if (ok && value)
        buffer_printf(out, "%s", value);
    else if (ok)
        ok = fail(err, INVALID_CONFIG, "%s has no key %s", reference.path, reference.key);
    properties_free(&entries);
    buffer_free(&contents);
    return ok;
}

static bool look_up_in_folder(const struct provider *provider, struct reference reference,
                              struct buffer *out, struct err *err) {
    if (!*reference.path || strchr(reference.key, '/'))
        return fail(err, INVALID_CONFIG, "expected ${%s:FOLDER:FILE}", provider->name);
    size_t start = out->size;
    char *path = text_printf("%s/%s", reference.path, reference.key);
    bool ok = read_allowed_file(provider, path, out, err);
    if (ok && strlen(buffer_text(out)) < out->size)
        ok = fail(err, INVALID_CONFIG, "%s holds a zero byte, so it is not text", path);
    while (out->size > start && strchr("\r\n", out->data[out->size - 1]))
        out->size--;
    free(path);
    return ok;
}

static bool check_variable_is_allowed(const struct provider *provider, const char *name,
                                      struct err *err) {
    if (!provider->allowed_variables)
        return true;
    regex_t pattern;
    if (strlen(provider->allowed_variables) > MAX_PATTERN_BYTES ||
        regcomp(&pattern, provider->allowed_variables, REG_EXTENDED) != 0)
        return fail(err, INVALID_CONFIG,
                    "config.providers.%s.param.allowlist.pattern is not a POSIX extended regular "
                    "expression of at most %d bytes",
                    provider->name, MAX_PATTERN_BYTES);
    regmatch_t match;
    bool is_allowed =
        regexec(&pattern, name, 1, &match, 0) == 0 && match.rm_so == 0 && !name[match.rm_eo];
    regfree(&pattern);
    return is_allowed || fail(err, INVALID_CONFIG,
                              "%s does not match config.providers.%s.param.allowlist.pattern", name,
                              provider->name);
}

static bool look_up_variable(const struct provider *provider, struct reference reference,
                             struct buffer *out, struct err *err) {
    if (*reference.path)
        return fail(err, INVALID_CONFIG, "expected ${%s:VARIABLE}", provider->name);
    if (!check_variable_is_allowed(provider, reference.key, err))
        return false;
    size_t length = strlen(reference.key);
    for (const char *const *entry = provider->host->environment; entry && *entry; entry++) {
        if (text_starts_with(*entry, reference.key) && (*entry)[length] == '=') {
            buffer_printf(out, "%s", *entry + length + 1);
            return true;
        }
    }
    return fail(err, INVALID_CONFIG, "the environment has no variable %s", reference.key);
}

static const struct property *find_parameter(const struct properties *properties,
                                             const char *provider, const char *parameter,
                                             struct arena *arena) {
    return properties_find(properties,
                           arena_printf(arena, "config.providers.%s.%s", provider, parameter));
}

static bool provider_configure(struct provider *provider, const struct properties *properties,
                               struct arena *arena, struct err *err) {
    const struct property *class = find_parameter(properties, provider->name, "class", arena);
    if (!class)
        return setting_reject(properties_find(properties, "config.providers"), err,
                              "config.providers.%s.class to be set too", provider->name);
    if (text_equal(class->value, PACKAGE "FileConfigProvider")) {
        provider->look_up = look_up_in_file;
    } else if (text_equal(class->value, PACKAGE "DirectoryConfigProvider")) {
        provider->look_up = look_up_in_folder;
    } else if (text_equal(class->value, PACKAGE "EnvVarConfigProvider")) {
        provider->look_up = look_up_variable;
    } else {
        return setting_reject(
            class, err,
            PACKAGE "FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider");
    }
    const struct property *limit;
    if ((limit = find_parameter(properties, provider->name, "param.allowed.paths", arena)))
        provider->allowed_paths = text_list_split(limit->value, arena);
    if ((limit = find_parameter(properties, provider->name, "param.allowlist.pattern", arena)))
        provider->allowed_variables = arena_text(arena, limit->value);
    return true;
}

/* The provider that a reference names, given what follows its "${". */
static const struct provider *find_provider(const struct resolver *resolver, const char *text) {
    for (size_t i = 0; i < resolver->provider_count; i++) {
        const char *name = resolver->providers[i].name;
        if (text_starts_with(text, name) && text[strlen(name)] == ':')
            return &resolver->providers[i];
    }
    return NULL;
}

static struct reference parse_reference(const char *start, const char *end, struct arena *arena) {
    char *text = arena_text_n(arena, start, (size_t)(end - start)), *colon = strchr(text, ':');
    if (!colon)
        return (struct reference){.path = "", .key = text};
    *colon = '\0';
    return (struct reference){.path = text, .key = colon + 1};
}

/* What a provider supplies is not searched for further references. */
static bool expand(struct resolver *resolver, const char *value, struct buffer *out,
                   struct err *err) {
    for (const char *start; (start = strstr(value, "${"));) {
        const struct provider *provider = find_provider(resolver, start + 2);
        const char *end = provider ? strchr(start, '}') : start + 1;
        if (!end)
            break;
        buffer_append(out, value, (size_t)((provider ? start : end + 1) - value));
        value = end + 1;
        if (!provider)
            continue;
        if (++resolver->reference_count > MAX_REFERENCES)
            return fail(err, INVALID_CONFIG, "there are more than %d references", MAX_REFERENCES);
        start += strlen("${:") + strlen(provider->name);
        size_t size_before = out->size;
        if (!provider->look_up(provider, parse_reference(start, end, &resolver->arena), out, err))
            return false;
        if (resolver->supplied) {
            const char *secret = buffer_text(out) + size_before;
            buffer_append(resolver->supplied, secret, strlen(secret) + 1);
        }
        if (out->size > PROPERTIES_MAX_FILE_BYTES)
            return fail(err, INVALID_CONFIG, "the value grows past the limit of %d bytes",
                        PROPERTIES_MAX_FILE_BYTES);
    }
    buffer_printf(out, "%s", value);
    return true;
}

static bool resolve_entry(struct resolver *resolver, struct properties *properties,
                          struct property entry, struct err *err) {
    struct buffer value = {0};
    size_t references_before = resolver->reference_count;
    bool ok = expand(resolver, entry.value, &value, err);
    if (!ok) {
        err_set(err, INVALID_CONFIG, "%s%s%s: %s", entry.origin ? entry.origin : "",
                entry.origin ? ": " : "", entry.key, err->message);
    } else if (resolver->reference_count > references_before) {
        entry.value = buffer_text(&value);
        entry.is_secret = true;
        properties_put(properties, entry);
    }
    buffer_free(&value);
    return ok;
}

bool config_providers_resolve(struct properties *properties, const struct config_host *host,
                              struct err *err) {
    return config_providers_resolve_by(properties, properties, host, NULL, err);
}

bool config_providers_resolve_by(const struct properties *declarations,
                                 struct properties *properties, const struct config_host *host,
                                 struct buffer *supplied, struct err *err) {
    const struct property *declared = properties_find(declarations, "config.providers");
    if (!declared)
        return true;
    struct resolver resolver = {.supplied = supplied};
    struct text_list names = text_list_split(declared->value, &resolver.arena);
    bool ok = names.count <= MAX_PROVIDERS ||
              setting_reject(declared, err, "at most %d providers", MAX_PROVIDERS);
    for (size_t i = 0; ok && i < names.count; i++) {
        struct provider *provider = &resolver.providers[resolver.provider_count++];
        *provider = (struct provider){.name = names.items[i], .host = host};
        ok = provider_configure(provider, declarations, &resolver.arena, err);
    }
    for (size_t i = 0; ok && i < properties->entries.count; i++)
        ok = resolve_entry(&resolver, properties, properties->entries.items[i], err);
    arena_free(&resolver.arena);
    return ok;
}
