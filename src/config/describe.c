#include "config/describe.h"

#include "base/text.h"
#include "config/broker_build.h"
#include "config/connections.h"
#include "config/security.h"

/* A topic's own value, then up to three names in each of the broker's four layers. */
enum { MAX_NAMES = 3, MAX_SYNONYMS = 1 + 4 * MAX_NAMES };

struct synonyms {
    struct described_synonym items[MAX_SYNONYMS];
    int32_t count;
};

/* Kafka gives none for its throttles' rates. */
static const char *described_default(const char *key) {
    const struct setting *setting = setting_find(&broker_settings, key);
    bool is_rate = setting->is_internal && setting->is_dynamic && setting->type == SETTING_LONG;
    return is_rate ? NULL : setting->default_value;
}

/* Adds the values of a broker key and of its other names. Kafka's list starts at the first value
 * under the key's own name, so retention.ms counts as a default even where log.retention.hours
 * has changed it. Tools expect that. */
static void add_broker_synonyms(struct synonyms *synonyms, const struct broker_config *config,
                                const char *key, const struct setting_synonym *names,
                                struct arena *arena) {
    const struct properties *layers[] = {
        [CONFIG_SOURCE_BROKER] = &config->broker_settings,
        [CONFIG_SOURCE_CLUSTER] = &config->cluster_settings,
        [CONFIG_SOURCE_STATIC] = &config->static_settings,
    };
    bool has_started = false;
    for (int source = CONFIG_SOURCE_BROKER; source <= CONFIG_SOURCE_DEFAULT; source++) {
        for (size_t i = 0; i < MAX_NAMES && names[i].name; i++) {
            const char *name = names[i].name;
            const char *value = source == CONFIG_SOURCE_DEFAULT
                                    ? described_default(name)
                                    : arena_text(arena, properties_get(layers[source], name));
            has_started = has_started || (value && text_equal(name, key));
            if (value && has_started)
                synonyms->items[synonyms->count++] =
                    (struct described_synonym){name, value, (enum config_source)source};
        }
    }
}

static struct described_setting describe(const struct setting *setting, const char *value,
                                         struct synonyms *synonyms, struct arena *arena) {
    bool is_sensitive = setting->type == SETTING_PASSWORD;
    for (int32_t i = 0; is_sensitive && i < synonyms->count; i++)
        synonyms->items[i].value = NULL;
    static const char *const prefixes[] = {
        [SETTING_IGNORED] = "Ignored.", [SETTING_REFUSED] = "Cannot be changed."};
    return (struct described_setting){
        .name = setting->name,
        .value = is_sensitive ? NULL : setting_normalize(setting, value, arena),
        .doc = setting->support == SETTING_HONOURED
                   ? setting->doc
                   : arena_printf(arena, "%s %s", prefixes[setting->support], setting->doc),
        .source = synonyms->count > 0 ? synonyms->items[0].source : CONFIG_SOURCE_DEFAULT,
        .type = setting->type,
        .is_sensitive = is_sensitive,
        .synonyms =
            arena_copy(arena, synonyms->items, (size_t)synonyms->count * sizeof(*synonyms->items)),
        .synonym_count = synonyms->count,
    };
}

static int compare_names(const void *a, const void *b) {
    const struct described_setting *left = a, *right = b;
    return strcmp(left->name, right->name);
}

static struct described_settings sorted(struct described_settings settings) {
    array_sort(settings.items, (size_t)settings.count, sizeof(*settings.items), compare_names);
    return settings;
}

static struct described_settings describe_table(const struct setting_table *table,
                                                enum config_source own_source,
                                                const struct broker_config *config,
                                                const struct properties *overrides,
                                                const char *only_key, struct arena *arena) {
    struct described_settings all = {
        ARENA_ARRAY(arena, struct described_setting, only_key ? 1 : table->count)};
    for (size_t i = 0; i < table->count; i++) {
        const struct setting *setting = &table->rows[i];
        if (only_key && !text_equal(setting->name, only_key))
            continue;
        const struct property *own = properties_find(overrides, setting->name);
        struct err ignored;
        if (own && !setting_check(setting, own, &ignored))
            own = NULL;
        if (!own && setting->is_internal)
            continue;
        struct synonyms synonyms = {0};
        if (own)
            synonyms.items[synonyms.count++] = (struct described_synonym){
                setting->name, setting_normalize(setting, own->value, arena), own_source};
        add_broker_synonyms(&synonyms, config, setting->synonyms[0].name, setting->synonyms, arena);
        const char *value = own ? own->value : broker_config_default_for(config, setting, arena);
        all.items[all.count++] = describe(setting, value, &synonyms, arena);
    }
    return sorted(all);
}

