#include "flow.h"

#include <inttypes.h>

enum { MAX_ALIAS_LENGTH = 200, MAX_POLL_MS = 1000, MAX_OWN_PROPERTIES = 8 };

static const char *const side_names[] = {[MIRROR_SOURCE] = "source", [MIRROR_TARGET] = "target"};

/* Clients' properties */

struct properties {
    klamm_property *items;
    size_t count;
};

static void add(struct properties *properties, const char *key, const char *value) {
    properties->items[properties->count++] = (klamm_property){key, value};
}

static struct properties properties_new(const klamm_config *config, klamm_arena *arena) {
    size_t count;
    klamm_config_all(config, &count);
    return (struct properties){
        klamm_allocate(arena, count + MAX_OWN_PROPERTIES, sizeof(klamm_property))};
}

/* For the source's "consumer": source.cluster.*, then consumer.*, then source.consumer.*. */
static void add_given(struct properties *properties, const klamm_config *config,
                      enum mirror_side side, const char *role, klamm_arena *arena) {
    const char *prefixes[] = {klamm_printf(arena, "%s.cluster.", side_names[side]),
                              klamm_printf(arena, "%s.", role),
                              klamm_printf(arena, "%s.%s.", side_names[side], role)};
    size_t count;
    const klamm_property *all = klamm_config_all(config, &count);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t length = strlen(prefixes[i]);
        for (size_t j = 0; j < count; j++) {
            if (strncmp(all[j].key, prefixes[i], length) == 0)
                add(properties, all[j].key + length, all[j].value);
        }
    }
}

static bool names_brokers(const struct properties *properties) {
    for (size_t i = 0; i < properties->count; i++) {
        if (strcmp(properties->items[i].key, "bootstrap.servers") == 0)
            return true;
    }
    return false;
}

static struct properties default_properties(struct mirror_flow *flow, const char *role) {
    struct properties properties = properties_new(flow->config, flow->scratch);
    add(&properties, "client.id",
        klamm_printf(flow->scratch, "%s->%s|%.200s|%s", flow->naming.source_alias,
                     flow->naming.target_alias, klamm_context_name(flow->context), role));
    return properties;
}

klamm_error *mirror_flow_lend_admin(struct mirror_flow *flow, enum mirror_side side) {
    struct properties properties = default_properties(flow, "admin");
    add(&properties, "default.api.timeout.ms", klamm_config_text(flow->config, "admin.timeout.ms"));
    add_given(&properties, flow->config, side, "admin", flow->scratch);
    add(&properties, "isolation.level", "read_uncommitted");
    return klamm_lend_admin(flow->context, properties.items, properties.count, &flow->admins[side]);
}

klamm_error *mirror_flow_lend_producer(struct mirror_flow *flow, enum mirror_side side,
                                       klamm_producer **producer) {
    struct properties properties = default_properties(flow, "producer");
    add_given(&properties, flow->config, side, "producer", flow->scratch);
    return klamm_lend_producer(flow->context, properties.items, properties.count, producer);
}

klamm_error *mirror_flow_lend_consumer(struct mirror_flow *flow, enum mirror_side side,
                                       bool is_for_own_topic, const klamm_offset *starts,
                                       size_t start_count, klamm_consumer **consumer) {
    struct properties properties = default_properties(flow, "consumer");
    add(&properties, "auto.offset.reset", "earliest");
    add(&properties, "allow.auto.create.topics", "false"); /* A deleted topic stays deleted. */
    add_given(&properties, flow->config, side, "consumer", flow->scratch);
    if (is_for_own_topic) {
        add(&properties, "auto.offset.reset", "earliest");
        add(&properties, "isolation.level", "read_uncommitted");
    }
    return klamm_lend_consumer(flow->context, properties.items, properties.count, starts,
                               start_count, consumer);
}

/* Checks */

bool mirror_reads_committed(const klamm_config *config) {
    klamm_arena *arena = klamm_arena_new();
    struct properties properties = properties_new(config, arena);
    add_given(&properties, config, MIRROR_SOURCE, "consumer", arena);
    bool is_committed = false;
    for (size_t i = 0; i < properties.count; i++) {
        if (strcmp(properties.items[i].key, "isolation.level") == 0)
            is_committed = strcmp(properties.items[i].value, "read_committed") == 0;
    }
    klamm_arena_free(arena);
    return is_committed;
}

