#include "config/listeners.h"

#include "base/text.h"

#include <ctype.h>
#include <strings.h>

#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { MAX_HOST_BYTES = 255 };

static const char *const protocol_names[] = {
    [SECURITY_PLAINTEXT] = "PLAINTEXT",
    [SECURITY_SSL] = "SSL",
    [SECURITY_SASL_PLAINTEXT] = "SASL_PLAINTEXT",
    [SECURITY_SASL_SSL] = "SASL_SSL",
};

const char *security_protocol_name(enum security_protocol protocol) {
    return protocol_names[protocol];
}

bool host_port_parse(const char *text, struct arena *arena, struct host_port *address) {
    const char *colon = strrchr(text, ':');
    int32_t port;
    if (!colon || !isdigit((unsigned char)colon[1]) || !text_to_i32(colon + 1, &port) ||
        port > UINT16_MAX)
        return false;
    size_t length = (size_t)(colon - text);
    if (length > 2 && text[0] == '[' && colon[-1] == ']') {
        text++;
        length -= 2;
    }
    if (length > MAX_HOST_BYTES || strspn(text, ALPHANUMERICS "-._%:") < length)
        return false;
    *address = (struct host_port){arena_text_n(arena, text, length), (uint16_t)port};
    return true;
}

bool host_port_equal(struct host_port a, struct host_port b) {
    return a.port == b.port && strcasecmp(a.host, b.host) == 0;
}

/* A key's value, or its default. */
static struct property value_of(const struct properties *properties, const char *key) {
    const struct property *property = properties_find(properties, key);
    const char *initial = setting_find(&broker_settings, key)->default_value;
    return property ? *property : (struct property){.key = key, .value = initial ? initial : ""};
}