struct described_settings settings_describe_topic(const struct broker_config *config,
                                                  const struct properties *overrides,
                                                  struct arena *arena) {
    return describe_table(&topic_settings, CONFIG_SOURCE_TOPIC, config, overrides, NULL, arena);
}

struct described_settings settings_describe_topic_key(const struct broker_config *config,
                                                      const struct properties *overrides,
                                                      const char *key, struct arena *arena) {
    return describe_table(&topic_settings, CONFIG_SOURCE_TOPIC, config, overrides, key, arena);
}

struct described_settings settings_describe_group(const struct broker_config *config,
                                                  const struct properties *overrides,
                                                  struct arena *arena) {
    return describe_table(&group_settings, CONFIG_SOURCE_GROUP, config, overrides, NULL, arena);
}

/* The topic setting whose default has this among several names, or NULL. */
static const struct setting *find_family(const char *key) {
    for (size_t i = 0; i < topic_settings.count; i++) {
        const struct setting *setting = &topic_settings.rows[i];
        for (size_t j = 0; setting->synonyms[1].name && j < MAX_NAMES; j++) {
            if (text_equal(setting->synonyms[j].name, key))
                return setting;
        }
    }
    return NULL;
}

static struct described_setting describe_broker_setting(const struct broker_config *config,
                                                        const struct setting *setting,
                                                        struct arena *arena) {
    const struct setting *family = find_family(setting->name);
    const struct setting_synonym alone[MAX_NAMES] = {{setting->name}};
    struct synonyms synonyms = {0};
    add_broker_synonyms(&synonyms, config, setting->name, family ? family->synonyms : alone, arena);
    struct described_setting described =
        describe(setting, broker_config_value(config, setting), &synonyms, arena);
    described.is_read_only = !setting->is_dynamic;
    return described;
}

/* Those of a layer that have a listener's prefix, and are in force. */
static void add_listeners_settings(struct described_settings *all,
                                   const struct broker_config *config,
                                   const struct properties *layer, struct arena *arena) {
    enum config_source source = layer == &config->static_settings    ? CONFIG_SOURCE_STATIC
                                : layer == &config->cluster_settings ? CONFIG_SOURCE_CLUSTER
                                                                     : CONFIG_SOURCE_BROKER;
    for (size_t i = 0; i < layer->entries.count; i++) {
        const struct property *entry = &layer->entries.items[i];
        const struct setting *setting = security_find_prefixed(entry->key);
        if (!setting)
            setting = connections_find_prefixed(entry->key);
        if (!setting || entry != broker_config_find(config, entry->key))
            continue;
        const char *key = arena_text(arena, entry->key), *value = arena_text(arena, entry->value);
        struct synonyms synonyms = {{{key, value, source}}, .count = 1};
        struct described_setting *described = &all->items[all->count++];
        *described = describe(setting, value, &synonyms, arena);
        described->name = key;
        described->is_read_only = !setting->is_dynamic && !security_find_dynamic(key);
    }
}

struct described_settings settings_describe_broker(const struct broker_config *config,
                                                   struct arena *arena) {
    const struct properties *own = &config->broker_settings, *initial = &config->static_settings;
    struct described_settings all = {ARENA_ARRAY(arena, struct described_setting,
                                                 broker_settings.count + own->entries.count +
                                                     config->cluster_settings.entries.count +
                                                     initial->entries.count)};
    add_listeners_settings(&all, config, own, arena);
    add_listeners_settings(&all, config, &config->cluster_settings, arena);
    add_listeners_settings(&all, config, initial, arena);
    for (size_t i = 0; i < broker_settings.count; i++) {
        const struct setting *setting = &broker_settings.rows[i];
        if (!setting->is_internal || broker_config_is_set(config, setting->name))
            all.items[all.count++] = describe_broker_setting(config, setting, arena);
    }
    return sorted(all);
}

struct described_settings settings_describe_cluster(const struct broker_config *config,
                                                    struct arena *arena) {
    const struct properties *set = &config->cluster_settings;
    struct described_settings all = {
        ARENA_ARRAY(arena, struct described_setting, set->entries.count)};
    for (size_t i = 0; i < set->entries.count; i++) {
        const struct setting *setting = setting_find(&broker_settings, set->entries.items[i].key);
        if (!setting)
            continue;
        const char *value = arena_text(arena, set->entries.items[i].value);
        struct synonyms synonyms = {{{setting->name, value, CONFIG_SOURCE_CLUSTER}}, .count = 1};
        all.items[all.count++] = describe(setting, value, &synonyms, arena);
    }
    return all;
}
