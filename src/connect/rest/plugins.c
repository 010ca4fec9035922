/* The routes under /connector-plugins: the classes, their keys, and validation. */
#include "base/text.h"
#include "connect/rest/call.h"
#include "connect/setup/spec.h"

static const struct {
    klamm_kind kind;
    const char *type;
} listings[] = {
    {KLAMM_KIND_SINK, "sink"},
    {KLAMM_KIND_SOURCE, "source"},
    {KLAMM_KIND_TRANSFORM, "transformation"},
    {KLAMM_KIND_PREDICATE, "predicate"},
    {KLAMM_KIND_CONVERTER, "converter"},
    {KLAMM_KIND_CONVERTER, "header_converter"},
};

void rest_list_plugins(struct rest_call *call) {
    bool has_all = call_has_parameter(call, "connectorsOnly", NULL) &&
                   !call_has_parameter(call, "connectorsOnly", "true");
    json_t *result = json_array();
    for (size_t i = 0; i < COUNT_OF(listings); i++) {
        const klamm_class *class;
        for (size_t j = 0; (class = classes_at(call->services->classes, j)); j++) {
            if (class->kind == listings[i].kind && (has_all || CONNECTOR_KINDS & 1u << class->kind))
                json_array_append_new(
                    result, json_pack("{so ss so}", "class", json_of_text(class->name), "type",
                                      listings[i].type, "version", json_of_text(class->version)));
        }
    }
    reply_take(call, 200, result);
}

/* The worker's converters are its connectors' defaults. */
static const char *default_of(const struct rest_call *call, const char *name,
                              const klamm_key *key) {
    const struct worker_config *config = call->services->config;
    return text_equal(name, "key.converter")      ? config->key_converter
           : text_equal(name, "value.converter")  ? config->value_converter
           : text_equal(name, "header.converter") ? config->header_converter
                                                  : key->default_value;
}

static json_t *definition(struct rest_call *call, const struct section *section,
                          const klamm_class *class, size_t index) {
    static const char *const types[] = {"STRING", "BOOLEAN",  "INT",   "LONG",
                                        "LIST",   "PASSWORD", "CLASS", "SHORT"};
    const klamm_key *key = &class->keys[index];
    const char *name = arena_printf(&call->arena, "%s%s", section->prefix, key->name);
    bool is_required = key->flags & KLAMM_KEY_REQUIRED || text_equal(name, "name");
    struct key_style style =
        section->styles ? section->styles[index]
                        : (struct key_style){is_required ? "HIGH" : "MEDIUM", section->group,
                                             section->group ? (int)index : -1, "NONE", key->name};
    return json_pack("{so ss sb so ss so so si ss so s[]}", "name", json_of_text(name), "type",
                     types[key->type], "required", is_required, "default_value",
                     json_of_text(default_of(call, name, key)), "importance", style.importance,
                     "documentation", json_of_text(key->doc), "group", json_of_text(style.group),
                     "order_in_group", style.order, "width", style.width, "display_name",
                     json_of_text(style.display_name), "dependents");
}

void rest_get_plugin_keys(struct rest_call *call) {
    struct err err;
    const klamm_class *class = classes_find(call->services->classes, call->name, ALL_KINDS, &err);
    if (!class) {
        reply_error(call, 404, "Unknown plugin %s. %s", call->name, err.message);
        return;
    }
    json_t *result = json_array();
    for (size_t i = 0; i < class->key_count; i++)
        json_array_append_new(result, definition(call, &(struct section){""}, class, i));
    if (CONNECTOR_KINDS & 1u << class->kind) {
        const struct key_set *common = common_keys_of(class->kind);
        for (size_t i = 0; i < common->class.key_count; i++)
            json_array_append_new(
                result,
                definition(call, &(struct section){"", NULL, common->styles}, &common->class, i));
    }
    reply_take(call, 200, result);
}

/* Validation */

struct report {
    struct rest_call *call;
    const struct spec *spec;
    const struct properties *typed;
    json_t *groups;
    json_t *entries; /* By key, in order. Two classes may have the same key. */
    int error_count;
};

static json_t *recommend(const struct report *report, const char *name, const klamm_key *key) {
    json_t *values = json_array();
    struct text_list choices = text_list_split(key->choices, &report->call->arena);
    for (size_t i = 0; i < choices.count; i++)
        json_array_append_new(values, json_of_text(choices.items[i]));
    klamm_kind kind = text_ends_with(name, ".converter")      ? KLAMM_KIND_CONVERTER
                      : text_starts_with(name, "transforms.") ? KLAMM_KIND_TRANSFORM
                                                              : KLAMM_KIND_PREDICATE;
    bool names_class = key->type == KLAMM_KEY_CLASS &&
                       (kind == KLAMM_KIND_CONVERTER || text_equal(key->name, "type"));
    const klamm_class *class;
    for (size_t i = 0; names_class && (class = classes_at(report->call->services->classes, i));
         i++) {
        if (class->kind == kind)
            json_array_append_new(values, json_of_text(class->name));
    }
    return values;
}

