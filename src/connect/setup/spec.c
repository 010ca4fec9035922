#include "connect/setup/spec.h"

#include "base/text.h"
#include "connect/setup/client_settings.h"
#include "connect/setup/delivery.h"
#include "connect/setup/reach.h"

enum { MAX_ALIASES = 100, SHORTEST_HIDDEN_SECRET = 4 };

/* What spec_new() has to hand. */
struct builder {
    const struct worker_config *worker;
    const struct classes *classes;
    struct spec *spec;
};

static const char *const converter_keys[] = {
    [KLAMM_PART_KEY] = "key.converter",
    [KLAMM_PART_VALUE] = "value.converter",
    [KLAMM_PART_HEADER] = "header.converter",
};

static void free_config(void *config) { config_free(config); }

static klamm_config *add_section(struct spec *spec, const klamm_class *class, const char *prefix,
                                 const char *group) {
    klamm_config *config = config_new(class, &spec->properties, prefix, spec->confinement);
    arena_defer(&spec->arena, free_config, config);
    ARRAY_PUSH(&spec->sections, (struct section){prefix, group, NULL, config});
    return config;
}

static struct text_list aliases_of(struct spec *spec, const char *key) {
    struct text_list aliases = config_list(spec->common, key, &spec->arena);
    if (aliases.count > MAX_ALIASES) {
        klamm_config_reject(spec->common, key, "%s has %zu aliases; the limit is %d", key,
                            aliases.count, MAX_ALIASES);
        return (struct text_list){0};
    }
    for (size_t i = 0; i < aliases.count; i++) {
        if (text_list_holds((struct text_list){aliases.items, i}, aliases.items[i])) {
            klamm_config_reject(spec->common, key,
                                "Invalid value %s for configuration %s: Duplicate alias provided.",
                                aliases.items[i], key);
            return (struct text_list){0};
        }
    }
    return aliases;
}

static void check_version(klamm_config *config, const char *key, const klamm_class *class) {
    const char *wanted = klamm_config_text(config, key);
    if (wanted && *wanted && !text_equal(wanted, class->version))
        klamm_config_reject(config, key, "Version %s of %s is asked for; this worker has %s",
                            wanted, class->name, class->version);
}

/* The class that a key names, or NULL. */
static const klamm_class *class_under(const struct builder *builder, klamm_config *config,
                                      const char *prefix, const char *key, unsigned kinds) {
    const char *name = klamm_config_text(config, key);
    if (!name || !*name)
        return NULL;
    struct err err, ignored;
    const klamm_class *class = classes_find(builder->classes, name, kinds, &err);
    const klamm_class *other =
        class ? NULL : classes_find(builder->classes, name, ALL_KINDS, &ignored);
    if (other)
        klamm_config_reject(config, key, "Class %s does not implement the %s interface",
                            other->name,
                            kinds == KIND(TRANSFORM)   ? "Transformation"
                            : kinds == KIND(PREDICATE) ? "Predicate"
                                                       : "Converter");
    else if (!class)
        klamm_config_reject(
            config, key, "Invalid value %s for configuration %s%s: Class %s could not be found. %s",
            name, prefix, key, name, err.message);
    return class;
}

static void check_name(klamm_config *common, const struct properties *properties) {
    const char *name = properties_get(properties, "name");
    if (!name) {
        klamm_config_reject(common, "name",
                            "Missing required configuration \"name\" which has no default value.");
        return;
    }
    const char *control = name;
    while ((unsigned char)*control >= ' ' && *control != 0x7f)
        control++;
    if (!*klamm_config_text(common, "name"))
        klamm_config_reject(common, "name",
                            "Invalid value  for configuration name: String may not be empty");
    else if (strlen(name) > MAX_CONNECTOR_NAME_BYTES)
        klamm_config_reject(common, "name", "The name has %zu bytes; the limit is %d", strlen(name),
                            MAX_CONNECTOR_NAME_BYTES);
    else if (*control)
        klamm_config_reject(
            common, "name",
            "Invalid value %s for configuration name: String may not contain control "
            "sequences but had the following ASCII chars: %d",
            name, *control);
}

/* Converters */

static klamm_config *open_workers_converter(const struct worker_config *worker,
                                            const struct classes *classes, klamm_part part,
                                            struct err *err) {
    const char *names[] = {NULL, worker->key_converter, worker->value_converter,
                           worker->header_converter};
    const klamm_class *class = classes_find(classes, names[part], KIND(CONVERTER), err);
    if (!class) {
        err_set(err, err->code, "%s: there is no converter %s. %s", converter_keys[part],
                names[part], err->message);
        return NULL;
    }
    char *prefix = text_printf("%s.", converter_keys[part]);
    klamm_config *config =
        config_open(class, &worker->properties, prefix, worker->confinement, err);
    free(prefix);
    return config;
}

