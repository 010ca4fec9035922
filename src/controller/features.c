#include "controller/features.h"

#include "base/text.h"
#include "controller/tiering.h"
#include "metadata/levels.h"
#include "metadata/record.h"
#include "metadata/topic_name.h"

enum { MAX_REGISTERED_VOTERS = 1024 };

bool check_level_is_supported(int16_t level, const char *kind, int32_t node_id, int16_t min_level,
                              int16_t max_level, struct err *err) {
    return (level >= min_level && level <= max_level) ||
           fail(err, UNSUPPORTED_VERSION,
                "%s %d supports " LEVEL_FEATURE " %d to %d, which does not include %d", kind,
                node_id, min_level, max_level, level);
}

static bool is_unchanged(const struct controller_state *voter,
                         const struct register_controller_request *request) {
    return text_equal(voter->endpoint.listener, request->listener) &&
           text_equal(voter->endpoint.host, request->host) &&
           voter->endpoint.port == request->port && voter->min_level == request->min_level &&
           voter->max_level == request->max_level &&
           voter->is_controller_only == request->is_controller_only;
}

bool may_be_voter(const struct broker_config *config, int32_t node_id) {
    for (size_t i = 0; i < config->voter_count; i++)
        if (config->voters[i].node_id == node_id || config->voters[i].node_id == -1)
            return true;
    return node_id == config->node_id;
}

bool controller_register_voter(const struct controller *controller,
                               const struct register_controller_request *request,
                               struct controller_step *step, struct err *err) {
    const struct image *image = &controller->image;
    const struct controller_state *known = image_find_controller(image, request->node_id);
    if (request->node_id < 0 || (!known && image->controllers.count >= MAX_REGISTERED_VOTERS))
        return fail(err, INVALID_REGISTRATION,
                    "controller %d has a negative id, or %d others have registered",
                    request->node_id, MAX_REGISTERED_VOTERS);
    if (!check_level_is_supported(image->level, "controller", request->node_id, request->min_level,
                                  request->max_level, err))
        return false;
    if (!known || !is_unchanged(known, request))
        WRITE_RECORD(step->records, controller_record, request->node_id, request->listener,
                     request->host, request->port, request->min_level, request->max_level,
                     request->is_controller_only);
    return true;
}

static bool check_nodes_support(const struct controller *controller, int16_t level,
                                struct err *err) {
    const struct broker_config *config = controller->config;
    if (!check_level_is_supported(level, "controller", config->node_id, FIRST_LEVEL,
                                  highest_supported_level(config), err))
        return false;
    TREE_EACH(&controller->image.brokers, struct broker_state, broker) {
        if (!check_level_is_supported(level, "broker", broker->id, broker->min_level,
                                      broker->max_level, err))
            return false;
    }
    size_t voter_count = 1;
    TREE_EACH(&controller->image.controllers, struct controller_state, voter) {
        if (voter->id == config->node_id || !may_be_voter(config, voter->id))
            continue;
        if (!check_level_is_supported(level, "controller", voter->id, voter->min_level,
                                      voter->max_level, err))
            return false;
        voter_count++;
    }
    return voter_count >= config->voter_count ||
           fail(err, UNSUPPORTED_VERSION,
                "only %zu of the %zu controllers have registered; start the others", voter_count,
                config->voter_count);
}

static bool check_direction(const char *feature, int16_t current, int16_t level,
                            bool allows_downgrade, struct err *err) {
    return level >= current || allows_downgrade ||
           fail(err, INVALID_UPDATE_VERSION,
                "%s is at %d, so going to %d must be asked for as a downgrade", feature, current,
                level);
}

bool controller_set_level(const struct controller *controller, int16_t level, bool allows_downgrade,
                          struct controller_step *step, struct err *err) {
    int16_t current = controller->image.level;
    if (level == current)
        return true;
    if (!check_nodes_support(controller, level, err)) {
        err->code = INVALID_UPDATE_VERSION;
        return false;
    }
    if (!check_direction(LEVEL_FEATURE, current, level, allows_downgrade, err))
        return false;
    if (level < TRANSACTIONS_LEVEL && current >= TRANSACTIONS_LEVEL &&
        image_find_topic(&controller->image, TRANSACTIONS_TOPIC))
        return fail(err, INVALID_UPDATE_VERSION,
                    "level %d cannot read what transactions write, and this cluster has had them",
                    level);
    if (level < ACCESS_LEVEL && acls_count(&controller->image.acls) > 0)
        return fail(err, INVALID_UPDATE_VERSION,
                    "level %d has no ACLs, and this cluster has %zu; first remove them", level,
                    acls_count(&controller->image.acls));
    if (level < ACCESS_LEVEL && controller->image.credentials.count > 0)
        return fail(err, INVALID_UPDATE_VERSION,
                    "level %d has no SCRAM credentials; first delete them", level);
    if (level < ACCESS_LEVEL && controller->image.quotas.count > 0)
        return fail(err, INVALID_UPDATE_VERSION, "level %d has no quotas; first delete them",
                    level);
    const struct topic_state *tiered =
        level < TIERING_LEVEL ? controller_find_tiered_topic(controller) : NULL;
    if (tiered)
        return fail(err, INVALID_UPDATE_VERSION,
                    "level %d has no tiered storage; first delete each tiered topic or switch its "
                    "remote.storage.enable off. One is '%s'",
                    level, tiered->name);
    WRITE_RECORD(step->records, level_record, level);
    if (level == TRIAL_LEVEL)
        WRITE_RECORD(step->records, trial_record, .began_at_ms = step->wall_ms);
    return true;
}

bool controller_set_transaction_version(const struct controller *controller, int16_t own_level,
                                        int16_t level, bool allows_downgrade,
                                        struct controller_step *step, struct err *err) {
    int16_t current = image_transaction_version(&controller->image);
    int16_t highest = own_level >= TRANSACTIONS_LEVEL ? LATEST_TRANSACTION_VERSION : 0;
    if (level < 0 || level > highest)
        return fail(err, INVALID_UPDATE_VERSION,
                    TRANSACTION_FEATURE " can be 0 to %d at level %d of " LEVEL_FEATURE ", not %d",
                    highest, own_level, level);
    if (!check_direction(TRANSACTION_FEATURE, current, level, allows_downgrade, err))
        return false;
    if (highest > 0)
        WRITE_RECORD(step->records, transaction_version_record, level);
    return true;
}
