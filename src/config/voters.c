/* Reads the voters from either of Kafka's keys, and checks them against the node's roles. */
#include "base/text.h"
#include "config/broker_build.h"

static bool parse_voter(char *text, bool has_id, struct arena *arena, struct voter *voter) {
    voter->node_id = -1;
    if (has_id) {
        char *at = strchr(text, '@');
        if (!at)
            return false;
        *at = '\0';
        if (!text_to_i32(text, &voter->node_id) || voter->node_id < 0)
            return false;
        text = at + 1;
    }
    return host_port_parse(text, arena, &voter->address);
}

static bool parse_voters(const struct property *property, struct text_list items, bool has_ids,
                         struct arena *arena, struct voter *voters, struct err *err) {
    for (size_t i = 0; i < items.count; i++) {
        if (!parse_voter(arena_text(arena, items.items[i]), has_ids, arena, &voters[i]))
            return has_ids ? setting_reject(property, err, "ID@HOST:PORT, as in 1@localhost:9093")
                           : setting_reject(property, err, "HOST:PORT, as in localhost:9093");
        for (size_t j = 0; j < i; j++)
            if ((has_ids && voters[i].node_id == voters[j].node_id) ||
                host_port_equal(voters[i].address, voters[j].address))
                return setting_reject(property, err, "each id and address once, unlike %s and %s",
                                      items.items[j], items.items[i]);
    }
    return true;
}

/* A bootstrap server has no id. Among several it is known for this node only by an exact address;
 * an only one is this node unless its port shows otherwise. */
static bool is_own_address(const struct broker_config *config, struct host_port address) {
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener_config *listener = &config->listeners.items[i];
        bool has_port = listener->bind.port == 0 || listener->bind.port == address.port ||
                        listener->advertised.port == address.port;
        if (listener->is_controller &&
            (config->voter_count == 1 ? has_port
                                      : host_port_equal(listener->bind, address) ||
                                            host_port_equal(listener->advertised, address)))
            return true;
    }
    return false;
}

static bool has_controller_listener(const struct broker_config *config) {
    for (size_t i = 0; i < config->listeners.count; i++)
        if (config->listeners.items[i].is_controller)
            return true;
    return false;
}

static bool check_own_place(const struct broker_config *config, const struct property *property,
                            bool has_ids, struct voter *voters, struct err *err) {
    bool is_listed = false;
    for (size_t i = 0; i < config->voter_count && !is_listed; i++) {
        if (!has_ids && is_own_address(config, voters[i].address))
            voters[i].node_id = config->node_id;
        is_listed = voters[i].node_id == config->node_id;
    }
    if (!config->is_controller)
        return !is_listed || setting_reject(property, err,
                                            "no voter with this node's id, %d, since process.roles "
                                            "lacks controller",
                                            config->node_id);
    if (!is_listed && has_ids)
        return setting_reject(property, err, "a list with this node, whose node.id is %d",
                              config->node_id);
    if (config->voter_count == 1 ? !is_listed : !has_controller_listener(config))
        return setting_reject(property, err,
                              "the address of a listener in controller.listener.names");
    return true;
}

bool broker_config_read_voters(struct broker_config *config, struct err *err) {
    const struct property *property = broker_config_find(config, "controller.quorum.voters");
    bool has_ids = property && *property->value;
    if (!has_ids)
        property = broker_config_find(config, "controller.quorum.bootstrap.servers");
    struct text_list items = text_list_split(property ? property->value : NULL, &config->arena);
    if (!property || items.count == 0)
        return config->is_controller ||
               setting_reject(
                   broker_config_find(config, "process.roles"), err,
                   "controller among them, or controller.quorum.voters or "
                   "controller.quorum.bootstrap.servers to say where the controllers are");
    /* A broker may know only some of them. An etcd of the operator's does its own voting. */
    if (items.count == 2 && config->is_controller && config->metadata_etcd_endpoints.count == 0)
        return setting_reject(property, err,
                              "one voter, or three or more: two cannot outlive the loss of either");
    if (items.count > MAX_VOTERS)
        return setting_reject(property, err, "at most %d voters", MAX_VOTERS);
    struct voter *voters = ARENA_ARRAY(&config->arena, struct voter, items.count);
    config->voters = voters;
    config->voter_count = items.count;
    return parse_voters(property, items, has_ids, &config->arena, voters, err) &&
           check_own_place(config, property, has_ids, voters, err);
}