/* As in Kafka, a connector's value.converter.* count only if it names a value.converter. */
static void add_converter(const struct builder *builder, klamm_part part) {
    struct spec *spec = builder->spec;
    const char *key = converter_keys[part];
    const klamm_class *class = class_under(builder, spec->common, "", key, KIND(CONVERTER));
    struct err err;
    klamm_config *config;
    if (class)
        config = add_section(spec, class, arena_printf(&spec->arena, "%s.", key), NULL);
    else if ((config = open_workers_converter(builder->worker, builder->classes, part, &err)))
        arena_defer(&spec->arena, free_config, config);
    if (config)
        check_version(spec->common, arena_printf(&spec->arena, "%s.plugin.version", key),
                      config->class);
    else
        klamm_config_reject(spec->common, key, "%s", err.message);
    spec->converters[part] = config;
}

/* Transforms */

/* Adds what the worker reads under LIST.ALIAS., and then what the class named there does. */
static const klamm_config *add_aliased(const struct builder *builder, const char *alias,
                                       unsigned kind, klamm_config **ours) {
    struct spec *spec = builder->spec;
    bool is_transform = kind == KIND(TRANSFORM);
    const char *prefix =
        arena_printf(&spec->arena, "%s.%s.", is_transform ? "transforms" : "predicates", alias);
    const char *group =
        arena_printf(&spec->arena, "%s: %s", is_transform ? "Transforms" : "Predicates", alias);
    *ours = add_section(spec, is_transform ? &transform_keys : &predicate_keys, prefix, group);
    const klamm_class *class = class_under(builder, *ours, prefix, "type", kind);
    if (!class)
        return NULL;
    check_version(*ours, "plugin.version", class);
    return add_section(spec, class, prefix, group);
}

static void add_transforms(const struct builder *builder) {
    struct spec *spec = builder->spec;
    struct text_list transforms = aliases_of(spec, "transforms");
    struct text_list predicates = aliases_of(spec, "predicates");
    klamm_config **ours = ARENA_ARRAY(&spec->arena, klamm_config *, transforms.count), *unused;
    for (size_t i = 0; i < transforms.count; i++) {
        const klamm_config *own =
            add_aliased(builder, transforms.items[i], KIND(TRANSFORM), &ours[i]);
        ARRAY_PUSH(&spec->transforms,
                   (struct transform_spec){own, NULL, klamm_config_boolean(ours[i], "negate")});
        const char *alias = klamm_config_text(ours[i], "predicate");
        if (alias && *alias && !text_list_holds(predicates, alias))
            klamm_config_reject(ours[i], "predicate",
                                "Transform %s depends on the predicate %s, which "
                                "is not among `predicates`",
                                transforms.items[i], alias);
        if (!(alias && *alias) && spec->transforms.items[i].is_negated)
            klamm_config_reject(ours[i], "negate", "Transform %s has `negate`, but no `predicate`",
                                transforms.items[i]);
    }
    for (size_t i = 0; i < predicates.count; i++) {
        const klamm_config *own =
            add_aliased(builder, predicates.items[i], KIND(PREDICATE), &unused);
        for (size_t j = 0; j < transforms.count; j++) {
            if (text_equal(klamm_config_text(ours[j], "predicate"), predicates.items[i]))
                spec->transforms.items[j].predicate = own;
        }
    }
}

/* Topics */

static void add_topic_group(struct spec *spec, const char *alias) {
    const char *prefix = arena_printf(&spec->arena, "topic.creation.%s.", alias);
    klamm_config *group = add_section(spec, &topic_group_keys, prefix,
                                      arena_printf(&spec->arena, "Topic Creation: %s", alias));
    static const char *const counts[] = {"replication.factor", "partitions"};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (text_equal(alias, "default") && !klamm_config_has(group, counts[i]))
            klamm_config_reject(
                group, counts[i],
                "Missing required configuration \"%s%s\" which has no default value.", prefix,
                counts[i]);
        if (text_equal(klamm_config_text(group, counts[i]), "0"))
            klamm_config_reject(group, counts[i],
                                "Invalid value 0 for configuration %s%s: expected a "
                                "positive number, or -1 for the broker's default",
                                prefix, counts[i]);
    }
    ARRAY_PUSH(&spec->topic_groups, group);
}

static void add_topic_groups(struct spec *spec) {
    bool has_any = false;
    for (size_t i = 0; i < spec->properties.entries.count; i++) {
        const struct property *entry = &spec->properties.entries.items[i];
        has_any |= text_starts_with(entry->key, "topic.creation.") && *entry->value;
    }
    struct text_list aliases = aliases_of(spec, "topic.creation.groups");
    for (size_t i = 0; i < aliases.count; i++) {
        if (!text_equal(aliases.items[i], "default"))
            add_topic_group(spec, aliases.items[i]);
    }
    if (has_any)
        add_topic_group(spec, "default");
}