/* Returns whether it passed. */
static bool check_client(klamm_config *config, enum mirror_side side, const char *role,
                         klamm_arena *arena) {
    struct properties properties = properties_new(config, arena);
    add_given(&properties, config, side, role, arena);
    const char *key = klamm_printf(arena, "%s.cluster.bootstrap.servers", side_names[side]);
    /* No client may fall back on localhost, which could be either cluster or neither. */
    if (!names_brokers(&properties)) {
        klamm_config_reject(
            config, key, "Missing required configuration \"%s\" which has no default value.", key);
        return false;
    }
    klamm_error *error = klamm_client_check(properties.items, properties.count);
    bool ok = !error;
    if (error)
        klamm_config_reject(config, key, "The settings for the %s cluster's %s cannot work: %s",
                            side_names[side], role, klamm_error_message(error));
    klamm_error_free(error);
    return ok;
}

static void check_name_part(klamm_config *config, const char *key) {
    const char *text = klamm_config_text(config, key);
    const char *legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (!text)
        klamm_config_reject(
            config, key, "Missing required configuration \"%s\" which has no default value.", key);
    else if (strlen(text) > MAX_ALIAS_LENGTH || text[strspn(text, legal)])
        klamm_config_reject(config, key,
                            "%s is part of topics' names, so it may hold only letters, digits, "
                            "'.', '_' and '-', and at most %d of them",
                            key, MAX_ALIAS_LENGTH);
}

void mirror_check_names(klamm_config *config) {
    check_name_part(config, "source.cluster.alias");
    check_name_part(config, "target.cluster.alias");
    check_name_part(config, "replication.policy.separator");
}

void mirror_check_factor(klamm_config *config, const char *key) {
    if (klamm_config_integer(config, key) == 0)
        klamm_config_reject(config, key, "%s must be 1 or more, or -1 for the broker's default",
                            key);
}

void mirror_check_clients(klamm_config *config, enum mirror_side side) {
    static const char *const roles[] = {"admin", "consumer", "producer"};
    klamm_arena *arena = klamm_arena_new();
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(roles); i++)
        ok = check_client(config, side, roles[i], arena);
    klamm_arena_free(arena);
}

static bool is_number_within(const klamm_value *value, int64_t max) {
    return value && klamm_type_is_integer(value->type) && value->as.integer >= 0 &&
           value->as.integer <= max;
}

klamm_error *mirror_check_offset(struct mirror_offset_form form, const klamm_value *partition,
                                 const klamm_value *offset) {
    if (!offset || offset->type == KLAMM_NULL)
        return NULL; /* Anything may be removed. */
    for (size_t i = 0; i < COUNT_OF(form.strings); i++) {
        const klamm_value *value = klamm_map_get(partition, form.strings[i]);
        if (!value || value->type != KLAMM_STRING)
            return klamm_fail("a source partition needs the key '%s', with a string",
                              form.strings[i]);
    }
    if (form.has_partition && !is_number_within(klamm_map_get(partition, "partition"), INT32_MAX))
        return klamm_fail("a source partition needs the key 'partition', with a number from 0 up");
    if (!is_number_within(klamm_map_get(offset, "offset"), form.is_always_zero ? 0 : INT64_MAX - 1))
        return klamm_fail("a source offset needs the key 'offset', with %s",
                          form.is_always_zero ? "the number 0" : "a number from 0 up");
    return NULL;
}

klamm_error *mirror_mark_zero(klamm_context *context, const klamm_value *pairs, size_t pair_count) {
    klamm_value zero[] = {klamm_text_value("offset"), klamm_integer_value(KLAMM_INT64, 0)};
    klamm_value partition = klamm_list_value(KLAMM_MAP, pairs, pair_count);
    klamm_value offset = klamm_list_value(KLAMM_MAP, zero, 1);
    return klamm_source_mark(context, &partition, &offset);
}

/* Filters */

static klamm_error *open_pattern(struct mirror_flow *flow, const char *key,
                                 klamm_pattern **pattern) {
    if (!key)
        return NULL;
    size_t count;
    const char *const *expressions = klamm_config_list(flow->config, key, flow->scratch, &count);
    return klamm_error_within(klamm_pattern_new(expressions, count, pattern), "%s", key);
}

klamm_error *mirror_filter_open(struct mirror_flow *flow, const char *include_key,
                                const char *exclude_key, struct mirror_filter *filter) {
    klamm_error *error = open_pattern(flow, include_key, &filter->included);
    return error ? error : open_pattern(flow, exclude_key, &filter->excluded);
}

bool mirror_filter_passes(const struct mirror_filter *filter, const char *name) {
    return (!filter->included || klamm_pattern_matches(filter->included, name)) &&
           !(filter->excluded && klamm_pattern_matches(filter->excluded, name));
}

void mirror_filter_close(struct mirror_filter *filter) {
    klamm_pattern_free(filter->included);
    klamm_pattern_free(filter->excluded);
}