static const char *listener_name(const char *text, size_t length, struct arena *arena) {
    char *name = text_trimmed(text, length, arena);
    for (char *c = name; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return *name && !name[strspn(name, ALPHANUMERICS "-_.")] ? name : NULL;
}

struct listener_set {
    struct listener_config *items;
    size_t count;
};

static struct listener_config *find_listener(struct listener_set set, const char *name) {
    for (size_t i = 0; i < set.count; i++) {
        if (strcasecmp(set.items[i].name, name) == 0)
            return &set.items[i];
    }
    return NULL;
}

/* Reads NAME://HOST:PORT items into `name` and `bind`. */
static bool parse_endpoints(const struct property *property, struct arena *arena,
                            struct listener_set *set, struct err *err) {
    struct text_list items = text_list_split(property->value, arena);
    if (items.count > MAX_LISTENERS)
        return setting_reject(property, err, "at most %d listeners", MAX_LISTENERS);
    *set = (struct listener_set){ARENA_ARRAY(arena, struct listener_config, items.count)};
    for (size_t i = 0; i < items.count; i++) {
        struct listener_config *listener = &set->items[i];
        const char *item = items.items[i], *separator = strstr(item, "://");
        listener->name = separator ? listener_name(item, (size_t)(separator - item), arena) : NULL;
        if (!listener->name || !host_port_parse(separator + 3, arena, &listener->bind))
            return setting_reject(property, err,
                                  "a list of NAME://HOST:PORT with ports from 0 to 65535, as in "
                                  "PLAINTEXT://localhost:9092 or PLAINTEXT://[::1]:9092");
        if (find_listener(*set, listener->name))
            return setting_reject(property, err, "each name once, but %s comes twice",
                                  listener->name);
        set->count++;
    }
    return true;
}

static bool check_addresses_differ(struct listener_set set, const struct property *property,
                                   struct err *err) {
    for (size_t i = 0; i < set.count; i++) {
        for (size_t j = 0; j < i; j++) {
            struct host_port a = set.items[i].bind, b = set.items[j].bind;
            if (a.port != 0 && a.port == b.port &&
                (!*a.host || !*b.host || text_equal(a.host, b.host)))
                return setting_reject(property, err, "%s and %s to have different ports",
                                      set.items[j].name, set.items[i].name);
        }
    }
    return true;
}

/* A node that is only a broker names the controllers' listeners without having them. */
static bool mark_controllers(struct listener_set set, const struct properties *properties,
                             bool is_controller, struct arena *arena, struct err *err) {
    struct property names = value_of(properties, "controller.listener.names");
    struct text_list controllers = text_list_split(names.value, arena);
    for (size_t i = 0; i < controllers.count; i++) {
        struct listener_config *listener = find_listener(set, controllers.items[i]);
        if (listener && !is_controller)
            return setting_reject(
                &names, err, "no name that is in listeners, since process.roles lacks controller");
        if (listener)
            listener->is_controller = true;
        else if (is_controller)
            return setting_reject(&names, err, "only names that are in listeners");
    }
    return true;
}

static bool check_all_are_controllers(struct listener_set set, const struct property *all,
                                      struct err *err) {
    bool ok = set.count > 0;
    for (size_t i = 0; i < set.count; i++)
        ok &= set.items[i].is_controller;
    return ok || setting_reject(all, err,
                                "only listeners in controller.listener.names, since process.roles "
                                "lacks broker");
}

static bool choose_inter_broker(struct listener_set set, const struct properties *properties,
                                struct err *err) {
    struct property chosen = value_of(properties, "inter.broker.listener.name");
    const struct property *by_protocol =
        properties_find(properties, "security.inter.broker.protocol");
    if (by_protocol && *by_protocol->value && strcasecmp(by_protocol->value, "PLAINTEXT") != 0) {
        if (*chosen.value)
            return setting_reject(by_protocol, err, "either this or inter.broker.listener.name");
        chosen = *by_protocol;
    }
    struct listener_config *listener =
        find_listener(set, *chosen.value ? chosen.value : "PLAINTEXT");
    if (*chosen.value && (!listener || listener->is_controller))
        return setting_reject(&chosen, err, "a name that is in listeners and not the controller's");
    for (size_t i = 0; i < set.count && (!listener || listener->is_controller); i++)
        listener = &set.items[i];
    if (!listener || listener->is_controller) {
        struct property all = value_of(properties, "listeners");
        return setting_reject(&all, err, "a listener that is not in controller.listener.names");
    }
    listener->is_inter_broker = true;
    return true;
}

bool security_protocol_parse(const char *text, enum security_protocol *protocol) {
    for (size_t i = 0; text && i < COUNT_OF(protocol_names); i++) {
        if (strcasecmp(text, protocol_names[i]) == 0) {
            *protocol = (enum security_protocol)i;
            return true;
        }
    }
    return false;
}

static bool assign_protocol(struct listener_config *listener, const struct property *map,
                            bool may_be_open, struct arena *arena, struct err *err) {
    struct text_list pairs = text_list_split(map->value, arena);
    bool is_mapped = false;
    for (size_t i = 0; i < pairs.count; i++) {
        const char *pair = pairs.items[i], *colon = strchr(pair, ':');
        const char *name = colon ? listener_name(pair, (size_t)(colon - pair), arena) : NULL;
        enum security_protocol protocol;
        if (!name ||
            !security_protocol_parse(listener_name(colon + 1, strlen(colon + 1), arena), &protocol))
            return setting_reject(map, err,
                                  "a list of NAME:PROTOCOL, where a protocol is PLAINTEXT, SSL, "
                                  "SASL_PLAINTEXT or SASL_SSL");
        if (!text_equal(name, listener->name))
            continue;
        if (is_mapped)
            return setting_reject(map, err, "each name once, but %s comes twice", name);
        listener->protocol = protocol;
        is_mapped = true;
    }
    return is_mapped || (may_be_open && listener->is_controller) ||
           setting_reject(map, err, "an entry for every listener, such as %s:PLAINTEXT",
                          listener->name);
}

static bool assign_protocols(struct listener_set set, const struct properties *properties,
                             struct listener_config *of_controllers, struct arena *arena,
                             struct err *err) {
    struct property map = value_of(properties, "listener.security.protocol.map");
    /* As in Kafka, the controller's listener is open by default only if all others are. */
    bool may_be_open = !properties_find(properties, map.key);
    if (may_be_open)
        map.origin = value_of(properties, "listeners").origin;
    for (size_t i = 0; i < set.count; i++)
        may_be_open &= !strstr(set.items[i].name, "SSL") && !strstr(set.items[i].name, "SASL");
    for (size_t i = 0; i < set.count; i++)
        if (!assign_protocol(&set.items[i], &map, may_be_open, arena, err))
            return false;
    struct property names = value_of(properties, "controller.listener.names");
    struct text_list controllers = text_list_split(names.value, arena);
    if (controllers.count == 0)
        return true;
    *of_controllers = (struct listener_config){
        listener_name(controllers.items[0], strlen(controllers.items[0]), arena),
        .is_controller = true};
    return of_controllers->name ? assign_protocol(of_controllers, &map, may_be_open, arena, err)
                                : setting_reject(&names, err, "a list of listeners' names");
}

static bool is_wildcard(const char *host) {
    return text_equal(host, "0.0.0.0") || (strchr(host, ':') && !host[strspn(host, "0:")]);
}

static bool assign_advertised(struct listener_set set, const struct properties *properties,
                              struct arena *arena, struct err *err) {
    for (size_t i = 0; i < set.count; i++) {
        set.items[i].advertised = set.items[i].bind;
        if (is_wildcard(set.items[i].bind.host))
            set.items[i].advertised.host = "";
    }
    struct property property = value_of(properties, "advertised.listeners");
    struct listener_set advertised;
    if (!parse_endpoints(&property, arena, &advertised, err))
        return false;
    for (size_t i = 0; i < advertised.count; i++) {
        struct listener_config *listener = find_listener(set, advertised.items[i].name);
        if (!listener)
            return setting_reject(&property, err, "only names that are in listeners, unlike %s",
                                  advertised.items[i].name);
        if (is_wildcard(advertised.items[i].bind.host))
            return setting_reject(&property, err,
                                  "an address that clients can reach, not one for every interface");
        listener->advertised = advertised.items[i].bind;
    }
    return true;
}

bool listener_configs_parse(const struct properties *properties, bool is_broker, bool is_controller,
                            struct arena *arena, struct listener_configs *listeners,
                            struct err *err) {
    struct property all = value_of(properties, "listeners");
    struct listener_set set;
    struct listener_config of_controllers = {0};
    if (!parse_endpoints(&all, arena, &set, err) || !check_addresses_differ(set, &all, err) ||
        !mark_controllers(set, properties, is_controller, arena, err) ||
        !(is_broker ? choose_inter_broker(set, properties, err)
                    : check_all_are_controllers(set, &all, err)) ||
        !assign_protocols(set, properties, &of_controllers, arena, err) ||
        !assign_advertised(set, properties, arena, err))
        return false;
    *listeners = (struct listener_configs){set.items, set.count, of_controllers};
    return true;
}

const struct listener_config *
listener_configs_inter_broker(const struct listener_configs *listeners) {
    for (size_t i = 0; i < listeners->count; i++)
        if (listeners->items[i].is_inter_broker)
            return &listeners->items[i];
    return NULL;
}