static void check_sink_topics(struct spec *spec) {
    klamm_config *common = spec->common;
    struct text_list topics = config_list(common, "topics", &spec->arena);
    const char *regex = klamm_config_text(common, "topics.regex");
    const char *dead_letters = klamm_config_text(common, "errors.deadletterqueue.topic.name");
    if ((topics.count > 0) == (*regex != '\0')) {
        const char *fault = *regex ? "topics and topics.regex are mutually exclusive options, but "
                                     "both are set."
                                   : "Must configure one of topics or topics.regex";
        klamm_config_reject(common, "topics", "%s", fault);
        klamm_config_reject(common, "topics.regex", "%s", fault);
    }
    if (text_list_holds(topics, dead_letters))
        klamm_config_reject(common, "topics",
                            "The DLQ topic '%s' may not be included in the list of topics "
                            "('topics=%s') consumed by the connector",
                            dead_letters, klamm_config_text(common, "topics"));
    klamm_pattern *pattern;
    klamm_error_free(klamm_pattern_new(&regex, 1, &pattern));
    if (pattern && *dead_letters && klamm_pattern_matches(pattern, dead_letters))
        klamm_config_reject(common, "topics.regex",
                            "The DLQ topic '%s' may not be matched by the regex for the topics "
                            "('topics.regex=%s') consumed by the connector",
                            dead_letters, regex);
    klamm_pattern_free(pattern);
}

/* Clients */

static bool check_client(const struct worker_config *worker, const struct properties *connector,
                         enum client_role role, struct err *err) {
    struct properties all =
        client_settings_for(worker, connector, (struct unit){"", NO_TASK}, role);
    bool ok = role == ROLE_PRODUCER && worker->exactly_once == EXACTLY_ONCE_ENABLED
                  ? client_settings_check_transactional(&all, err)
                  : client_settings_check(&all, err);
    properties_free(&all);
    return ok;
}

static void check_overrides(const struct builder *builder, enum client_role role) {
    struct spec *spec = builder->spec;
    const char *prefix = client_override_prefix(role), *last_key = NULL;
    size_t complaint_count = spec->common->complaints.count;
    struct err err;
    for (size_t i = 0; i < spec->properties.entries.count; i++) {
        const struct property *entry = &spec->properties.entries.items[i];
        if (!text_starts_with(entry->key, prefix))
            continue;
        const char *key = entry->key + strlen(prefix);
        const struct setting *row = setting_find(&client_settings, key);
        last_key = entry->key;
        if (!worker_allows_override(builder->worker, key))
            klamm_config_reject(spec->common, entry->key,
                                "The '%s' policy does not allow '%s' to be overridden in the "
                                "connector configuration.",
                                override_policy_name(builder->worker->override_policy), key);
        else if (row && !setting_check(row, entry, &err))
            klamm_config_reject(spec->common, entry->key, "%s", err.message);
    }
    if (!last_key || spec->common->complaints.count > complaint_count)
        return;
    if (!check_client(builder->worker, &spec->properties, role, &err))
        klamm_config_reject(spec->common, last_key, "%s*: %s", prefix, err.message);
}

static void check_clients(const struct builder *builder, bool is_source) {
    const struct spec *spec = builder->spec;
    bool has_dead_letters =
        !is_source && *klamm_config_text(spec->common, "errors.deadletterqueue.topic.name");
    if (is_source || has_dead_letters)
        check_overrides(builder, is_source ? ROLE_PRODUCER : ROLE_DEAD_LETTER_PRODUCER);
    if (!is_source)
        check_overrides(builder, ROLE_CONSUMER);
    if (!is_source || spec->topic_groups.count > 0) /* A sink's offsets are edited with one. */
        check_overrides(builder, ROLE_ADMIN);
}

/* The whole */

static const klamm_class *find_connector(const struct builder *builder, struct err *err) {
    const char *name = properties_get(&builder->spec->properties, "connector.class");
    if (!name) {
        err_set(err, INVALID_CONFIG,
                "Connector config contains no connector type: set connector.class");
        return NULL;
    }
    name = text_trimmed(name, strlen(name), &builder->spec->arena);
    const klamm_class *class = classes_find(builder->classes, name, CONNECTOR_KINDS, err);
    if (!class)
        err_set(
            err, INVALID_CONFIG,
            "Failed to find any class that implements Connector and which name matches %.150s. %s",
            name, err->message);
    return class;
}

