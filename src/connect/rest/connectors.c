/* The routes that create, reconfigure and delete connectors. */
#include "base/text.h"
#include "base/utf8.h"
#include "connect/rest/call.h"
#include "connect/setup/spec.h"

#include <strings.h>

enum { MAX_CONNECTORS = 10000 };

/* A connector as it is asked for. */
struct proposal {
    const char *name;
    struct properties settings;
    struct properties nulls; /* Its keys are those that were given as null. */
    enum target_state target;
};

static void proposal_free(struct proposal *proposal) {
    properties_free(&proposal->settings);
    properties_free(&proposal->nulls);
}

static bool read_settings(struct rest_call *call, const json_t *object, struct proposal *proposal) {
    struct err err;
    return json_to_properties(object, &proposal->settings, &proposal->nulls, &err) ||
           refuse(call, 400, "%s", err.message);
}

static bool settle_name(struct rest_call *call, struct proposal *proposal) {
    for (struct bytes rest = bytes_of_text(proposal->name); rest.size > 0;) {
        size_t size = utf8_character_size(rest);
        if (size == 0)
            return refuse(call, 400, "A connector's name must be UTF-8");
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
    const char *inner = properties_get(&proposal->settings, "name");
    if (inner && !text_equal(inner, proposal->name))
        return refuse(
            call, 400,
            "Connector name configuration (%s) doesn't match connector name in the URL (%s)", inner,
            proposal->name);
    properties_set(&proposal->settings, "name", proposal->name);
    return true;
}

static bool validate(struct rest_call *call, struct proposal *proposal) {
    if (!settle_name(call, proposal))
        return false;
    if (proposal->settings.entries.count > PROPERTIES_MAX_KEYS)
        return refuse(call, 400, "The configuration has over %d keys", PROPERTIES_MAX_KEYS);
    struct err err;
    struct spec *spec =
        spec_new(call->services->config, call->services->classes, &proposal->settings, &err);
    if (!spec)
        return refuse(call, 400, "%s", err.message);
    struct buffer lines = {0};
    size_t count = spec_print_complaints(spec, &lines) + proposal->nulls.entries.count;
    for (size_t i = 0; i < proposal->nulls.entries.count; i++)
        buffer_printf(&lines, "\nNull value can not be supplied as the configuration value. (%s)",
                      proposal->nulls.entries.items[i].key);
    if (count > 0)
        reply_error(
            call, 400,
            "Connector configuration is invalid and contains the following %zu error(s):%s\n"
            "You can also find the above list of errors at the endpoint "
            "`/connector-plugins/{connectorType}/config/validate`",
            count, buffer_text(&lines));
    buffer_free(&lines);
    spec_free(spec);
    return count == 0;
}

static bool store(struct rest_call *call, const struct proposal *proposal, bool is_new) {
    struct config_store *configs = call->services->configs;
    if (is_new && call->view.connectors.count >= MAX_CONNECTORS)
        return refuse(call, 400, "There are %d connectors, which is the limit", MAX_CONNECTORS);
    struct err err;
    if (is_new ? config_store_create(configs, proposal->name, &proposal->settings, proposal->target,
                                     call->patience, &err)
               : config_store_reconfigure(configs, proposal->name, &proposal->settings,
                                          call->patience, &err))
        return true;
    return refuse_for(call, &err);
}

static void admit(struct rest_call *call, struct proposal *proposal, bool may_replace) {
    bool is_new = !config_view_find(&call->view, proposal->name);
    if (!validate(call, proposal) ||
        !(is_new || may_replace ||
          refuse(call, 409, "Connector %s already exists", proposal->name)) ||
        !store(call, proposal, is_new))
        return;
    call_end_change(call, proposal->name);
    call->name = proposal->name;
    const struct connector *connector =
        call_connector(call, "Connector ", " has been deleted again");
    if (!connector)
        return;
    reply_take(call, is_new ? 201 : 200, connector_info(call->services, connector));
    if (is_new)
        reply_locate(call, proposal->name);
}

static bool read_initial_state(struct rest_call *call, const json_t *member,
                               enum target_state *target) {
    static const char *const words[] = {"RUNNING", "PAUSED", "STOPPED"};
    if (!member || json_is_null(member))
        return true;
    for (size_t i = 0; json_is_string(member) && i < COUNT_OF(words); i++) {
        *target = (enum target_state)i;
        if (strcasecmp(json_string_value(member), words[i]) == 0)
            return true;
    }
    return refuse(call, 400, "initial_state is %s; expected RUNNING, PAUSED or STOPPED",
                  json_text(member, 0, &call->arena));
}

void rest_post_connector(struct rest_call *call) {
    const char *name = json_scalar_text(json_object_get(call->body, "name"), &call->arena);
    struct proposal proposal = {name ? text_trimmed(name, strlen(name), &call->arena) : ""};
    const json_t *config = json_object_get(call->body, "config");
    if (call_check_members(call, call->body,
                           (const char *[]){"name", "config", "initial_state", NULL}) &&
        (config || refuse(call, 400, "The request has no \"config\"")) &&
        read_initial_state(call, json_object_get(call->body, "initial_state"), &proposal.target) &&
        read_settings(call, config, &proposal))
        admit(call, &proposal, false);
    proposal_free(&proposal);
}

void rest_put_config(struct rest_call *call) {
    struct proposal proposal = {call->name};
    if (read_settings(call, call->body, &proposal))
        admit(call, &proposal, true);
    proposal_free(&proposal);
}

void rest_patch_config(struct rest_call *call) {
    const struct connector *connector = call_connector(call, "Connector ", " not found");
    if (!connector)
        return;
    struct proposal proposal = {call->name, properties_copy(&connector->settings->properties)};
    if (read_settings(call, call->body, &proposal)) {
        for (size_t i = 0; i < proposal.nulls.entries.count; i++)
            properties_remove(&proposal.settings, proposal.nulls.entries.items[i].key);
        properties_free(&proposal.nulls);
        admit(call, &proposal, true);
    }
    proposal_free(&proposal);
}

void rest_delete_connector(struct rest_call *call) {
    const struct connector *connector = call_connector(call, "Connector ", " not found");
    struct err err;
    if (!connector ||
        !(config_store_delete(call->services->configs, connector, call->patience, &err) ||
          refuse_for(call, &err)))
        return;
    /* Its units' statuses are removed by their workers, or else by the leader's next rebalance. */
    status_store_forget_topics(call->services->statuses, call->name);
    call_end_change(call, call->name);
    reply_take(call, 204, NULL);
}