/* The flow */

static bool is_set_to(const klamm_config *config, const char *key, const char *value) {
    const char *text = klamm_config_text(config, key);
    return text && strcmp(text, value) == 0;
}

static struct mirror_naming read_naming(const klamm_config *config) {
    const char *separator = klamm_config_text(config, "replication.policy.separator");
    bool is_used_within =
        klamm_config_boolean(config, "replication.policy.internal.topic.separator.enabled");
    return (struct mirror_naming){
        .source_alias = klamm_config_text(config, "source.cluster.alias"),
        .target_alias = klamm_config_text(config, "target.cluster.alias"),
        .separator = separator,
        .internal_separator = is_used_within ? separator : ".",
        .is_identity = is_set_to(config, "replication.policy.class",
                                 MIRROR_CLASS("IdentityReplicationPolicy")),
    };
}

klamm_error *mirror_flow_open(klamm_context *context, const klamm_config *config, size_t state_size,
                              void **state) {
    klamm_arena *arena = klamm_arena_new();
    struct mirror_flow *flow = *state = klamm_allocate(arena, 1, state_size);
    *flow = (struct mirror_flow){context, config, arena, klamm_arena_new(), read_naming(config)};
    bool is_on_target = is_set_to(config, "offset-syncs.topic.location", "target");
    flow->syncs_side = is_on_target ? MIRROR_TARGET : MIRROR_SOURCE;
    flow->syncs_topic = mirror_syncs_topic(&flow->naming, is_on_target, arena);
    int64_t timeout_ms = klamm_config_integer(config, "consumer.poll.timeout.ms");
    flow->poll_timeout_ms = timeout_ms < MAX_POLL_MS ? timeout_ms : MAX_POLL_MS;
    return mirror_filter_open(flow, "topics", "topics.exclude", &flow->topics);
}

void mirror_flow_close(struct mirror_flow *flow) {
    mirror_filter_close(&flow->topics);
    klamm_arena_free(flow->scratch);
    klamm_arena_free(flow->arena);
}

bool mirror_flow_allows(const struct mirror_flow *flow, const char *topic) {
    return !mirror_is_internal(&flow->naming, topic) &&
           !mirror_has_been_on(&flow->naming, topic, flow->naming.target_alias);
}

int32_t mirror_flow_factor(const struct mirror_flow *flow, const char *key) {
    int64_t factor = klamm_config_integer(flow->config, key);
    return factor < 0 ? 0 : (int32_t)factor;
}

klamm_error *mirror_flow_create_own_topic(struct mirror_flow *flow, enum mirror_side side,
                                          const char *name, const char *factor_key) {
    klamm_topic_list *list;
    klamm_error *error = klamm_admin_describe_topics(flow->admins[side], &name, 1, NULL, &list);
    if (error)
        return mirror_flow_blame(flow, side, error);
    bool is_there = !klamm_topic_error(klamm_topic_list_get(list, 0));
    klamm_topic_list_free(list);
    if (is_there)
        return NULL;
    klamm_topic_options options = KLAMM_TOPIC_OPTIONS_INIT;
    options.partition_count = 1;
    options.replication_factor = mirror_flow_factor(flow, factor_key);
    options.settings = &(klamm_property){"cleanup.policy", "compact"};
    options.setting_count = 1;
    error = klamm_admin_create_topic(flow->admins[side], name, &options);
    if (klamm_error_code(error) == MIRROR_TOPIC_ALREADY_EXISTS) {
        klamm_error_free(error);
        return NULL;
    }
    return mirror_flow_blame(flow, side,
                             klamm_error_within(error, "creating %s with %s=%" PRId64, name,
                                                factor_key,
                                                klamm_config_integer(flow->config, factor_key)));
}

klamm_error *mirror_flow_blame(const struct mirror_flow *flow, enum mirror_side side,
                               klamm_error *error) {
    return klamm_error_within(error, "the %s cluster '%s'", side_names[side],
                              side == MIRROR_SOURCE ? flow->naming.source_alias
                                                    : flow->naming.target_alias);
}

void mirror_flow_warn_take(const struct mirror_flow *flow, klamm_error *error) {
    if (error && !klamm_context_is_stopping(flow->context))
        klamm_log(flow->context, KLAMM_WARN, "%s", klamm_error_message(error));
    klamm_error_free(error);
}

const klamm_topic *mirror_find_topic(const klamm_topic_list *list, const char *name) {
    size_t low = 0, high = klamm_topic_list_count(list);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const klamm_topic *topic = klamm_topic_list_get(list, middle);
        int order = strcmp(name, klamm_topic_name(topic));
        if (order == 0)
            return topic;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}