/* A plug-in sees its values trimmed, and may quote a part of one. */
static bool fill_in_secrets(struct spec *spec, const struct worker_config *worker,
                            struct err *err) {
    struct buffer supplied = {0};
    bool ok = config_providers_resolve_by(&worker->properties, &spec->properties, &worker->host,
                                          &supplied, err);
    for (size_t next = 0, length; next < supplied.size; next += length + 1) {
        const char *text = (const char *)supplied.data + next;
        length = strlen(text);
        const char *secret = text_trimmed(text, length, &spec->arena);
        if (strlen(secret) >= SHORTEST_HIDDEN_SECRET)
            ARRAY_PUSH(&spec->secrets, secret);
    }
    buffer_free(&supplied);
    return ok;
}

/* It comes before the other checks, since they read the files that a client's settings name. */
static bool check_reach(const struct spec *spec, const struct worker_config *worker,
                        struct err *err) {
    if (reach_check(&spec->properties, worker, err))
        return true;
    struct buffer text = {0};
    buffer_printf(&text, "%s", err->message);
    spec_hide_secrets(spec, &text);
    err_set(err, INVALID_CONFIG, "%s", buffer_text(&text));
    buffer_free(&text);
    return false;
}

struct spec *spec_new(const struct worker_config *worker, const struct classes *classes,
                      const struct properties *typed, struct err *err) {
    struct spec *spec = NEW(struct spec);
    struct builder builder = {worker, classes, spec};
    spec->properties = properties_copy(typed);
    spec->confinement = worker->confinement;
    const klamm_class *class;
    if (!fill_in_secrets(spec, worker, err) || !(class = find_connector(&builder, err)) ||
        !check_reach(spec, worker, err)) {
        spec_free(spec);
        return NULL;
    }
    const struct key_set *keys = common_keys_of(class->kind);
    spec->common = add_section(spec, &keys->class, "", NULL);
    spec->sections.items[0].styles = keys->styles;
    check_name(spec->common, &spec->properties);
    check_version(spec->common, "connector.plugin.version", class);
    add_transforms(&builder);
    if (class->kind == KLAMM_KIND_SINK)
        check_sink_topics(spec);
    else if (worker->creates_topics)
        add_topic_groups(spec);
    spec->connector = add_section(spec, class, "", NULL);
    for (klamm_part part = KLAMM_PART_KEY; part <= KLAMM_PART_HEADER; part++)
        add_converter(&builder, part);
    check_clients(&builder, class->kind == KLAMM_KIND_SOURCE);
    if (class->kind == KLAMM_KIND_SOURCE)
        delivery_check(spec, worker);
    return spec;
}

void spec_free(struct spec *spec) {
    if (!spec)
        return;
    properties_free(&spec->properties);
    ARRAY_FREE(&spec->secrets);
    ARRAY_FREE(&spec->sections);
    ARRAY_FREE(&spec->transforms);
    ARRAY_FREE(&spec->topic_groups);
    arena_free(&spec->arena);
    free(spec);
}

size_t spec_print_complaints(const struct spec *spec, struct buffer *out) {
    size_t count = 0;
    for (size_t i = 0; i < spec->sections.count; i++) {
        const klamm_config *config = spec->sections.items[i].config;
        for (size_t j = 0; j < config->complaints.count; j++, count++)
            buffer_printf(out, "\n%s", config->complaints.items[j].message);
    }
    spec_hide_secrets(spec, out);
    return count;
}

/* How much of the text is the secret, or all of it that a message had room for before "...". */
static size_t measure_secret(const char *text, const char *secret) {
    size_t length = 0;
    while (secret[length] && text[length] == secret[length])
        length++;
    if (!secret[length])
        return length;
    while (length > 0 && text[length - 1] == '.')
        length--;
    return length >= SHORTEST_HIDDEN_SECRET && text_starts_with(text + length, "...") ? length : 0;
}

void spec_hide_secrets(const struct spec *spec, struct buffer *text) {
    if (spec->secrets.count == 0)
        return;
    struct buffer clean = {0};
    for (const char *rest = buffer_text(text); *rest;) {
        size_t length = 0;
        for (size_t i = 0; i < spec->secrets.count; i++) {
            size_t found = measure_secret(rest, spec->secrets.items[i]);
            length = MAX(length, found);
        }
        if (length > 0)
            buffer_printf(&clean, "[hidden]");
        else
            buffer_append(&clean, rest, 1);
        rest += MAX(length, 1);
    }
    buffer_free(text);
    *text = clean;
}

bool spec_check_worker(const struct worker_config *worker, const struct classes *classes,
                       struct err *err) {
    for (klamm_part part = KLAMM_PART_KEY; part <= KLAMM_PART_HEADER; part++) {
        klamm_config *config = open_workers_converter(worker, classes, part, err);
        if (!config)
            return false;
        config_free(config);
    }
    bool ok = true;
    for (enum client_role role = ROLE_PRODUCER; ok && role <= ROLE_ADMIN; role++)
        ok = check_client(worker, NULL, role, err);
    return ok;
}