/* As it was typed, so that a secret stays a reference. */
static const char *shown_value(const struct report *report, const char *name,
                               const klamm_key *key) {
    struct arena *arena = &report->call->arena;
    const char *value = properties_get(report->typed, name);
    if (!value)
        return default_of(report->call, name, key);
    if (key->type == KLAMM_KEY_PASSWORD)
        return "[hidden]";
    return key->type == KLAMM_KEY_LIST ? text_list_join(text_list_split(value, arena), arena)
                                       : text_trimmed(value, strlen(value), arena);
}

static json_t *entry_of(struct report *report, const char *name) {
    json_t *entry = json_object_get(report->entries, name);
    if (!entry) {
        entry =
            json_pack("{sn s{so sn s[] s[] sb}}", "definition", "value", "name", json_of_text(name),
                      "value", "recommended_values", "errors", "visible", true);
        json_object_set_new_nocheck(report->entries, name, entry);
    }
    return entry;
}

static void add_error(struct report *report, const char *name, const char *message) {
    struct buffer text = {0};
    buffer_printf(&text, "%s", message);
    spec_hide_secrets(report->spec, &text);
    json_array_append_new(
        json_object_get(json_object_get(entry_of(report, name), "value"), "errors"),
        json_of_text(buffer_text(&text)));
    buffer_free(&text);
    report->error_count++;
}

static void add_group(struct report *report, json_t *group) {
    bool is_new = json_is_string(group);
    for (size_t i = 0; is_new && i < json_array_size(report->groups); i++)
        is_new = !json_equal(group, json_array_get(report->groups, i));
    if (is_new)
        json_array_append(report->groups, group);
}

static void add_section(struct report *report, const struct section *section) {
    struct arena *arena = &report->call->arena;
    const klamm_config *config = section->config;
    for (size_t i = 0; i < config->class->key_count; i++) {
        const klamm_key *key = &config->class->keys[i];
        const char *name = arena_printf(arena, "%s%s", section->prefix, key->name);
        json_t *entry = entry_of(report, name), *value = json_object_get(entry, "value");
        json_t *defined = definition(report->call, section, config->class, i);
        add_group(report, json_object_get(defined, "group"));
        json_object_set_new(entry, "definition", defined);
        json_object_set_new(value, "value", json_of_text(shown_value(report, name, key)));
        json_object_set_new(value, "recommended_values", recommend(report, name, key));
    }
    for (size_t i = 0; i < config->complaints.count; i++) {
        const struct complaint *complaint = &config->complaints.items[i];
        add_error(report, arena_printf(arena, "%s%s", section->prefix, complaint->key),
                  complaint->message);
    }
}

static void reply_with_report(struct rest_call *call, const struct spec *spec,
                              const struct properties *typed, const struct properties *nulls) {
    struct report report = {call, spec, typed, json_array(), json_object()};
    for (size_t i = 0; i < spec->sections.count; i++)
        add_section(&report, &spec->sections.items[i]);
    for (size_t i = 0; i < nulls->entries.count; i++)
        add_error(&report, nulls->entries.items[i].key,
                  "Null value can not be supplied as the configuration value.");
    json_t *configs = json_array(), *entry;
    const char *name;
    json_object_foreach(report.entries, name, entry) json_array_append(configs, entry);
    json_decref(report.entries);
    reply_take(call, 200,
               json_pack("{so si so so}", "name",
                         json_of_text(properties_get(typed, "connector.class")), "error_count",
                         report.error_count, "groups", report.groups, "configs", configs));
}

static bool check_same_class(struct rest_call *call, const char *included) {
    const struct classes *classes = call->services->classes;
    struct err err;
    return !included || text_equal(included, call->name) ||
           classes_find(classes, included, CONNECTOR_KINDS, &err) ==
               classes_find(classes, call->name, CONNECTOR_KINDS, &err) ||
           refuse(call, 400, "Included connector type %s does not match request type %s", included,
                  call->name);
}

void rest_validate_config(struct rest_call *call) {
    struct properties typed = {0}, nulls = {0};
    struct spec *spec = NULL;
    struct err err;
    if ((json_to_properties(call->body, &typed, &nulls, &err) ||
         refuse(call, 400, "%s", err.message)) &&
        check_same_class(call, properties_get(&typed, "connector.class")) &&
        ((spec = spec_new(call->services->config, call->services->classes, &typed, &err)) ||
         refuse(call, 400, "%s", err.message)))
        reply_with_report(call, spec, &typed, &nulls);
    spec_free(spec);
    properties_free(&typed);
    properties_free(&nulls);
}
